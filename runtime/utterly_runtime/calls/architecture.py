"""The shape of a call network, and how far it sees."""

from dataclasses import dataclass
from typing import NamedTuple

TOWERS = ("short", "long")


class ReceptiveField(NamedTuple):
    """How many tokens on each side can change a token's features."""

    left: int
    right: int


@dataclass(frozen=True)
class Architecture:
    vocabulary: int
    embedding: int
    kernel_sizes: tuple[int, int]  # of the short tower and the long one
    filters: tuple[int, ...]  # of each tower, a layer each
    dilations: tuple[int, ...]
    causal: bool = False

    @property
    def features(self) -> int:
        """The width of the last layer, which is what gets pooled."""
        return len(TOWERS) * self.filters[-1]

    def padding(self, kernel_size: int, dilation: int) -> ReceptiveField:
        total = (kernel_size - 1) * dilation
        left = total if self.causal else total // 2
        return ReceptiveField(left, total - left)

    @property
    def receptive_field(self) -> ReceptiveField:
        # A block is two convs, and both towers read what the long one wrote.
        paddings = [self.padding(max(self.kernel_sizes), d) for d in self.dilations]
        return ReceptiveField(2 * sum(p.left for p in paddings), 2 * sum(p.right for p in paddings))


_ROBERTA = (50_265, 768)
_DILATIONS = (1, 2, 4, 8)

PRESETS = {
    "tiny": Architecture(4_000, 96, (5, 11), (48, 48, 48, 48), _DILATIONS),
    "small": Architecture(*_ROBERTA, (5, 11), (48, 96, 192, 384), _DILATIONS),
    "large": Architecture(*_ROBERTA, (11, 15), (128, 256, 512, 1024), _DILATIONS),
}
