"""What `utterly eval` prints."""

from collections.abc import Iterator, Mapping

from rich.console import Group

from utterly.evaluation.baseline import BASELINE
from utterly.evaluation.calls import CallEvaluation
from utterly.terminal import plain, table
from utterly_models.calls.evaluation import LevelScore
from utterly_models.calls.labels import Level
from utterly_models.tickets.evaluation import TicketScore, supports


def show_call_scores(evaluation: CallEvaluation) -> Iterator[Group]:
    baseline = evaluation.baseline.levels if evaluation.baseline else {}
    for level, score in evaluation.levels.items():
        yield _show_level(level, score, baseline.get(level))


def _show_level(level: Level, score: LevelScore, baseline: LevelScore | None) -> Group:
    title = f"{score.count:,} {level}: {_overall(score)}"
    columns = ["Precision", "Recall", "F1", "Support"]
    if baseline:
        title += f" ({BASELINE}: {_overall(baseline)})"
        columns.append(f"{BASELINE} F1")
    labels = table("Label", numbers=tuple(columns))
    for name, own in score.labels.items():
        cells = [f"{value:.1f}" for value in (own.precision, own.recall, own.f1)]
        cells.append(f"{own.support:,}")
        if baseline and name in baseline.labels:
            cells.append(f"{baseline.labels[name].f1:.1f}")
        labels.add_row(plain(name), *cells)
    return Group(plain(title, "bold"), labels, "")


def _overall(score: LevelScore) -> str:
    return f"macro-F1 {score.macro_f1:.1f}, micro-F1 {score.micro_f1:.1f}"


def show_ticket_scores(scores: Mapping[str, TicketScore]) -> Group:
    overall = table("Model", numbers=("Tickets", "Top-1", "Top-3", "Calibration error"))
    for name, score in scores.items():
        points = (f"{value:.1f}" for value in (score.top1, score.top3, score.calibration_error))
        overall.add_row(plain(name), f"{score.count:,}", *points)
    recall = table("Topic", numbers=("Support", *scores))
    for topic, support in supports(scores.values()).items():
        own = (score.topics.get(topic) for score in scores.values())
        cells = (f"{each.top3_recall:.1f}" if each else "" for each in own)
        recall.add_row(plain(topic), f"{support:,}", *cells)
    return Group(overall, "", plain("Top-3 recall", "bold"), recall)
