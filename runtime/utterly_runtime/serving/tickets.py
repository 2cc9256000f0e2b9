"""The `tickets` model."""

from collections.abc import Iterable, Iterator, Sequence

from utterly_runtime.serving.front import Front
from utterly_runtime.serving.layout import Version
from utterly_runtime.serving.metrics import Metrics
from utterly_runtime.serving.remote import remote_model
from utterly_runtime.tickets.kind import TicketKind
from utterly_runtime.tickets.model import PreparedTicket
from utterly_runtime.tickets.records import TicketResult
from utterly_runtime.wire import Outputs, Tensors
from utterly_runtime.wire.tickets import decode_ticket, encode_ticket_result


class TicketsFront(Front[PreparedTicket, PreparedTicket, TicketResult]):
    def open(self, version: Version, metrics: Metrics) -> None:
        self._model = remote_model(TicketKind(version.bundle), version.deployment, metrics)

    def read(self, tensors: Tensors) -> PreparedTicket:
        (ticket,) = self._model.prepare([decode_ticket(tensors)])
        return ticket

    def tokenize(self, items: Sequence[PreparedTicket]) -> Iterator[tuple[PreparedTicket, int]]:
        return ((ticket, len(ticket.words)) for ticket in items)

    def answer(self, items: Iterable[PreparedTicket]) -> Iterable[TicketResult]:
        return self._model.answer(list(items))

    def write(self, item: PreparedTicket, answer: TicketResult, wanted: Sequence[str]) -> Outputs:
        return encode_ticket_result(answer)
