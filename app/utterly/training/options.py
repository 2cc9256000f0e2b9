"""The choices of a training run. None leaves a choice to the recipe or to the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from utterly.loading import AnyPath
from utterly.options import check_at_least, check_choice, check_positive, refuse
from utterly.reading import ReadOptions, Record, Split, read_splits
from utterly_models.calls.labels import LEVELS, Level
from utterly_readers.reader import Reader
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.errors import InputError

RecipeName = Literal["default", "paper"]
TicketInputs = Literal["fusion", "text", "features"]

_LABEL_FLAGS = ("labels", "label_column", "call_label_column")
_FILES_OF_SCORES = (".jsonl", ".json", ".ndjson", ".gz")


@dataclass(frozen=True, kw_only=True)
class Training:
    describe: AnyPath | Mapping[str, str] | None = None  # a table, or a dict, of labels' meanings
    teacher: AnyPath | None = None  # an encoder's name or folder, or a file of scores
    teacher_cache: AnyPath | None = None  # a folder that keeps the teacher's outputs for later runs
    max_steps: int | None = None  # fits the whole schedule into so many steps
    epochs: int | None = None
    seed: int = 0
    device: str | None = None  # "cpu", "cuda" or "cuda:N"; by default, a GPU if there is one
    credit: str | None = None  # the data's source and licence, for the model card
    checkpoint_every: int = 30  # seconds
    overwrite: bool = False  # replaces a bundle at the output, once the new one is whole

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # as a sweep gives, and JSON does not take
                object.__setattr__(self, name, value.item())
        check_at_least(1, max_steps=self.max_steps, epochs=self.epochs)
        check_at_least(0, seed=self.seed, checkpoint_every=self.checkpoint_every)
        if self.teacher is not None and not str(self.teacher).strip():
            raise InputError("--teacher is empty: give an encoder's name or folder, or a file")
        if self.teacher_is_a_file:
            idle = "has no use with a file of scores: leave one out"
            refuse(idle, describe=self.describe, teacher_cache=self.teacher_cache)

    @property
    def teacher_is_a_file(self) -> bool:
        path = Path(self.teacher or "")
        return path.is_file() or (not path.is_dir() and path.suffix in _FILES_OF_SCORES)


@dataclass(frozen=True, kw_only=True)
class CallTraining(Training):
    preset: str = "tiny"
    causal: bool = False  # labels each utterance from what came before it
    level: Level | None = None  # by default, each level that has labels
    recipe: RecipeName = "default"
    batch_size: int | None = None
    learning_rate: float | None = None
    bag_of_words: bool | None = None  # adds bag-of-words logits to the call's
    pretrained: AnyPath | None = None  # an encoder's name or folder, for its embeddings

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("preset", self.preset, PRESETS)
        check_choice("level", self.level or LEVELS[0], LEVELS)
        check_choice("recipe", self.recipe, get_args(RecipeName))
        check_at_least(1, batch_size=self.batch_size)
        check_positive(learning_rate=self.learning_rate)


@dataclass(frozen=True, kw_only=True)
class TicketTraining(Training):
    inputs: TicketInputs = "fusion"  # which is both the text and the features
    # Columns whose role is not to be inferred.
    continuous: str | Sequence[str] = ()
    categorical: str | Sequence[str] = ()
    ignore: str | Sequence[str] = ()
    topics: int | None = None  # keeps so many of the commonest, and the rest are "other"
    vectors: AnyPath | None = None  # pretrained fastText vectors, .bin or .vec
    hash_words: bool = False
    articles: AnyPath | None = None  # a table of topic, title and url

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("choice of inputs", self.inputs, get_args(TicketInputs))
        check_at_least(1, topics=self.topics)
        if self.describe is not None or self.teacher_is_a_file:
            refuse("only folds the labels of examples: leave it out", topics=self.topics)
        idle = f"has no use with --inputs {self.inputs}: leave one out"
        if self.inputs == "text":
            refuse(idle, continuous=self.continuous, categorical=self.categorical)
        if self.inputs == "features":
            refuse(idle, vectors=self.vectors, describe=self.describe, teacher=self.teacher)
        if self.vectors and not Path(self.vectors).is_file():
            raise InputError(f"--vectors {self.vectors}: there is no such file")


class Sources(NamedTuple):
    """A run's records, as the user gave them. Any may be empty."""

    labelled: Split
    unlabelled: Split
    valid: Split

    def read_unlabelled(
        self,
        reading: ReadOptions,
        reader_of: Callable[[ReadOptions], Reader[Record]],
        as_record: Callable[[Any], Record],
    ) -> list[Record]:
        """The flags that say where labels are apply to the other files only."""
        if not (self.labelled or self.valid):
            idle = {name: getattr(reading, name) for name in _LABEL_FLAGS}
            refuse("has no use, as no file is labelled: leave it out", **idle)
            return read_splits(reader_of(reading), as_record, self.unlabelled)[0]
        unlabelled = replace(reading, labels=None, label_column=None, call_label_column=None)
        return list(self.unlabelled.read(reader_of(unlabelled), as_record))

    def needs_teacher(self, options: Training) -> bool:
        return bool(self.unlabelled) or options.describe is not None or options.teacher is not None
