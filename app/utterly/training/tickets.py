"""Trains a ticket model."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from utterly.options import names_in
from utterly.reading import ReadOptions, Split, as_labelled_ticket, read_splits
from utterly.training.card import Trained
from utterly.training.options import TicketTraining
from utterly.training.ticket_export import export_ticket_model
from utterly_models.tickets.schema import Role
from utterly_models.tickets.topics import split
from utterly_models.tickets.training import Options, train_tickets
from utterly_models.training.run import Run
from utterly_readers.tickets.articles import read_articles
from utterly_runtime.text.columns import column_name


def train(
    data: Split, held_out: Split, options: TicketTraining, reading: ReadOptions, run: Run
) -> Trained:
    reader = reading.ticket_reader(labelled=True, needs_text=options.inputs != "features")
    tickets, valid = read_splits(reader, as_labelled_ticket, data, held_out)
    if not valid:
        tickets, valid = split(tickets, options.seed)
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
    model = train_tickets(tickets, valid, chosen, run)
    settings = replace(
        model.settings,
        text_columns=tuple(map(column_name, names_in(reading.text_column))),
        label_column=reading.label_column and column_name(reading.label_column),
    )
    trained, score = export_ticket_model(replace(model, settings=settings), len(tickets), valid)
    run.report(f"Validation accuracy: top-1 {score.top1:.1f}, top-3 {score.top3:.1f}")
    return trained
