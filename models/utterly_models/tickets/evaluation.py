"""How often a ticket's label is among the topics that it was given. Figures are in points."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from utterly_models.tickets.topics import topic_names
from utterly_runtime.tickets.records import Ticket, TicketResult
from utterly_runtime.tickets.settings import TicketSettings

_CONFIDENCE_BINS = 10


@dataclass(frozen=True)
class TopicScore:
    top3_recall: float
    support: int


@dataclass(frozen=True)
class TicketScore:
    count: int
    top1: float
    top3: float
    calibration_error: float  # the mean gap between the first topic's score and how often it holds
    topics: dict[str, TopicScore] = field(repr=False)  # those of the labels, commonest first


def evaluate(
    tickets: Sequence[Ticket], results: Iterable[TicketResult], settings: TicketSettings
) -> TicketScore:
    """A label that the model lacks is a miss, unless it folds such labels into "other"."""
    labels = topic_names(tickets, settings.topics, folds=settings.folds_topics)
    answers = [result.topics for result in results]
    pairs = list(zip(labels, answers, strict=True))
    first = np.array([label == topics[0].label for label, topics in pairs])
    found = Counter(label for label, topics in pairs if any(t.label == label for t in topics))
    confidence = np.array([topics[0].score for topics in answers])
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    gaps = np.abs(np.bincount(bins, first - confidence))
    return TicketScore(
        len(labels),
        100 * float(first.mean()),
        100 * found.total() / len(labels),
        100 * float(gaps.sum()) / len(labels),
        {
            label: TopicScore(100 * found[label] / support, support)
            for label, support in Counter(labels).most_common()
        },
    )


def supports(scores: Iterable[TicketScore]) -> dict[str, int]:
    """The topics of several models, commonest first. Those that fold have more in "other"."""
    largest: Counter[str] = Counter()
    for score in scores:
        largest |= Counter({topic: own.support for topic, own in score.topics.items()})
    return dict(largest.most_common())
