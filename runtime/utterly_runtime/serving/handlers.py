"""What each front does with a request, once it has a version to answer with."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from utterly_runtime.calls.evidence import explain_call
from utterly_runtime.calls.joined import JoinedUtterances
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.records import Call, CallResult, Utterance
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.errors import InputError
from utterly_runtime.live.records import StartAgainError, StepReply
from utterly_runtime.live.state import LiveState
from utterly_runtime.live.step import LiveScorer
from utterly_runtime.tickets.evidence import explain_ticket
from utterly_runtime.tickets.model import PreparedTicket, TicketModel
from utterly_runtime.tickets.records import TicketResult
from utterly_runtime.wire import Options, Outputs, Tensors, decode_texts
from utterly_runtime.wire.calls import Wanted, encode_call_result, encode_step_reply
from utterly_runtime.wire.tickets import decode_ticket, encode_ticket_result
from utterly_runtime.wire.utterances import decode_utterances, separated

Item = TypeVar("Item")
Tokenized = TypeVar("Tokenized")
Answer = TypeVar("Answer")


class Handler(ABC, Generic[Item, Tokenized, Answer]):
    """Turns each request into an Item, and a batch of Items into answers."""

    inputs: ClassVar[frozenset[str]]

    def __init__(self, model: Any) -> None:
        self.model = model

    @cached_property
    def labels(self) -> int:
        """How many scores an utterance gets."""
        return len(self.model.heads.utterance.columns)

    def has_begun(self, tensors: Tensors) -> bool:
        """Whether the request goes on with a call that this version began."""
        return False

    def evidence(self, tensors: Tensors, answer: Answer) -> object:
        """It runs the network, so the batch's own runs must be over."""
        raise InputError("evidence is for whole calls and tickets")

    @abstractmethod
    def read(self, tensors: Tensors) -> Item:
        """After this, only its count of tokens may refuse the request."""

    @abstractmethod
    def tokenize(self, items: Sequence[Item]) -> Iterator[tuple[Tokenized, int]]:
        """Each with its count of tokens. It is drawn from while the network runs."""

    @abstractmethod
    def answer(self, items: Iterable[Tokenized]) -> Iterable[Answer]: ...

    @abstractmethod
    def write(self, item: Item, answer: Answer, wanted: Wanted, options: Options) -> Outputs: ...


class CallsHandler(Handler[JoinedUtterances, SpannedTokens, CallPredictions]):
    inputs = frozenset({"speaker", "text"})
    model: CallModel

    def read(self, tensors: Tensors) -> JoinedUtterances:
        return decode_utterances(tensors)

    def tokenize(self, items: Sequence[JoinedUtterances]) -> Iterator[tuple[SpannedTokens, int]]:
        return ((call, len(call.tokens)) for call in self.model.tokenizer.encode_joined(items))

    def answer(self, items: Iterable[SpannedTokens]) -> Iterable[CallPredictions]:
        return self.model.predict(items)

    def write(
        self, item: JoinedUtterances, answer: CallPredictions, wanted: Wanted, options: Options
    ) -> Outputs:
        return encode_call_result(item, answer, wanted, options.top)

    def evidence(self, tensors: Tensors, answer: CallPredictions) -> object:
        speakers, texts = (
            decode_texts(own, separated(tensors)[own]) for own in ("speaker", "text")
        )
        call = Call(tuple(map(Utterance, speakers, texts)))
        return explain_call(self.model, CallResult.of(call, answer)).evidence


_Update = tuple[LiveState, JoinedUtterances]
_TokenizedUpdate = tuple[LiveState, SpannedTokens]


class LiveHandler(Handler[_Update, _TokenizedUpdate, StepReply]):
    inputs = frozenset({"state", "speaker", "text"})
    model: CallModel

    @cached_property
    def _scorer(self) -> LiveScorer:
        # A state's fingerprint holds the precision, which only the loaded network knows.
        return LiveScorer(self.model)

    def has_begun(self, tensors: Tensors) -> bool:
        try:
            return self._state(tensors).utterances > 0
        except StartAgainError:
            return False

    def read(self, tensors: Tensors) -> _Update:
        utterances = decode_utterances(tensors)
        return self._state(tensors), utterances

    def _state(self, tensors: Tensors) -> LiveState:
        return self._scorer.read_state(b"".join(tensors["state"]))

    def tokenize(self, items: Sequence[_Update]) -> Iterator[tuple[_TokenizedUpdate, int]]:
        tokenized = self.model.tokenizer.encode_joined([utterances for _, utterances in items])
        for (state, _), new in zip(items, tokenized, strict=True):
            yield (state, new), len(new.tokens)

    def answer(self, items: Iterable[_TokenizedUpdate]) -> Iterable[StepReply]:
        return self._scorer.advance(items)

    def write(self, item: _Update, answer: StepReply, wanted: Wanted, options: Options) -> Outputs:
        return encode_step_reply(answer, wanted, options.top)


class TicketsHandler(Handler[PreparedTicket, PreparedTicket, TicketResult]):
    inputs = frozenset({"text", "features"})
    model: TicketModel
    labels = 0

    def read(self, tensors: Tensors) -> PreparedTicket:
        (ticket,) = self.model.prepare([decode_ticket(tensors)])
        return ticket

    def tokenize(self, items: Sequence[PreparedTicket]) -> Iterator[tuple[PreparedTicket, int]]:
        return ((ticket, len(ticket.words)) for ticket in items)

    def answer(self, items: Iterable[PreparedTicket]) -> Iterable[TicketResult]:
        return self.model.answer(list(items))

    def write(
        self, item: PreparedTicket, answer: TicketResult, wanted: Wanted, options: Options
    ) -> Outputs:
        return encode_ticket_result(answer)

    def evidence(self, tensors: Tensors, answer: TicketResult) -> object:
        return explain_ticket(self.model, decode_ticket(tensors), answer).evidence
