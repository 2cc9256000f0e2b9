"""What `discover` and `suggest` share: records of either kind, and files for people to edit."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

from utterly.batch.chunks import results_of
from utterly.checking.files import kind_in
from utterly.options import check_choice
from utterly.output import bundle_files, check_output
from utterly.reading import Data, ReadOptions, Split, as_labelled_call, checked, read_splits
from utterly_readers.calls.columns import is_a_turn
from utterly_readers.calls.formats import native
from utterly_readers.folders import File, check_paths, walk
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Call, CallResult
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import Ticket, TicketResult, as_ticket

Model = CallModel | TicketModel
Record = Call | Ticket


@dataclass(frozen=True)
class Inputs:
    kind: Kind
    data: Split
    reading: ReadOptions
    model: Model | None

    @classmethod
    def of(
        cls, data: Data, model: Model | None, kind: Kind | None, reading: ReadOptions | None
    ) -> Self:
        split = Split.of(data)
        if kind is not None:
            check_choice("kind", kind, get_args(Kind))
        if not isinstance(model, Model | None):
            raise InputError("`model` is a model: open the bundle with utterly.load")
        if model and kind not in (None, model.bundle.kind):
            raise InputError(f"{model.bundle.path} is a model for {model.bundle.kind}, not {kind}")
        kind = model.bundle.kind if model else kind or _kind_of(split, reading or ReadOptions())
        return cls(kind, split, checked(reading, kind, split), model)

    def check_output(self, path: Path, suffixes: Collection[str], *, overwrite: bool) -> None:
        if path.suffix.lower() not in suffixes:
            raise InputError(f"cannot write {path}: end its name in {' or '.join(suffixes)}")
        bundled = bundle_files(self.model.bundle) if self.model else []
        check_output(path, [*self.data.paths, *self.reading.tables, *bundled])
        if path.exists() and not overwrite:
            raise InputError(
                f"{path} exists, and may hold a person's work: name another file, or give "
                "--overwrite"
            )

    def read(self, *, labelled: bool) -> Sequence[Record]:
        model, reading = self.model, self.reading
        if self.kind == "calls":
            roles = model.settings.roles.tokens if isinstance(model, CallModel) else ()
            return read_splits(reading.call_reader(roles), as_labelled_call, self.data)[0]
        settings = model.settings if isinstance(model, TicketModel) else None
        reader = reading.ticket_reader(settings, labelled=labelled, needs_label=False)
        return read_splits(reader, as_ticket, self.data)[0]


def _kind_of(data: Split, reading: ReadOptions) -> Kind:
    """The first record or file decides."""
    if data.records:
        return "calls" if isinstance(data.records[0], Call) else "tickets"
    if data.rows:
        row = dict(data.rows[0])
        return "calls" if native.recognises(row) or is_a_turn(row) else "tickets"
    check_paths(data.paths)
    files = (file.path for file in walk(data.paths) if isinstance(file, File))
    return next((kind_in(reading, path) for path in files), "calls")


def results_for(model: Model, records: Sequence[Any]) -> Iterator[CallResult | TicketResult]:
    if isinstance(model, CallModel):
        return results_of(model.analyze, records)
    return results_of(model.route, records)
