"""People's names in texts, by a model for named entities from the Hugging Face Hub or a folder."""

from collections.abc import Iterator, Sequence
from typing import Any

from utterly_runtime.errors import InputError, SetupError
from utterly_runtime.extras import require
from utterly_runtime.redaction.texts import NAME
from utterly_runtime.text.masking import Span

_PEOPLE = {"PER", "PERSON", "NAME", "GIVENNAME", "SURNAME", "FIRSTNAME", "LASTNAME"}
_LONGEST_WINDOW, _OVERLAP = 512, 32  # tokens
_BATCH = 16


class NameFinder:
    def __init__(self, source: str) -> None:
        require("transformers", extra="train", purpose="masking names")
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._pipeline: Any
        try:
            self._pipeline = transformers.pipeline("token-classification", source)
        except Exception as error:  # the library's own errors, the Hub's and its HTTP client's
            cause = str(error).strip().partition("\n")[0]
            raise SetupError(f"the model for names {source} cannot be opened: {cause}") from None
        labels = self._pipeline.model.config.id2label.values()
        if not any(_is_a_person(label) for label in labels):
            raise InputError(f"{source} has no label for people, such as PER: name an NER model")
        tokenizer = self._pipeline.tokenizer
        tokenizer.model_max_length = min(tokenizer.model_max_length, _LONGEST_WINDOW)

    def __call__(self, texts: Sequence[str]) -> Iterator[tuple[int, Span]]:
        order = [index for index, text in enumerate(texts) if text.strip()]
        order.sort(key=lambda index: len(texts[index]))  # a batch is padded to its longest
        options = {"aggregation_strategy": "max", "stride": _OVERLAP, "batch_size": _BATCH}
        found = self._pipeline([texts[index] for index in order], **options) if order else []
        for index, entities in zip(order, found, strict=True):
            people = (own for own in entities if _is_a_person(own["entity_group"]))
            yield from ((index, Span(own["start"], own["end"], NAME)) for own in people)


def _is_a_person(label: str) -> bool:
    return label.rpartition("-")[2].replace("_", "").upper() in _PEOPLE
