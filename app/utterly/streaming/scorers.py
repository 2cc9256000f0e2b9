"""Scores many calls' new segments together: in shared batches, or in requests side by side."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from utterly_readers.calls.live_events import Segment
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError
from utterly_runtime.live.call import LiveCall
from utterly_runtime.live.records import LabelChange
from utterly_runtime.live.session import Session
from utterly_runtime.live.step import LiveScorer

if TYPE_CHECKING:
    from utterly_client import Client

_IN_FLIGHT = 32


@dataclass
class Scored:
    changes: list[LabelChange] = field(default_factory=list)
    model: str | None = None
    refusals: list[InputError] = field(default_factory=list)


class Scorer(Protocol):
    def open(self) -> Session | LiveCall: ...

    def score(self, news: Sequence[tuple[Any, list[Segment]]]) -> list[Scored]:
        """For each call that `open` gave, with its new segments."""

    def close(self) -> None: ...


class InProcess:
    def __init__(self, model: CallModel) -> None:
        self._model, self._scorer = model, LiveScorer(model)

    def open(self) -> Session:
        return Session()

    def score(self, news: Sequence[tuple[Session, list[Segment]]]) -> list[Scored]:
        sessions = [session for session, _ in news]
        for session, segments in news:
            for said, final in segments:
                assert said.id is not None
                put = session.transcript.put
                put(said.id, said.speaker, said.text, said.start_ms, said.end_ms, final)
            session.begin()
        behind = sessions
        while asked := [(own, request) for own in behind if (request := own.next_request())]:
            tokens = self._model.tokenizer.encode(request.utterances for _, request in asked)
            states = (self._scorer.read_state(request.state) for _, request in asked)
            replies = self._scorer.advance(zip(states, tokens, strict=True))
            for (session, request), reply in zip(asked, replies, strict=True):
                session.accept(request, reply)
            behind = [session for session, _ in asked]
        return [Scored(session.changes(), self._model.bundle.id) for session in sessions]

    def close(self) -> None:
        pass


class Served:
    """The server batches the requests that are in flight together."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._threads = ThreadPoolExecutor(_IN_FLIGHT)

    def open(self) -> LiveCall:
        return self._client.live()

    def score(self, news: Sequence[tuple[LiveCall, list[Segment]]]) -> list[Scored]:
        return list(self._threads.map(lambda pair: _updated(*pair), news))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _updated(live: LiveCall, segments: list[Segment]) -> Scored:
    scored = Scored()
    for said, final in segments:
        assert said.id is not None
        try:
            scored.changes += live.update(
                id=said.id,
                speaker=said.speaker,
                text=said.text,
                start_ms=said.start_ms,
                end_ms=said.end_ms,
                final=final,
            )
        except InputError as error:
            scored.refusals.append(error)
    scored.model = live.model
    return scored
