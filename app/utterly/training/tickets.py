"""Trains a ticket model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from utterly.options import names_in, refuse
from utterly.reading import ReadOptions, as_labelled_ticket, read_splits
from utterly.training.card import Trained, figure_name, scored_on
from utterly.training.options import Sources, TicketTraining
from utterly.training.teachers import (
    advise_on_few_labels,
    card_lines,
    numbered,
    plan_teaching,
    report_unmatched,
)
from utterly.training.ticket_export import export_ticket_model
from utterly_models.calls.labels import Task
from utterly_models.teachers.supervision import Supervision
from utterly_models.teachers.teaching import teach
from utterly_models.tickets.schema import Role
from utterly_models.tickets.topics import check_topics, choose_topics, folds_into_other, topic_names
from utterly_models.tickets.training import Options, train_tickets
from utterly_models.training.run import Run
from utterly_models.training.validation import Splits, split
from utterly_readers.tickets.articles import read_articles
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.text.cleaning import clean
from utterly_runtime.text.columns import column_name
from utterly_runtime.tickets.features import named_features
from utterly_runtime.tickets.records import Ticket, as_ticket


def train(sources: Sources, options: TicketTraining, reading: ReadOptions, run: Run) -> Trained:
    splits, topics, supervise = prepare(sources, options, reading, run)
    chosen = Options(
        options.inputs,
        [(name, role) for role in get_args(Role) for name in names_in(getattr(options, role))],
        options.topics,
        Path(options.vectors) if options.vectors else None,
        options.hash_words,
        partial(read_articles, Path(options.articles)) if options.articles else None,
        options.epochs,
        options.max_steps,
    )
    model = train_tickets(splits.train, splits.valid, topics, chosen, run, supervise)
    settings = replace(
        model.settings,
        text_columns=tuple(map(column_name, names_in(reading.text_column))),
        label_column=reading.label_column and column_name(reading.label_column),
    )
    valid, lines, model_labelled = splits.valid, [], False
    if supervision := model.supervision:
        lines = card_lines(supervision, sum(ticket.label is None for ticket in splits.train))
        if model_labelled := bool(supervision.model_labelled):
            best = supervision.valid["calls"].argmax(axis=1)
            valid = [replace(own, label=topics[at]) for own, at in zip(valid, best, strict=True)]
    used_for = "chose the weights and calibrated the scores"
    worth = scored_on(splits.is_held_out, ["tickets"] * model_labelled, used_for)
    trained, score = export_ticket_model(
        replace(model, settings=settings), replace(splits, valid=valid), lines, worth
    )
    figure = figure_name("accuracy", splits.is_held_out, model_labelled)
    run.report(f"{figure}: top-1 {score.top1:.1f}, top-3 {score.top3:.1f}")
    return trained


def prepare(
    sources: Sources, options: TicketTraining, reading: ReadOptions, run: Run
) -> tuple[Splits[Ticket], tuple[str, ...], Callable[[], Supervision] | None]:
    """The tickets, their topics, and the function that has any teacher label them."""
    labelled, unlabelled, valid = _read(sources, options, reading)
    topics = choose_topics(labelled, options.topics)
    if not sources.needs_teacher(options):
        check_topics(topics)
        advise_on_few_labels((str(ticket.label) for ticket in labelled), run)
        return split(labelled, [], valid, _labels_of, options.seed), topics, None
    folds = folds_into_other(topics, options.topics)
    examples, others = (as_calls(own, topics, folds=folds) for own in (labelled, unlabelled))
    teaching, tasks = plan_teaching(options, reading.encoding, examples, others, ["calls"], topics)
    check_topics(topics := tasks["calls"].names)
    calls = [call for own in numbered(examples, others) for call in own]
    labelled, unlabelled = numbered(labelled, unlabelled)
    splits = split(labelled, unlabelled, valid, _labels_of, options.seed)

    def supervise() -> Supervision:
        train = [calls[int(str(ticket.id))] for ticket in splits.train]
        held = as_calls(splits.valid, topics, folds=folds)
        usable = [call for call in held if call.labels is None or call.labels[0] in topics]
        supervision = teach(teaching, {"calls": Task(topics, True)}, train, usable, run)
        report_unmatched(supervision, run)
        return supervision

    return splits, topics, supervise


def _read(sources: Sources, options: TicketTraining, reading: ReadOptions) -> list[list[Ticket]]:
    needs_text = options.inputs != "features"
    if not needs_text:
        refuse(
            "has no use with --inputs features: leave one out",
            unlabelled=sources.unlabelled or None,
        )
    labelled: list[Ticket] = []
    valid: list[Ticket] = []
    if sources.labelled or sources.valid:
        reader = reading.ticket_reader(labelled=True, needs_text=needs_text)
        labelled, valid = read_splits(reader, as_labelled_ticket, sources.labelled, sources.valid)
    reader_of = partial(ReadOptions.ticket_reader, labelled=False)
    # Any other column says nothing that the teacher's labels do not, and may be a label itself.
    features = {name for ticket in labelled for name in named_features(ticket)}
    features |= {
        column_name(n) for role in get_args(Role) for n in names_in(getattr(options, role))
    }

    def bare(ticket: Ticket) -> Ticket:
        kept = {name: value for name, value in named_features(ticket).items() if name in features}
        return replace(ticket, features=kept, label=None)

    return [
        labelled,
        list(map(bare, sources.read_unlabelled(reading, reader_of, as_ticket))),
        valid,
    ]


def as_calls(tickets: Sequence[Ticket], topics: Sequence[str], *, folds: bool) -> list[Call]:
    """As a teacher reads them."""
    names = topic_names(tickets, topics, folds=folds)
    return [
        Call((Utterance("", clean(own.text)),), own.id, None if own.label is None else (name,))
        for own, name in zip(tickets, names, strict=True)
    ]


def _labels_of(ticket: Ticket) -> list[tuple[str, str]]:
    return [("tickets", str(ticket.label).casefold())]
