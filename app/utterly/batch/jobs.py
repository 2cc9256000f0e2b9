"""Labels files of calls or of tickets, of any size, into a file of results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from utterly.batch.destination import Output
from utterly.batch.labelling import Job, label_files
from utterly.batch.tally import Tally
from utterly.loading import AnyPath
from utterly.output import bundle_files
from utterly.reading import Files, ReadOptions, Split, checked, path_if_given, paths_in
from utterly.redaction import Redaction
from utterly.reports.calls import calls_page
from utterly.reports.shown_results import show_call, show_ticket
from utterly.reports.tickets import tickets_page
from utterly_readers.tickets.articles import read_articles
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import Article, Ticket, TicketResult

if TYPE_CHECKING:
    from utterly_client import Client


def analyze_files(
    model: "CallModel | Client",
    files: Files,
    output: AnyPath | None = None,
    *,
    json: bool = False,
    rows: Literal["calls", "utterances"] | None = None,
    evidence: bool = False,
    redact: bool = False,
    redact_names: AnyPath | None = None,
    restart: bool = False,
    reading: ReadOptions | None = None,
) -> Tally:
    """Writes each call's result to `output`, in the form that its suffix names, or prints it.

    A bad call is reported and skipped. The same call of this function resumes an unfinished file.
    """
    if not hasattr(model, "analyze"):
        raise InputError("analyze_files takes a model for calls, or a client")
    paths = paths_in(files)
    reading = checked(reading, "calls", Split(paths))
    destination = Output(path_if_given(output), json, rows, restart, evidence)
    local = model if isinstance(model, CallModel) else None
    labeller = model if isinstance(model, CallModel) else model.pinned("calls")
    job = Job(
        kind="calls",
        paths=paths,
        tables=reading.tables,
        model_files=bundle_files(local.bundle) if local else (),
        reader=reading.call_reader(local.settings.roles.tokens if local else ()),
        label=labeller.explain if destination.has_evidence else labeller.analyze,
        redaction=Redaction.of(redact, redact_names),
        show=show_call,
        report=calls_page,
        settings=_name_of(local),
    )
    return label_files(job, destination)


def route_files(
    model: "TicketModel | Client",
    files: Files,
    output: AnyPath | None = None,
    *,
    json: bool = False,
    articles: AnyPath | None = None,
    evidence: bool = False,
    redact: bool = False,
    redact_names: AnyPath | None = None,
    restart: bool = False,
    reading: ReadOptions | None = None,
) -> Tally:
    """As `analyze_files`, for tickets. `articles` is a table to use in place of the bundle's."""
    if not hasattr(model, "route"):
        raise InputError("route_files takes a model for tickets, or a client")
    paths = paths_in(files)
    reading = checked(reading, "tickets", Split(paths))
    destination = Output(path_if_given(output), json, None, restart, evidence)
    local = model if isinstance(model, TicketModel) else None
    settings = local.settings if local else None
    model_files, by_topic = bundle_files(local.bundle) if local else [], None
    if articles:
        model_files.append(Path(articles))
        found = read_articles(Path(articles), settings.topics if settings else None)
        by_topic = {topic.casefold(): own for topic, own in found.items()}
    labeller = model if isinstance(model, TicketModel) else model.pinned("tickets")

    def route(tickets: list[Ticket]) -> Sequence[TicketResult]:
        results = (labeller.explain if destination.has_evidence else labeller.route)(tickets)
        return results if by_topic is None else [_with_articles(by_topic, own) for own in results]

    job = Job(
        kind="tickets",
        paths=paths,
        tables=reading.tables,
        model_files=model_files,
        reader=reading.ticket_reader(settings, labelled=False),
        label=route,
        redaction=Redaction.of(redact, redact_names),
        show=show_ticket,
        report=tickets_page,
        settings=f"{_name_of(local)} {by_topic!r}",
    )
    return label_files(job, destination)


def _with_articles(
    articles: Mapping[str, tuple[Article, ...]], result: TicketResult
) -> TicketResult:
    topics = (replace(t, articles=articles.get(t.label.casefold(), ())) for t in result.topics)
    return replace(result, topics=tuple(topics))


def _name_of(model: CallModel | TicketModel | None) -> str:
    return f"{model.bundle.fingerprint} {model.engine.precision}" if model else "a server"
