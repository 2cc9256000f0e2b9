"""Finds what to mask in the texts of one call, and masks it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain

from utterly_runtime.redaction.addresses import EMAIL, address_spans
from utterly_runtime.redaction.numbers import ACCOUNT, CARD, CODE, PHONE, number_spans
from utterly_runtime.text.masking import Span, personal_spans

NAME = "name"
CARDS = (CARD,)
EVERY_KIND = (CARD, EMAIL, ACCOUNT, PHONE, CODE, NAME)  # of two that overlap, the first wins

FindNames = Callable[[Sequence[str]], Iterable[tuple[int, Span]]]  # each with its text's index


def redact_texts(
    speakers: Sequence[str],
    texts: Sequence[str],
    kinds: Collection[str] = EVERY_KIND,
    names: FindNames | None = None,
) -> list[str]:
    spans = spans_to_mask(speakers, texts, kinds, names)
    return [masked(text, spans[i]) if i in spans else text for i, text in enumerate(texts)]


def spans_to_mask(
    speakers: Sequence[str],
    texts: Sequence[str],
    kinds: Collection[str] = EVERY_KIND,
    names: FindNames | None = None,
) -> dict[int, list[Span]]:
    """By utterance, in order and apart."""
    found = defaultdict(set)
    for index, span in chain(
        ((index, span) for index, text in enumerate(texts) for span in personal_spans(text)),
        number_spans(speakers, texts),
        address_spans(speakers, texts) if EMAIL in kinds else (),
        names(texts) if names else (),
    ):
        if span.kind in kinds:
            found[index].add(span)
    return {index: _merged(spans) for index, spans in found.items()}


def masked(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], 0
    for span in spans:
        pieces += [text[done : span.start], mask_of(span)]
        done = span.end
    return "".join([*pieces, text[done:]])


def mask_of(span: Span) -> str:
    """Of one length for a kind, as the lengths of spoken digits would tell them apart."""
    return f"[{span.kind.replace('_', ' ')}]"


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start < merged[-1].end:
            last = merged.pop()
            kind = min(last.kind, span.kind, key=EVERY_KIND.index)
            span = Span(last.start, max(last.end, span.end), kind)
        merged.append(span)
    return merged
