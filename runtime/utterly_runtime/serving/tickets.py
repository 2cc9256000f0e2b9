"""The front for tickets."""

from utterly_runtime.serving.front import Front
from utterly_runtime.serving.handlers import TicketsHandler


class TicketsFront(Front):
    handler = TicketsHandler
