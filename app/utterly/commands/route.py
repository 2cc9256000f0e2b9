"""`utterly route`: gives each ticket its likeliest topics."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from utterly import scoring
from utterly.inference import chosen_bundle
from utterly.input_arguments import ticket_reader
from utterly.reports.tickets import tickets_page
from utterly.shown_results import show_ticket
from utterly_readers.tickets.articles import read_articles
from utterly_runtime.tickets.records import Article, Ticket, TicketResult
from utterly_runtime.tickets.settings import TicketSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scoring.add_arguments(parser, "tickets")
    parser.add_argument(
        "--articles",
        type=Path,
        metavar="CSV",
        help="a table of topic, title and url, in place of the bundle's own",
    )


def run(args: argparse.Namespace) -> int:
    bundle = chosen_bundle(args, "tickets")
    settings = bundle.settings("tickets", TicketSettings) if bundle else None
    articles = None
    if args.articles:
        found = read_articles(args.articles, settings.topics if settings else None)
        articles = {topic.casefold(): own for topic, own in found.items()}
    reader, route = ticket_reader(args, settings), partial(_route, articles)
    job = scoring.Job("tickets", reader, route, show_ticket, route, tickets_page, repr(articles))
    return scoring.run(args, job)


def _route(
    articles: Mapping[str, tuple[Article, ...]] | None, model: Any, tickets: list[Ticket]
) -> list[TicketResult]:
    results: list[TicketResult] = model.route(tickets)
    return results if articles is None else [_with_articles(articles, own) for own in results]


def _with_articles(
    articles: Mapping[str, tuple[Article, ...]], result: TicketResult
) -> TicketResult:
    topics = (replace(t, articles=articles.get(t.label.casefold(), ())) for t in result.topics)
    return replace(result, topics=tuple(topics))
