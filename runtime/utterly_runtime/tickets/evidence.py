"""The words that each topic of a ticket rests on, by occlusion.

An LSTM's words reach to the end of the text, so each pass takes out one word, wherever it stands.
Only the `PASSES` words with the most attention are tried, so the work is linear in a ticket.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from utterly_runtime.evidence import ExplainedTicket, TicketSpan, explained_ticket
from utterly_runtime.occlusion import PASSES, softmax_log_odds, strongest
from utterly_runtime.text.cleaning import LINE_END, clean, word_in_any_script, words_of
from utterly_runtime.tickets.records import Ticket, TicketResult

if TYPE_CHECKING:
    from utterly_runtime.tickets.model import TicketModel

_RUN = re.compile(r"\S+")


def explain_ticket(model: "TicketModel", given: Ticket, result: TicketResult) -> ExplainedTicket:
    """Adds evidence to a result. The network reads the ticket up to `PASSES` + 1 times."""
    settings, (ticket,) = model.settings, model.prepare([given])
    whole, (attention,) = model.run([ticket])
    attended: Counter[str] = Counter()
    for word, share in zip(ticket.words, attention.tolist(), strict=True):
        attended[word] += share
    del attended[LINE_END]
    places = _places(given.text, attended, settings.any_script)
    tried = [word for word, _ in attended.most_common() if word in places][:PASSES]
    without, _ = model.run(
        [replace(ticket, words=[own for own in ticket.words if own != word]) for word in tried]
    )
    evidence = {}
    for topic in result.topics:
        before, after = (
            softmax_log_odds(
                own[:, : len(settings.topics)] / settings.temperature,
                settings.topics.index(topic.label),
            )
            for own in (whole, without)
        )
        weights = before - after
        evidence[topic.label] = tuple(
            TicketSpan(tried[row], start, end, round(float(weights[row]), 4))
            for row in strongest(weights)
            for start, end in places[tried[row]]
        )
    return explained_ticket(result, evidence)


def _places(
    text: str, words: Collection[str], any_script: bool
) -> dict[str, list[tuple[int, int]]]:
    """Where the words stand in the text as it was before cleaning."""
    places: dict[str, list[tuple[int, int]]] = {}
    for run in _RUN.finditer(text):
        for word, start, end in _read_as(run[0], any_script):
            if word in words:
                places.setdefault(word, []).append((run.start() + start, run.start() + end))
    return places


def _read_as(run: str, any_script: bool) -> Iterator[tuple[str, int, int]]:
    """A word that cleaning made, as of an address or a contraction, stands for the whole run."""
    read = dict.fromkeys(words_of(clean(run, any_script), any_script))
    written = set()
    for found in word_in_any_script().finditer(run):
        if (word := found[0].lower()) in read:
            written.add(word)
            yield word, found.start(), found.end()
    yield from ((word, 0, len(run)) for word in read if word not in written)
