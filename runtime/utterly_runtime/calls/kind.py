"""A call bundle's tensors, engines and model."""

import re
from functools import cached_property

import numpy as np

from utterly_runtime.arrays import offsets_of
from utterly_runtime.bundle import CONFIG, MODEL_CARD, ONNX_INT8, WEIGHTS
from utterly_runtime.calls.architecture import TOWERS
from utterly_runtime.calls.bag_of_words import BagOfWords
from utterly_runtime.calls.graph import Encoder, GapEncoder, takes_winograd_convs
from utterly_runtime.calls.graph_heads import GraphHeads
from utterly_runtime.calls.heads import Heads
from utterly_runtime.calls.host_heads import HostHeads, PoolingEngineBinding
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.packing import (
    CPU_LIMITS,
    GPU_LIMITS,
    CallEngine,
    CallOutput,
    Packed,
    SpannedTokens,
    pack,
)
from utterly_runtime.calls.plugin_graph import PluginEncoder
from utterly_runtime.calls.settings import CallSettings
from utterly_runtime.calls.tokenizer import TOKENIZER, CallTokenizer
from utterly_runtime.engines.graph import EngineBinding, FieldBinding, GraphBinding
from utterly_runtime.engines.machine import is_x86_without_vnni
from utterly_runtime.engines.names import CpuPrecision
from utterly_runtime.model_kind import SAMPLE_LENGTHS, ModelKind
from utterly_runtime.parts import Shapes, read_arrays
from utterly_runtime.prototypes import Prototypes
from utterly_runtime.serving.layout import EngineChoice, Graph

MAX_INT8_F1_LOSS = 0.5  # macro-F1 points


class CallKind(ModelKind[Packed, CallOutput, CallModel]):
    cpu_limits, gpu_limits = CPU_LIMITS, GPU_LIMITS

    @cached_property
    def settings(self) -> CallSettings:
        return self.bundle.settings("calls", CallSettings)

    @cached_property
    def heads(self) -> Heads:
        bundle, shape = self.bundle, self.settings.architecture
        return Heads.from_weights(
            self.settings,
            read_arrays(bundle, WEIGHTS, _weight_shapes(self.settings)),
            BagOfWords.from_bundle(bundle, shape.vocabulary, len(self.label_names["call_labels"])),
            Prototypes.from_bundle(bundle, shape.features),
        )

    @cached_property
    def tokenizer(self) -> CallTokenizer:
        roles, vocabulary = self.settings.roles, self.settings.architecture.vocabulary
        with self.bundle.parsing(TOKENIZER):
            tokenizer = CallTokenizer(self.bundle.read(TOKENIZER).decode(), roles)
        # Training leaves no row without a token, and its card tells that it wrote the bundle.
        if tokenizer.size > vocabulary or (tokenizer.size < vocabulary and self._card_levels):
            raise self.bundle.mismatch(
                f"{TOKENIZER} has {tokenizer.size:,} tokens, and the network {vocabulary:,}"
            )
        if not all(0 <= id < tokenizer.size for id in (roles.unknown, *roles.tokens.values())):
            raise self.bundle.mismatch(f"a role in {CONFIG} has a token that {TOKENIZER} lacks")
        return tokenizer

    def _check_files(self) -> None:
        _ = self.heads, self.tokenizer  # each is checked as it is read
        self._check_activations()

    @cached_property
    def _card_levels(self) -> dict[str, str]:
        """Whether each level was trained as multi-class or multi-label, as far as the card says."""
        card = self.bundle.path / MODEL_CARD
        text = card.read_text("utf-8", "replace") if card.is_file() else ""
        return dict(re.findall(r"^- Labels of (\w+) \((multi-class|multi-label)\): ", text, re.M))

    def _check_activations(self) -> None:
        """In formats 1 and 2, only the card shows that a softmax was given thresholds by hand."""
        settings = self.settings
        levels = {"calls": settings.call_labels, "utterances": settings.utterance_labels}
        for level, labels in levels.items():
            if not labels or labels.activation:
                continue
            other = "multi-label" if labels.multi_class else "multi-class"
            if self._card_levels.get(level) == other:
                raise self.bundle.mismatch(
                    f"the labels of {level} are {other} by its card, and not by {CONFIG}",
                    "put their thresholds back"
                    if labels.multi_class
                    else 'add "activation": "softmax" beside their thresholds',
                )

    @property
    def label_names(self) -> dict[str, tuple[str, ...]]:
        settings = self.settings
        sets = {"call_labels": settings.call_labels, "utterance_labels": settings.utterance_labels}
        return {name: labels.names if labels else () for name, labels in sets.items()}

    @property
    def fewest_batch_tokens(self) -> int:
        return 2 * sum(self.settings.architecture.receptive_field)

    @property
    def cpu_precision(self) -> CpuPrecision:
        """int8 only where the bundle records that it costs next to nothing, and a batch gains."""
        loss = self.settings.int8_f1_loss
        harmless = ONNX_INT8 in self.bundle and loss is not None and loss < MAX_INT8_F1_LOSS
        slower = takes_winograd_convs(self.settings.architecture) and is_x86_without_vnni()
        return "int8" if harmless and not slower else "fp32"

    def model(self, engine: CallEngine) -> CallModel:
        self.check_parts()
        return CallModel(self.settings, self.tokenizer, engine, self.heads, self.bundle)

    def sample_batch(self) -> Packed:
        sequences = [SpannedTokens(np.ones(n, np.int32), offsets_of([n])) for n in SAMPLE_LENGTHS]
        return pack(sequences, kept=np.zeros(1, np.int32))

    def encoder(self, graph: Graph, *, bucketed: bool = False) -> Encoder:
        if graph.plugins:
            return PluginEncoder(self.settings.architecture, graph.batch_limits)
        return GapEncoder(self.settings.architecture, graph.batch_limits, bucketed)

    def graph_binding(
        self, graph: Graph, *, bucketed: bool = False
    ) -> GraphBinding[Packed, CallOutput]:
        encoder = self.encoder(graph, bucketed=bucketed)
        if graph.heads:
            return GraphHeads(encoder, self.heads, bucketed=graph.plugins)
        return HostHeads(encoder, self.heads)

    def engine_binding(self, choice: EngineChoice) -> EngineBinding[Packed, CallOutput]:
        if choice.heads:
            return FieldBinding(Packed, CallOutput, CallOutput._fields)
        return PoolingEngineBinding(self.heads)


def _weight_shapes(settings: CallSettings) -> Shapes:
    shape = settings.architecture
    weights: dict[str, tuple[int, ...]] = {}
    width = shape.embedding
    for layer, filters in enumerate(shape.filters):
        for tower, taps in zip(TOWERS, shape.kernel_sizes, strict=True):
            weights[f"layers.{layer}.{tower}.conv1"] = (filters, taps, width)
            weights[f"layers.{layer}.{tower}.conv2"] = (filters, taps, filters)
            if width != filters:
                weights[f"layers.{layer}.{tower}.skip"] = (filters, 1, width)
        width = len(TOWERS) * filters
    heads = {"call_head": settings.call_labels, "utterance_head": settings.utterance_labels}
    weights |= {name: (len(labels.names), width) for name, labels in heads.items() if labels}
    return {
        "embedding.weight": (shape.vocabulary, shape.embedding),
        **{f"{name}.weight": own for name, own in weights.items()},
        **{f"{name}.bias": own[:1] for name, own in weights.items()},
    }
