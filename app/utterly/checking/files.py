"""What is understood of some files, before anyone trains on them."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, get_args

from utterly.batch.progress import progress_bar
from utterly.batch.tally import Tally
from utterly.checking.calls import CallSummary
from utterly.checking.summary import Summary
from utterly.checking.tickets import TicketSummary
from utterly.options import check_choice
from utterly.reading import FORMATS, Files, ReadOptions, paths_in
from utterly.terminal import note
from utterly_readers.files import STDIN, place
from utterly_readers.folders import check_paths, walk
from utterly_readers.reader import Notes, Reader
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError

_MOST_COMPARED = 50  # paths; more are a shell's glob, not splits

_Summarised = tuple[Path, Kind, Summary]


def check(
    files: Files, reading: ReadOptions | None = None, *, kind: Kind | None = None
) -> dict[str, Any]:
    """A summary of each path, the records that two paths share, and the number of bad records.

    Each path is one split. Without `kind`, a file is recognised as calls or as tickets. `mapping`
    is one to start from, for the first file of JSON that nothing recognises, or else None.
    """
    paths, reading = paths_in(files), reading or ReadOptions()
    check_paths(paths)
    if kind:
        check_choice("kind", kind, get_args(Kind))
        reading.check_kind(kind)
    reading.check_files(paths, kind)
    tally = Tally("records")
    drafts: list[str] = []
    summaries = _summarise(paths, reading, kind, tally, drafts)
    inputs = [
        {"path": place(path), "kind": found, **summary.to_dict()}
        for path, found, summary in summaries
    ]
    for *_, summary in summaries:
        for fault in summary.faults:
            tally.skip(fault)
    return {
        "inputs": inputs,
        "duplicates": _duplicates(summaries),
        "bad": tally.skipped,
        "mapping": next(iter(drafts), None),
    }


def _summarise(
    paths: Sequence[Path], reading: ReadOptions, given: Kind | None, tally: Tally, drafts: list[str]
) -> list[_Summarised]:
    @cache
    def reader_of(kind: Kind) -> Reader[Any]:
        if kind == "calls":
            return reading.call_reader()
        return reading.ticket_reader(labelled=True, needs_label=False)

    summaries, notes = [], Notes(note)
    for path in paths:
        own: dict[Kind, Summary] = {"calls": CallSummary(), "tickets": TicketSummary()}
        with progress_bar(tally):
            for file in tally.good(walk([path], notes.pass_over)):
                reader = reader_of(kind := given or kind_in(reading, file.path))
                reader.formats = own[kind].formats
                good, bad = tally.labelled, tally.skipped
                for found in tally.good(reader.read_file(file)):
                    own[kind].add(found)
                    tally.labelled += 1
                if tally.labelled == good and tally.skipped > bad and not drafts:
                    seen = reading.survey(file.path, kind)
                    drafts += [seen.draft.toml(kind)] if seen and seen.draft else []
        summaries += [(path, kind, summary) for kind, summary in own.items() if summary.count]
    kinds = sorted({kind for _, kind, _ in summaries})
    if len(kinds) == 1:
        reading.check_kind(kinds[0])
    for kind in kinds:
        reader_of(kind).finish()
    return summaries


def _duplicates(summaries: list[_Summarised]) -> list[dict[str, Any]]:
    if len(summaries) > _MOST_COMPARED:
        note(f"To find duplicates, give up to {_MOST_COMPARED} paths: a folder for each split")
        return []
    return [
        {"between": (place(path), place(other_path)), **summary.shared_with(other)}
        for (path, kind, summary), (other_path, other_kind, other) in combinations(summaries, 2)
        if kind == other_kind
    ]


def kind_in(reading: ReadOptions, path: Path) -> Kind:
    kinds = [kind for kind, formats in FORMATS.items() if reading.format in formats]
    if len(kinds) == 1:
        return kinds[0]
    if reading.features or reading.speaker_column or reading.roles or reading.call_label_column:
        return "tickets" if reading.features else "calls"
    if reading.one_call or reading.time_unit:
        return "calls"
    if path == STDIN or not path.is_file():
        raise InputError(f"{place(path)} can be read only once: say what it holds with --kind")
    return found.kind if (found := reading.survey(path, None)) else "calls"
