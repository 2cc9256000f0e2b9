"""Results as rows of plain cells, for a spreadsheet. `model` is the last of our own columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from utterly_runtime.calls.records import CallResult
from utterly_runtime.tickets.model import TOP_TOPICS
from utterly_runtime.tickets.records import TicketResult

Row = dict[str, Any]

_DECIMALS = 6


def _call_rows(result: CallResult) -> Iterator[Row]:
    heard = dict.fromkeys(label for said in result.utterances for label in said.labels)
    yield {
        "id": result.id,
        "labels": _joined(result.labels),
        "utterance_labels": _joined(heard),
        "utterances": len(result.utterances),
        "tokens": result.tokens,
        **_scores(result.scores),
        "unfamiliar": result.unfamiliar,
        "model": result.model,
    }


def _utterance_rows(result: CallResult) -> Iterator[Row]:
    for number, said in enumerate(result.utterances, 1):
        yield {
            "call_id": result.id,
            "call_labels": _joined(result.labels),
            "turn": number,
            "utterance_id": said.id,
            "start_ms": said.start_ms,
            "end_ms": said.end_ms,
            "speaker": said.speaker,
            "text": said.text,
            "labels": _joined(said.labels),
            **_scores(said.scores),
            "call_unfamiliar": result.unfamiliar,
            "model": result.model,
        }


def _ticket_rows(result: TicketResult) -> Iterator[Row]:
    row: Row = {"id": result.id, "text": result.text}
    for rank, topic in enumerate(result.topics[:TOP_TOPICS], 1):
        row |= {f"topic_{rank}": topic.label, f"score_{rank}": round(topic.score, _DECIMALS)}
    articles = (article.url for topic in result.topics for article in topic.articles)
    row |= {"keywords": _joined(result.keywords), "articles": " ".join(articles)}
    yield row | {"unfamiliar": result.unfamiliar, "model": result.model}


ROWS: dict[str, Callable[[Any], Iterator[Row]]] = {
    "calls": _call_rows,
    "utterances": _utterance_rows,
    "tickets": _ticket_rows,
}


def _joined(names: Iterable[str]) -> str:
    return "; ".join(names)


def _scores(scores: Mapping[str, float]) -> Row:
    return {f"score_{label}": round(score, _DECIMALS) for label, score in scores.items()}
