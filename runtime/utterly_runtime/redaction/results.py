"""Results with their text masked. Labels and scores stay as they are."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from utterly_runtime.calls.records import CallResult
from utterly_runtime.errors import InputError
from utterly_runtime.evidence import CallEvidence, CallSpans, ExplainedCall, ExplainedTicket
from utterly_runtime.redaction.digits import spells_a_number
from utterly_runtime.redaction.texts import (
    CARDS,
    EVERY_KIND,
    FindNames,
    mask_of,
    masked,
    redact_texts,
    spans_to_mask,
)
from utterly_runtime.text.cleaning import words_of
from utterly_runtime.text.fields import Fields
from utterly_runtime.text.masking import Span
from utterly_runtime.text.personal import WITHHELD, screened
from utterly_runtime.text.roles import UNKNOWN, known_role
from utterly_runtime.tickets.records import TicketResult

Result = TypeVar("Result", bound=CallResult | TicketResult)


def redact(results: Iterable[Result], names: FindNames | None = None) -> list[Result]:
    return [_masked(result, EVERY_KIND, names) for result in results]


def without_cards(results: Iterable[Result]) -> list[Result]:
    """For a page or a sheet that is passed around."""
    return [_masked(result, CARDS, None) for result in results]


def _masked(result: Any, kinds: Collection[str], names: FindNames | None) -> Any:
    if isinstance(result, CallResult):
        return _call(result, kinds, names)
    if isinstance(result, TicketResult):
        return _ticket(result, kinds, names)
    raise InputError("redact takes the results of analyze or route, in a list")


def _call(result: CallResult, kinds: Collection[str], names: FindNames | None) -> CallResult:
    said = result.utterances
    speakers = [own.speaker for own in said]
    spans = spans_to_mask(speakers, [own.text for own in said], kinds, names)
    renamed = _speakers(speakers, kinds, is_anonymous=names is not None)
    utterances = tuple(
        replace(own, speaker=renamed[own.speaker], text=masked(own.text, spans.get(index, ())))
        if index in spans or renamed[own.speaker] != own.speaker
        else own
        for index, own in enumerate(said)
    )
    result = replace(result, utterances=utterances, fields=_fields(result.fields, kinds))
    if spans and isinstance(result, ExplainedCall):
        call, *each = _moved([result.evidence.call, *result.evidence.utterances], spans)
        return replace(result, evidence=CallEvidence(call, tuple(each)))
    return result


def _speakers(
    speakers: Iterable[str], kinds: Collection[str], *, is_anonymous: bool
) -> dict[str, str]:
    """A caller who dials into a meeting is named by their phone number."""
    renamed = {}
    for number, name in enumerate(dict.fromkeys(speakers)):
        if known_role(name) or name == UNKNOWN:
            renamed[name] = name
        else:
            is_personal = is_anonymous or spans_to_mask([""], [name], kinds)
            renamed[name] = f"spk_{number}" if is_personal else name
    return renamed


def _fields(fields: Fields, kinds: Collection[str]) -> Fields:
    if kinds != CARDS:
        kept = screened(fields).items()
        return {name: WITHHELD if spells_a_number(value) else value for name, value in kept}
    return {
        name: WITHHELD if spans_to_mask([""], [str(value)], CARDS) else value
        for name, value in fields.items()
    }


def _moved(evidence: Sequence[CallSpans], masks: Mapping[int, list[Span]]) -> list[CallSpans]:
    """A word keeps its place in the masked text, unless it was masked."""
    shifts = {}
    for index, own in masks.items():
        shifts[index] = [0]
        for mask in own:
            shifts[index].append(shifts[index][-1] + len(mask_of(mask)) - (mask.end - mask.start))

    def kept(spans: Iterable[Any]) -> Iterable[Any]:
        for span in spans:
            own = masks.get(span.utterance, [])
            before = bisect_right(own, span.start, key=lambda mask: mask.end)
            if before == len(own) or own[before].start >= span.end:
                shift = shifts[span.utterance][before] if own else 0
                yield replace(span, start=span.start + shift, end=span.end + shift)

    return [{label: tuple(kept(spans)) for label, spans in own.items()} for own in evidence]


def _ticket(result: TicketResult, kinds: Collection[str], names: FindNames | None) -> TicketResult:
    """Its spans are of the text as it was given."""
    result = replace(result, fields=_fields(result.fields, kinds))
    (text,) = redact_texts([""], [result.text], kinds, names)
    if text == result.text:
        return result
    left = set(words_of(text))
    result = replace(result, text=text, keywords=tuple(w for w in result.keywords if w in left))
    if isinstance(result, ExplainedTicket):
        evidence = {
            topic: tuple(span for span in spans if span.word in left)
            for topic, spans in result.evidence.items()
        }
        return replace(result, evidence=evidence)
    return result
