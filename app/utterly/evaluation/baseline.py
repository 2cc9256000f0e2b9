"""The data that TF-IDF with logistic regression is fitted on, to be scored beside a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from utterly.reading import Record, Split, read_splits
from utterly.terminal import note
from utterly_models.training.sampling import hold_out
from utterly_readers.reader import Reader
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require

BASELINE = "TF-IDF"  # its name in results


@dataclass(frozen=True)
class BaselineData:
    train: Split
    valid: Split

    def __post_init__(self) -> None:
        if self.train:
            require("sklearn", extra="train", purpose="--baseline")
        elif self.valid:
            raise InputError(
                "--valid only tunes the baseline: add --baseline TRAIN, or leave it out"
            )

    def read(
        self, reader: Reader[Record], as_record: Callable[[Any], Record]
    ) -> tuple[list[Record], list[Record]]:
        """What to fit on and what to tune on, split as training splits them."""
        train, valid = read_splits(reader, as_record, self.train, self.valid)
        if not valid:
            if len(train) < 2:
                raise InputError(f"{self.train.place} is too short to hold any out: add --valid")
            train, valid = hold_out(train, seed=0)
        note(f"Fitting {BASELINE} with logistic regression on {len(train):,} {reader.noun}")
        return train, valid
