"""A call as one lane for each speaker, with a block for each utterance."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise

from utterly.reports.clock import clock, origin, speaking_ms
from utterly.reports.colours import Colours
from utterly.reports.markup import Html, own_text, tag
from utterly_runtime.calls.records import UtteranceResult

_MOST_LANES = 6
_LONGEST_TIP = 120


def timeline(utterances: Sequence[UtteranceResult], anchor: str, colours: Colours) -> Html:
    """By time where every utterance has one, and else by words."""
    timed = _times(utterances)
    lengths = (len(said.text.split()) + 1 for said in utterances)
    spans = timed or list(pairwise(accumulate(lengths, initial=0.0)))
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    scale = 100 / ((last - first) or 1)
    busiest = dict(Counter(said.speaker for said in utterances).most_common(_MOST_LANES))
    lanes: dict[str, list[Html]] = {}
    for index, (said, (start, end)) in enumerate(zip(utterances, spans, strict=True)):
        top = max(said.labels, key=said.scores.__getitem__, default=None)
        block = tag(
            "a" if top is None else f"a.{colours['utterance', top]}",
            href=f"#{anchor}-{index + 1}",
            title=", ".join(said.labels) or said.text[:_LONGEST_TIP],
            style=f"left:{(start - first) * scale:.2f}%;width:{(end - start) * scale:.2f}%",
            tabindex="-1",
        )
        lanes.setdefault(said.speaker if said.speaker in busiest else "others", []).append(block)
    ends = (
        (clock(first - origin(utterances)), clock(last - origin(utterances)))
        if timed
        else ("start", "end")
    )
    return tag(
        "div.timeline",
        ((tag("span", own_text(name)), tag("div.lane", blocks)) for name, blocks in lanes.items()),
        tag("span"),
        tag("div.axis", (tag("span", end) for end in ends)),
    )


def _times(utterances: Sequence[UtteranceResult]) -> list[tuple[float, float]]:
    """An utterance with no end lasts as long as it takes to say."""
    spans = []
    for said in utterances:
        if said.start_ms is None:
            return []
        spoken = said.start_ms + speaking_ms(said.text)
        spans.append(
            (said.start_ms, spoken if said.end_ms is None else max(said.end_ms, said.start_ms))
        )
    return spans
