"""A ticket bundle's tensors, engines and model."""

from functools import cached_property

import numpy as np

from utterly_runtime.arrays import offsets_of
from utterly_runtime.bundle import CONFIG, PROBE, WEIGHTS
from utterly_runtime.engines.graph import EngineBinding, FieldBinding, GraphBinding
from utterly_runtime.engines.names import CpuPrecision
from utterly_runtime.model_kind import SAMPLE_LENGTHS, ModelKind
from utterly_runtime.parts import check_shapes, read_arrays
from utterly_runtime.prototypes import Prototypes
from utterly_runtime.serving.layout import EngineChoice, Graph
from utterly_runtime.text.hashing import spelling_for
from utterly_runtime.text.vectors import VECTORS, VOCABULARY, WordVectors
from utterly_runtime.tickets.features import FeatureEncoder
from utterly_runtime.tickets.graph import TicketGraph
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.packing import (
    CPU_LIMITS,
    GPU_LIMITS,
    PART_WORDS,
    PackedTickets,
    TicketEngine,
    TicketOutput,
)
from utterly_runtime.tickets.settings import TicketSettings


class TicketKind(ModelKind[PackedTickets, TicketOutput, TicketModel]):
    cpu_limits, gpu_limits = CPU_LIMITS, GPU_LIMITS

    @cached_property
    def settings(self) -> TicketSettings:
        return self.bundle.settings("tickets", TicketSettings)

    @cached_property
    def vectors(self) -> WordVectors | None:
        bundle, subwords = self.bundle, self.settings.subwords
        if not (width := self.settings.architecture.embedding):
            return None
        with bundle.parsing(VECTORS):
            vectors = WordVectors.from_bundle(bundle, subwords)
        found = {name: getattr(vectors, name).shape for name in ("table", "centre", "spread")}
        needed = {"table": (-1, width), "centre": (width,), "spread": (1,)}
        check_shapes(bundle, VECTORS, found, needed)
        words, buckets = len(vectors.words), subwords.buckets if subwords else 0
        if len(vectors.table) != words + buckets:
            raise bundle.mismatch(
                f"{VECTORS} has {len(vectors.table):,} rows, for {words:,} words in {VOCABULARY} "
                f"and {buckets:,} subwords in {CONFIG}"
            )
        return vectors

    @cached_property
    def prototypes(self) -> Prototypes | None:
        return Prototypes.from_bundle(self.bundle, self.settings.architecture.projection)

    def _check_files(self) -> None:
        settings = self.settings
        read_arrays(self.bundle, WEIGHTS, settings.architecture.weight_shapes)
        _ = self.vectors, self.prototypes  # each is checked as it is read
        # An older bundle has always opened with such articles, and never shown them.
        if PROBE in self.bundle and (stray := settings.articles.keys() - set(settings.topics)):
            raise self.bundle.mismatch(
                f"{CONFIG} has articles for {min(stray)!r}, which is none of its topics",
                "give them the topic's own name",
            )

    @property
    def ordered_names(self) -> dict[str, tuple[str, ...]]:
        features = self.settings.features
        return self.label_names | {
            "features": tuple(features.names),
            "categories": tuple(
                f"{feature.name}={name}"
                for feature in features.categorical
                for name in feature.categories
            ),
        }

    @property
    def label_names(self) -> dict[str, tuple[str, ...]]:
        return {"topics": self.settings.topics}

    @property
    def fewest_batch_tokens(self) -> int:
        return PART_WORDS

    @property
    def cpu_precision(self) -> CpuPrecision:
        return "fp32"

    def model(self, engine: TicketEngine) -> TicketModel:
        self.check_parts()
        settings, spell = self.settings, spelling_for(self.settings.key_check)
        encoder = FeatureEncoder(settings.features, spell)
        return TicketModel(
            settings, spell, self.vectors, encoder, engine, self.bundle, self.prototypes
        )

    def sample_batch(self) -> PackedTickets:
        shape = self.settings.architecture
        lengths = [n if shape.embedding else 0 for n in SAMPLE_LENGTHS]
        return PackedTickets(
            np.zeros((sum(lengths), shape.embedding), np.float32),
            offsets_of(lengths),
            np.zeros((len(lengths), shape.continuous), np.float32),
            np.zeros((len(lengths), shape.categorical), np.float32),
        )

    def graph_binding(
        self, graph: Graph, *, bucketed: bool = False
    ) -> GraphBinding[PackedTickets, TicketOutput]:
        return TicketGraph(self.settings.architecture, graph.batch_limits, graph.plugins)

    def engine_binding(self, choice: EngineChoice) -> EngineBinding[PackedTickets, TicketOutput]:
        return FieldBinding(PackedTickets, TicketOutput, TicketOutput._fields)
