"""Runs two models over the same records, and keeps of them little but their labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from utterly.batch.chunks import chunks
from utterly.comparison.levels import Answers, compare_level
from utterly.comparison.quotes import Quotes, call_quotes, ticket_quotes
from utterly.comparison.results import Labels, Level, LevelComparison
from utterly.comparison.sides import Side
from utterly.terminal import note
from utterly_models.calls.labels import LEVELS, labels_at
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.records import Ticket
from utterly_runtime.tickets.settings import OTHER

Levels = dict[Level, LevelComparison]


@dataclass
class Run:
    old: Side
    new: Side
    keeps_quotes: bool
    models: tuple[str | None, str | None] = (None, None)  # as their results name them
    ids: list[str | int | None] = field(default_factory=list)
    quotes: dict[int, Quotes] = field(default_factory=dict)  # by a changed record's number

    def calls(self, calls: Iterable[Call]) -> Levels:
        """A level that only one of the models has counts as no labels from the other."""
        answers = {level: Answers() for level in LEVELS}
        scored: set[Level] = set()
        bare: list[Call] = []  # the true labels, with no text
        blank = cache(lambda labels: Utterance("", "", labels))
        for call, old, new in self._results(calls):
            said = ([own.labels for own in result.utterances] for result in (old, new))
            changed = answers["calls"].add([old.labels], [new.labels])
            changed |= answers["utterances"].add(*said)
            if changed and self.keeps_quotes:
                self.quotes[len(self.ids)] = call_quotes(old, new)
            if old.scores or new.scores:
                scored.add("calls")
            if old.utterances[0].scores or new.utterances[0].scores:
                scored.add("utterances")
            blanks = (blank(_as_tuple(own.labels)) for own in call.utterances)
            bare.append(Call(tuple(blanks), labels=_as_tuple(call.labels)))
        return {
            level: compare_level(level, answers[level], labels_at(level, bare), self.ids)
            for level in LEVELS
            if level in scored
        }

    def tickets(self, tickets: Iterable[Ticket]) -> Levels:
        """A true label is folded into "other" only where it is a topic of neither model."""
        answers, labels = Answers(), list[object]()
        for ticket, old, new in self._results(tickets):
            if not labels:
                known = self.old.topics[old.model], self.new.topics[new.model]
                spellings = {topic.casefold(): topic for own in known for topic in own.names}
            named = ([(spellings[result.topics[0].label.casefold()],)] for result in (old, new))
            if answers.add(*named) and self.keeps_quotes:
                self.quotes[len(self.ids)] = ticket_quotes(old, new)
            labels.append(ticket.label)
        other = spellings[OTHER] if any(own.folds for own in known) else None

        @cache
        def topic(label: str) -> Labels:
            return (spellings.get(label.casefold()) or other or label.casefold(),)

        truth = [None if label in (None, "") else topic(str(label)) for label in labels]
        return {"tickets": compare_level("tickets", answers, truth, self.ids)}

    def _results(self, records: Iterable[Any]) -> Iterator[tuple[Any, Any, Any]]:
        """Each record, with the old model's result and the new one's."""
        left_out = 0
        for chunk in chunks(records):
            results = self.old.label(chunk), self.new.label(chunk)
            for record, old, new in zip(chunk, *results, strict=True):
                if errors := [own for own in (old, new) if isinstance(own, InputError)]:
                    if not (self.old.cannot_read(record) or self.new.cannot_read(record)):
                        raise errors[0]
                    left_out += 1
                    continue
                self.models = old.model, new.model
                self.ids.append(record.id)
                yield record, old, new
        if not self.ids:
            raise InputError("there are no records that both models can read")
        if left_out:
            note(f"Tickets with nothing that one of the models reads, left out: {left_out:,}")
        if self.models[0] and self.models[0] == self.models[1]:
            note(f"Both are the same bundle, {self.models[0]}.")


def _as_tuple(labels: Iterable[str] | None) -> Labels | None:
    return None if labels is None else tuple(labels)
