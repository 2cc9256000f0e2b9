"""The example calls and tickets of `examples/`, which a wheel holds in this package."""

from pathlib import Path

from utterly_readers.calls.reader import read_calls
from utterly_readers.tickets.reader import read_tickets
from utterly_runtime.calls.records import Call
from utterly_runtime.tickets.records import Ticket


def example_calls() -> list[Call]:
    return list(read_calls(_file("calls.jsonl")))


def example_tickets() -> list[Ticket]:
    return list(read_tickets(_file("tickets.csv")))


def _file(name: str) -> Path:
    package = Path(__file__).parent
    in_wheel = package / "example_files" / name
    return in_wheel if in_wheel.exists() else package.parents[1] / "examples" / name
