"""What a ticket bundle's `config.json` says of its model."""

from dataclasses import dataclass, field

from utterly_runtime.text.vectors import Subwords
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.features import FeatureSchema
from utterly_runtime.tickets.records import Article

OTHER = "other"


@dataclass(frozen=True)
class TicketSettings:
    architecture: Architecture
    topics: tuple[str, ...]
    features: FeatureSchema
    subwords: Subwords | None  # None: all unknown words get one vector
    temperature: float = 1.0  # divides the logits; fitted on validation data
    folds_topics: bool = False  # a label that is no topic counts as OTHER
    key_check: str | None = None  # set where words are hashed: tells the right key from another
    articles: dict[str, tuple[Article, ...]] = field(default_factory=dict)  # by topic
    # The columns that training was told to read, which other files are searched for first.
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    any_script: bool = False  # how its text is split into words: see `text.cleaning`

    def __post_init__(self) -> None:
        shape = self.architecture
        if (len(self.topics), *self.features.widths) != (
            shape.topics,
            shape.continuous,
            shape.categorical,
        ):
            raise ValueError("the topics or the features do not fit the architecture")
        if len(set(self.topics)) < len(self.topics):
            raise ValueError("two topics have the same name")
        for own in self.features.continuous:
            if not 0 < len(own.knots) == len(own.scaled) or list(own.knots) != sorted(own.knots):
                raise ValueError(f"the knots of {own.name!r} must rise, each with its scaled value")
        if not self.temperature > 0:
            raise ValueError("the temperature must be above 0")
