"""The page of `utterly eval`: scores for each label, confusions and the worst mistakes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from utterly.output import open_output
from utterly.reports.markup import Html, bar, own_text, page, table, tag
from utterly.reports.mistakes import Case, confusions, worst_mistakes
from utterly_models.calls.evaluation import LevelScore
from utterly_models.calls.labels import Level, labels_at
from utterly_models.tickets.evaluation import TicketScore
from utterly_models.tickets.topics import topic_names
from utterly_runtime.calls.records import Call, CallResult
from utterly_runtime.redaction.results import without_cards
from utterly_runtime.tickets.records import Ticket, TicketResult
from utterly_runtime.tickets.settings import TicketSettings

_UTTERANCES_QUOTED = 12


def write_evaluation(sections: Sequence[Html], path: Path, inputs: Sequence[Path] = ()) -> None:
    with open_output(path, inputs) as output:
        output.write(page("Evaluation report", "Scores are in points, from 0 to 100.", sections))


def call_section(
    level: Level, score: LevelScore, calls: Sequence[Call], results: Sequence[CallResult]
) -> Html:
    given = (_whole_calls if level == "calls" else _utterances)(without_cards(results))
    cases = [
        replace(case, truth=truth)
        for case, truth in zip(given, labels_at(level, calls), strict=True)
        if truth is not None
    ]
    figures = {"macro-F1": score.macro_f1, "micro-F1": score.micro_f1}
    rows = {
        name: (own.support, own.precision, own.recall, own.f1) for name, own in score.labels.items()
    }
    scores = _scores("Label", ("Precision", "Recall", "F1"), rows)
    return _section(level.capitalize(), results[0].model, level, figures, scores, cases)


def ticket_section(
    model: str,
    score: TicketScore,
    tickets: Sequence[Ticket],
    results: Sequence[TicketResult],
    settings: TicketSettings,
) -> Html:
    labels = topic_names(tickets, settings.topics, folds=settings.folds_topics)
    results = without_cards(results)
    cases = [
        Case(
            _name(result.id, number),
            result.text,
            [label],
            [result.topics[0].label],
            {topic.label: topic.score for topic in result.topics},
        )
        for number, (label, result) in enumerate(zip(labels, results, strict=True), 1)
    ]
    first = dict.fromkeys(score.topics, 0)
    for label, result in zip(labels, results, strict=True):
        first[label] += label == result.topics[0].label
    rows = {
        name: (own.support, 100 * first[name] / own.support, own.top3_recall)
        for name, own in score.topics.items()
    }
    figures = {
        "top-1": score.top1,
        "top-3": score.top3,
        "calibration error": score.calibration_error,
    }
    scores = _scores("Topic", ("Top-1 recall", "Top-3 recall"), rows)
    return _section(model, results[0].model, "tickets", figures, scores, cases)


def _section(
    title: str,
    model: str | None,
    noun: str,
    figures: Mapping[str, float],
    scores: Html,
    cases: Sequence[Case],
) -> Html:
    shown = {noun: f"{len(cases):,}"} | {name: f"{value:.1f}" for name, value in figures.items()}
    return tag(
        "section",
        tag("h2", own_text(title)),
        tag("p.faint", f"Model {model}"),
        tag("div.figures", (tag("div", tag("b", value), name) for name, value in shown.items())),
        tag("h3", "Scores"),
        tag("div.scores", scores),
        confusions(cases),
        worst_mistakes(cases),
    )


def _scores(noun: str, measures: Sequence[str], rows: Mapping[str, Sequence[float]]) -> Html:
    """A row has its support, then its measures. The last has a bar, and the weakest come first."""
    return table(
        (noun, *(tag("th.number", name) for name in ("Support", *measures)), ""),
        (
            tag(
                "tr",
                tag("td.name", own_text(name)),
                tag("td.number", f"{support:,}"),
                (tag("td.number", f"{value:.1f}") for value in values),
                tag("td", bar(values[-1] / 100), style="width:35%"),
            )
            for name, (support, *values) in sorted(rows.items(), key=lambda row: row[1][-1])
        ),
    )


def _name(id: str | int | None, number: int) -> str:
    return f"#{number}" if id is None else str(id)


def _whole_calls(results: Sequence[CallResult]) -> Iterator[Case]:
    for number, result in enumerate(results, 1):
        text = " / ".join(said.text for said in result.utterances[:_UTTERANCES_QUOTED])
        yield Case(_name(result.id, number), text, (), result.labels, result.scores)


def _utterances(results: Sequence[CallResult]) -> Iterator[Case]:
    for number, result in enumerate(results, 1):
        before = ""
        for position, said in enumerate(result.utterances, 1):
            name, text = (
                f"{_name(result.id, number)}, utterance {position}",
                f"{said.speaker}: {said.text}",
            )
            yield Case(name, text, (), said.labels, said.scores, before)
            before = text
