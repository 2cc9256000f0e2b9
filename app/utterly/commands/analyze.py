"""`utterly analyze`: labels calls and their utterances."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any

from utterly import scoring
from utterly.inference import chosen_bundle
from utterly.input_arguments import call_reader
from utterly.reports.calls import calls_page
from utterly.shown_results import show_call
from utterly_runtime.calls.evidence import Explained, explain
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Call, CallResult
from utterly_runtime.calls.settings import CallSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scoring.add_arguments(parser, "calls")
    parser.add_argument(
        "--rows", choices=("calls", "utterances"), help="what a CSV has a row for (default: calls)"
    )


def run(args: argparse.Namespace) -> int:
    bundle = chosen_bundle(args, "calls")
    roles = bundle.settings("calls", CallSettings).roles.tokens if bundle else ()
    report = partial(calls_page, has_words=bundle is not None)
    job = scoring.Job("calls", call_reader(args, roles), _analyze, show_call, _explain, report)
    return scoring.run(args, job)


def _analyze(model: Any, calls: list[Call]) -> Sequence[CallResult]:
    results: Sequence[CallResult] = model.analyze(calls)
    return results


def _explain(model: Any, calls: list[Call]) -> list[Explained]:
    if isinstance(model, CallModel):
        return [explain(model, call) for call in calls]
    return [Explained(own, {}, [{}] * len(own.utterances)) for own in model.analyze(calls)]
