"""Masks personal details in results."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from utterly.loading import AnyPath
from utterly_runtime.redaction import results as masking
from utterly_runtime.redaction.results import Result
from utterly_runtime.redaction.texts import FindNames


def redact(results: Iterable[Result], *, names: AnyPath | None = None) -> list[Result]:
    """Copies with card, account and phone numbers and e-mail addresses masked, spoken or written.

    `names` is an NER model on the Hugging Face Hub or in a folder, to mask people's names too.
    """
    return Redaction.of(True, names)(results)


@dataclass(frozen=True)
class Redaction:
    """What `--redact` and `--redact-names` ask for."""

    is_on: bool
    source: str | None  # of the model for names

    @classmethod
    def of(cls, redact: bool, names: AnyPath | None) -> "Redaction":
        """Opens the model at once, so that a wrong name costs no work."""
        if names is None:
            return cls(redact, None)
        _name_finder(source := os.fspath(names))
        return cls(True, source)

    def __call__(self, results: Iterable[Result]) -> list[Result]:
        if not self.is_on:
            return list(results)
        return masking.redact(results, _name_finder(self.source) if self.source else None)


@lru_cache(1)
def _name_finder(source: str) -> FindNames:
    from utterly_models.names import NameFinder

    return NameFinder(source)
