"""The persistent conv, and what it shares with the packed one: a fused skip conv and pooling."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, product

import pytest
import torch

from tests.conftest import HAS_GPU
from tests.kernels.support import DEVICE, assert_close, int32, offsets_of, random
from tests.kernels.test_conv import CALLS, exact_conv
from utterly_kernels import chips
from utterly_kernels.conv import reference
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.lookup import convolve_tokens, fold_embedding
from utterly_kernels.conv.kernels.stream import convolve_stream
from utterly_kernels.conv.operands import GAP, Skip, Spans, Stream
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, conv_tiles, stream_obstacle, stream_tiles

CHIP = chips.of(torch.device(DEVICE))
needs_hopper = pytest.mark.skipif(CHIP.capability != 90, reason="TMA needs Hopper")
both_layouts = pytest.mark.parametrize(
    "gapped", [pytest.param(False, id="packed"), pytest.param(True, id="gaps", marks=needs_hopper)]
)
KERNELS = {False: convolve, True: convolve_stream}
REFERENCES = {False: reference.convolve_reference, True: reference.convolve_stream_reference}


@dataclass(frozen=True)
class Case:
    lengths: tuple = (70, 0, 1, 30)
    inputs: int = 16
    outputs: int = 16
    taps: tuple = (2, 3)
    dilation: int = 2
    causal: bool = False
    relu: bool = True
    residual: str | None = "shared"  # or "own", or "skip"
    shared_input: bool = False
    spare_rows: int = 0  # what a bucket leaves over
    dtype: torch.dtype = torch.float16
    tile: ConvTile | None = None

    @property
    def shape(self):
        return ConvShape.of(self.inputs, self.outputs, self.taps, self.dilation, self.causal)


class Problem:
    """A case's operands, packed or with gaps, and its answer from torch's own conv in float64."""

    def __init__(self, case, gapped):
        torch.manual_seed(0)
        self.case, self.gapped = case, gapped
        towers, tokens = len(case.taps), sum(case.lengths)
        sequences = torch.repeat_interleave(int32(case.lengths))
        self.rows = (
            torch.arange(tokens, device=DEVICE) + gapped * case.shape.receptive_field * sequences
        )
        used = int(self.rows[-1]) + 1
        self.length = used + case.spare_rows
        self.ids = self.spread(torch.zeros_like(sequences), GAP)
        self.layout = Stream(self.ids, int32([used])) if gapped else offsets_of(case.lengths)

        def normal(*shape, scale=1.0):
            return random(*shape, dtype=case.dtype, scale=scale)

        def filters(taps, inputs):
            weight = normal(case.outputs, taps, inputs, scale=(taps * inputs) ** -0.5)
            return weight, normal(towers * case.outputs, scale=0.5)

        self.x = self.spread(normal(tokens, case.inputs * (1 if case.shared_input else towers)))
        self.weight, self.bias = filters(sum(case.taps), case.inputs)
        self.residual = None
        if case.residual == "skip":
            inputs = 2 * case.inputs + 8  # no multiple of a tile's depth
            self.residual = Skip(self.spread(normal(tokens, inputs)), *filters(towers, inputs))
        elif case.residual:
            width = case.outputs * (towers if case.residual == "own" else 1)
            self.residual = self.spread(normal(tokens, width))

    def spread(self, values, filler=0):
        rows = values.new_full((self.length, *values.shape[1:]), filler)
        return rows.index_copy_(0, self.rows, values)

    def run(self, spans=None, tile=None):
        return KERNELS[self.gapped](
            *(self.x, self.weight, self.bias, self.layout, self.case.shape),
            relu=self.case.relu,
            residual=self.residual,
            spans=spans,
            tile=tile or self.case.tile,
        )

    def run_reference(self, spans=None):
        residual = self.residual
        if isinstance(residual, Skip):
            residual = Skip(*(tensor.double() for tensor in vars(residual).values()))
        operands = (tensor.double() for tensor in (self.x, self.weight, self.bias))
        return REFERENCES[self.gapped](
            *(*operands, self.layout, self.case.shape),
            relu=self.case.relu,
            residual=residual,
            spans=spans,
        )

    def exact(self):
        """The tokens' rows only."""
        y = self._exact_towers(self.x, self.weight, self.bias, self.case.taps)
        y = y.relu() if self.case.relu else y
        if self.residual is None:
            return y
        if isinstance(self.residual, Skip):
            residual = self._exact_towers(*vars(self.residual).values(), self.residual.shape.taps)
        else:
            residual = self.residual[self.rows]
        return (y + residual.repeat(1, y.shape[1] // residual.shape[1])).relu()

    def _exact_towers(self, x, weight, bias, taps):
        case, inputs = self.case, x[self.rows].split(weight.shape[2], 1) * 2
        towers = zip(inputs, weight.split(taps, 1), bias.chunk(len(taps)), strict=False)
        parts = [exact_conv(*tower, case.lengths, case.dilation, case.causal) for tower in towers]
        return torch.cat(parts, 1)

    def spans(self, ranges, padding=()):
        """From ranges of tokens, each inside one sequence."""
        rows = self.rows.tolist()
        pairs = [(rows[start], rows[end - 1] + 1) for start, end in ranges] + list(padding)
        return Spans(int32([start for start, _ in pairs]), int32([end for _, end in pairs]))


def utterances(lengths):
    """Ranges of one token to several runs of rows, with every fifth left out."""
    ranges = []
    for first, end in pairwise([0, *accumulate(lengths)]):
        cuts = accumulate((1, 1, 14, 3, 2, 37, 16, 5) * (end // 79 + 1), initial=first)
        ranges += pairwise([*(cut for cut in cuts if cut < end), end])
    return [pair for place, pair in enumerate(ranges) if place % 5 != 3]


def check_rows(problem, tile=None):
    y = problem.run(tile=tile)
    assert y.dtype == problem.case.dtype
    assert_close(y[problem.rows], problem.exact())
    if problem.gapped:
        assert (y[problem.ids == GAP] == 0).all()


def check_max_pooled(problem, ranges):
    padding = [(0, 0)] * len(ranges) + [(5, 5), (problem.length, problem.length)]
    max_pooled, exact = problem.run(problem.spans(ranges, padding)), problem.exact()
    assert max_pooled.dtype == torch.float32
    # Nothing is rounded to the operands' type, so the bounds are fp32's. A GPU's sums truncate.
    exact = torch.stack([exact[start:end].amax(0) for start, end in ranges])
    assert_close(max_pooled[: len(ranges)], exact, slack=10 if HAS_GPU else 1)
    assert (max_pooled[len(ranges) :] == 0).all()


TWO_PARTS = ConvTile(64, 32, 16, 32, 4, 3, tma=True)
CASES = {
    "two accumulators, a ragged depth": Case(inputs=48, outputs=48, residual="own", tile=TWO_PARTS),
    "a skip conv, on a tile inside a sequence": Case(
        (140, 9), outputs=48, residual="skip", tile=TWO_PARTS
    ),
    "a skip conv without a first ReLU": Case(residual="skip", relu=False, dtype=torch.bfloat16),
    "a tile in slices": Case((50,), outputs=128, tile=ConvTile(64, 128, 0, 16, 4, 3, tma=True)),
    "one causal tower, a ragged width": Case(outputs=40, taps=(3,), causal=True, residual=None),
    "a bucket's spare tiles": Case((20, 30), shared_input=True, spare_rows=150),
    "sequences shorter than the receptive field": Case(
        (1, 3, 1, 2), inputs=8, outputs=8, dilation=8
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture
def few_multiprocessors(monkeypatch):
    """So that a persistent program takes several tiles even of a small case."""
    monkeypatch.setattr(chips, "of", lambda device: replace(CHIP, multiprocessors=1))


def on_this_chip(case):
    tile = case.tile and replace(case.tile, tma=CHIP.capability == 90)
    return replace(case, tile=tile)


@both_layouts
@every_case
@pytest.mark.usefixtures("few_multiprocessors")
def test_rows_and_max_pooled_match_float64(case, gapped):
    problem = Problem(on_this_chip(case), gapped)
    check_rows(problem)
    check_max_pooled(problem, utterances(case.lengths))


@both_layouts
@every_case
def test_the_references_match_too(case, gapped):
    problem, ranges = Problem(case, gapped), utterances(case.lengths)
    y, exact = problem.run_reference(), problem.exact()
    assert_close(y[problem.rows], exact)
    assert not gapped or (y[problem.ids == GAP] == 0).all()
    max_pooled = [*(exact[start:end].amax(0) for start, end in ranges), 0 * exact[0]]
    assert_close(problem.run_reference(problem.spans(ranges, [(0, 0)])), torch.stack(max_pooled))


@needs_hopper
def test_a_stream_keeps_negative_values_without_a_relu():
    check_rows(Problem(Case(relu=False, residual=None), gapped=True))


@both_layouts
def test_one_span_gathers_from_several_tiles(gapped):
    check_max_pooled(Problem(Case((150,)), gapped), [(0, 150)])


@pytest.mark.gpu
@both_layouts
@pytest.mark.parametrize("width", [48, 96, 192, 384, 1024])
def test_every_candidate_tile_at_full_size(gapped, width):
    case = Case(CALLS * 3, width, width, (5, 11), 8, spare_rows=700)
    problem, candidates = Problem(case, gapped), stream_tiles if gapped else conv_tiles
    for tile in candidates(case.shape, problem.length, case.dtype, CHIP):
        check_rows(problem, tile)


@pytest.mark.gpu
@both_layouts
@pytest.mark.parametrize(
    ("lengths", "width", "residual"),
    [
        pytest.param(CALLS * 3, 48, "skip", id="tiny"),
        pytest.param(CALLS * 3, 384, "shared", id="small"),
        pytest.param((340,), 384, "shared", id="one live update"),
        pytest.param(CALLS, 1024, "shared", id="large"),
    ],
)
def test_the_last_layer_at_full_size(gapped, lengths, width, residual):
    case = Case(lengths, width, width, (5, 11), 8, residual=residual, spare_rows=700)
    check_max_pooled(Problem(case, gapped), utterances(lengths))


@both_layouts
@pytest.mark.parametrize("poison", [torch.nan, -torch.nan, torch.inf])
def test_nan_and_infinity_stay_in_their_span(gapped, poison):
    problem = Problem(Case((20,)), gapped)
    problem.residual[[5, 9], 2] = poison  # the second row is in no span
    max_pooled = problem.run(problem.spans([(0, 4), (4, 7), (7, 9), (10, 20)], [(0, 0)]))
    assert (~max_pooled.isfinite()).nonzero().tolist() == [[1, 2], [1, 18]]
    assert max_pooled[1, 2].isnan() == (poison != torch.inf)


@needs_hopper
def test_nan_crosses_neither_a_gap_nor_towers():
    problem = Problem(Case((10, 10, 10), inputs=24), gapped=True)  # a block is wider than a tower
    problem.x[problem.rows[10:20], 24:] = torch.nan
    y = problem.run()
    assert y[:, 16:].isnan().any(1).nonzero()[:, 0].tolist() == problem.rows[10:20].tolist()
    assert not y[:, :16].isnan().any()


@both_layouts
def test_no_spans_and_only_padding(gapped):
    problem = Problem(Case((20,)), gapped)
    assert problem.run(problem.spans([])).shape == (0, 32)
    assert problem.run(problem.spans([], [(0, 0)] * 3)).tolist() == [[0] * 32] * 3


@needs_hopper
def test_a_stream_with_no_tokens_gives_zeros():
    problem = Problem(Case((20,)), gapped=True)
    problem.layout = Stream(problem.ids.fill_(GAP), int32([0]))
    assert (problem.run() == 0).all()


@pytest.mark.parametrize(("gapped", "causal"), list(product([False, True], repeat=2)))
def test_lookups_and_their_reference_equal_the_conv_on_embeddings(gapped, causal):
    case = Case((20, 0, 1, 9), causal=causal, residual=None, shared_input=True, spare_rows=5)
    problem = Problem(replace(case, dtype=torch.float32), gapped)
    ids = problem.spread(torch.randint(30, (30,), dtype=torch.int32, device=DEVICE), GAP)
    embedding = random(30, 16)
    problem.x = embedding[ids]
    table = fold_embedding(embedding, problem.weight, torch.float32)
    for lookup in (convolve_tokens, reference.convolve_tokens_reference):
        y = lookup(
            ids, table, problem.bias, None if gapped else problem.layout, case.shape, relu=True
        )
        assert_close(y[problem.rows], problem.exact())
        assert not gapped or (y[ids == GAP] == 0).all()


@pytest.mark.gpu
@both_layouts
def test_a_cuda_graph_follows_new_sequences_and_spans(gapped):
    first = Problem(Case((300, 500), 64, 64), gapped)
    second = Problem(Case((40, 200), 64, 64, spare_rows=560), gapped)
    ranges = [(0, 7), (7, 40), (50, 240)]
    spans, new_spans = first.spans(ranges), second.spans(ranges[1:], [(0, 0)])
    first.run(spans)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        max_pooled = first.run(spans)
    graph.replay()

    def tensors(problem, spans):
        layout = vars(problem.layout).values() if gapped else [problem.layout]
        operands = (problem.x, problem.weight, problem.bias, problem.residual)
        return [*operands, *layout, spans.starts, spans.ends]

    for old, new in zip(tensors(first, spans), tensors(second, new_spans), strict=True):
        old.copy_(new)
    graph.replay()
    assert torch.equal(max_pooled, second.run(new_spans))


@both_layouts
def test_pooling_is_refused_without_a_relu(gapped):
    problem = Problem(Case(relu=False, residual=None), gapped)
    with pytest.raises(ValueError, match="can pool only what a ReLU gives"):
        problem.run(problem.spans([(0, 5)]))


@pytest.mark.parametrize(
    ("case", "capability", "cause"),
    [
        (Case(), 89, "needs sm_90, not sm_89"),
        (Case(dtype=torch.float32), 90, "not torch.float32"),
        (Case(outputs=20, tile=TWO_PARTS), 90, "not 16 inputs and 20 outputs"),
    ],
)
def test_a_stream_is_refused_where_it_cannot_run(monkeypatch, case, capability, cause):
    chip = replace(CHIP, capability=capability)
    monkeypatch.setattr(chips, "of", lambda device: chip)
    assert cause in stream_obstacle(case.shape, case.dtype, chip)
    with pytest.raises(ValueError, match=cause):
        Problem(case, gapped=True).run()


@pytest.mark.parametrize("capability", [80, 86, 89, 90, 120])
def test_candidate_tiles_are_few_distinct_and_fit(capability):
    chip, dtypes = replace(chips.H100, capability=capability), (torch.float16, torch.float32)
    widths = (8, 40, 48, 96, 120, 128, 192, 200, 256, 384, 512, 1024)
    for inputs, outputs, rows, dtype in product(widths, widths, (1, 2048, 8900, 2**17), dtypes):
        shape = ConvShape.of(inputs, outputs, (5, 11), 1, False)
        for persistent, candidates in enumerate((conv_tiles, stream_tiles)):
            if not (persistent and stream_obstacle(shape, dtype, chip)):
                tiles = candidates(shape, rows, dtype, chip)
                assert 2 <= len(set(tiles)) == len(tiles) <= 3
                sizes = [tile.shared_bytes(dtype, persistent=persistent) for tile in tiles]
                assert max(sizes) <= chip.shared_bytes
