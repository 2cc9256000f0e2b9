"""The page of `utterly analyze`: each call's labels, its time line and its utterances."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from utterly.reports.clock import start_times
from utterly.reports.colours import Colours, colours_for
from utterly.reports.markup import Content, Html, count, own_text, page, table, tag, unfamiliar_mark
from utterly.reports.timeline import timeline
from utterly_runtime.calls.records import CallResult, UtteranceResult
from utterly_runtime.evidence import CallSpan, CallSpans, ExplainedCall

_LONGEST_QUOTED = 30  # characters of a word

_Marked = dict[int, dict[tuple[int, int], str]]  # by utterance, the label of each word's span


def calls_page(calls: Sequence[ExplainedCall]) -> str:
    utterances = sum(len(call.utterances) for call in calls)
    key = (
        ("A call's label rests most on the ", tag("u", "underlined"), " words, "),
        ("and an utterance's on the ", tag("mark.c1", "highlighted"), " ones."),
    )
    by = f", labelled by model {calls[0].model}" if calls[0].model else ""
    colours = colours_for(map(_labels_of, calls))
    return page(
        "Call report",
        (f"{count(len(calls), 'call')}, {count(utterances, 'utterance')}{by}. ", key),
        _index(calls, colours) if len(calls) > 1 else None,
        (_call(call, number, colours) for number, call in enumerate(calls, 1)),
    )


def _labels_of(result: CallResult) -> Iterator[tuple[str, str]]:
    yield from (("call", label) for label in _likeliest(result))
    yield from (("utterance", label) for said in result.utterances for label in said.labels)


def _name(result: CallResult, number: int) -> Html:
    return own_text(f"Call {number}" if result.id is None else result.id)


def _index(results: Sequence[CallResult], colours: Colours) -> Html:
    rows = (
        tag(
            "tr",
            tag("td.name", tag("a", _name(result, number), href=f"#call-{number}")),
            tag("td.name", _chips(result, "call", colours), unfamiliar_mark(result.unfamiliar)),
            tag("td.number", f"{len(result.utterances):,}"),
        )
        for number, result in enumerate(results, 1)
    )
    return tag("section", table(("Call", "Labels", tag("th.number", "Utterances")), rows))


def _call(result: ExplainedCall, number: int, colours: Colours) -> Html:
    anchor = f"call-{number}"
    labels = tag("ul.labels", _call_labels(result, anchor, colours))
    underlined = _marked([result.evidence.call])
    highlighted = _marked(result.evidence.utterances)
    times = start_times(result.utterances)
    rows = [
        tag(
            "tr",
            tag("td.when", times[index] if any(times) else index + 1),
            tag("td.who", own_text(said.speaker)),
            tag(
                "td.said",
                own_text(_words(said.text, highlighted[index], underlined[index], colours)),
            ),
            tag("td.name", _chips(said, "utterance", colours)),
            id=f"{anchor}-{index + 1}",
        )
        for index, said in enumerate(result.utterances)
    ]
    size = f"{count(len(rows), 'utterance')}, {count(result.tokens, 'token')}"
    return tag(
        "section",
        tag("h2", _name(result, number), tag("small", size)),
        labels,
        timeline(result.utterances, anchor, colours),
        table(("Time" if any(times) else "#", "Speaker", "Text", "Labels"), rows),
        id=anchor,
    )


def _call_labels(result: ExplainedCall, anchor: str, colours: Colours) -> Iterator[Html]:
    if result.unfamiliar:
        yield tag("li", unfamiliar_mark(result.unfamiliar))
    if result.scores and not result.labels:
        yield tag("li.faint", "No label")
    for label, chip in zip(_likeliest(result), _chips(result, "call", colours), strict=True):
        links: dict[str, Html] = {}
        for word in result.evidence.call.get(label, ()):
            text, href = _quoted(result, word), f"#{anchor}-{word.utterance + 1}"
            links.setdefault(text.casefold(), tag("a", tag("u", own_text(text)), href=href))
        yield tag(f"li.{colours['call', label]}", chip, links.values())


def _quoted(result: CallResult, word: CallSpan) -> str:
    return result.utterances[word.utterance].text[word.start : word.end][:_LONGEST_QUOTED]


def _likeliest(result: CallResult | UtteranceResult) -> list[str]:
    return sorted(result.labels, key=lambda label: -result.scores[label])


def _chips(result: CallResult | UtteranceResult, level: str, colours: Colours) -> list[Html]:
    return [
        tag(
            f"span.chip.{colours[level, name]}",
            own_text(name),
            tag("small", f"{result.scores[name]:.2f}"),
        )
        for name in _likeliest(result)
    ]


def _marked(evidence: Sequence[CallSpans]) -> _Marked:
    """A word that several labels rest on goes to the one that it weighs most for."""
    pairs = [(label, span) for own in evidence for label, spans in own.items() for span in spans]
    marked: _Marked = defaultdict(dict)
    for label, span in sorted(pairs, key=lambda pair: pair[1].weight):
        marked[span.utterance][span.start, span.end] = label
    return marked


def _words(
    text: str,
    highlighted: dict[tuple[int, int], str],
    underlined: dict[tuple[int, int], str],
    colours: Colours,
) -> Iterator[Content]:
    done = 0
    for start, end in sorted(highlighted | underlined):
        word: Content = text[start:end]
        if (label := highlighted.get((start, end))) is not None:
            word = tag(f"mark.{colours['utterance', label]}", word, title=label)
        if (label := underlined.get((start, end))) is not None:
            word = tag(f"u.{colours['call', label]}", word, title=label)
        yield text[done:start], word
        done = end
    yield text[done:]
