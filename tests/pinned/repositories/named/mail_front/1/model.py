"""Tickets: raw text and named features in, topics out."""

from utterly_runtime.serving.tickets import TicketsFront


class TritonPythonModel(TicketsFront):
    pass
