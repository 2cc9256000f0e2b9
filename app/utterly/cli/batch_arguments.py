"""What `analyze` and `route` share: their flags, and the exit status that `check` has too."""

import argparse
from pathlib import Path

from utterly.cli.input_arguments import FILES_HELP, add_input_arguments
from utterly.cli.model_arguments import add_model_arguments
from utterly.terminal import note
from utterly_runtime.bundle import Kind

_SOME_WERE_SKIPPED = 3  # 1 is a failure, and 2 a wrong command line


def add_batch_arguments(parser: argparse.ArgumentParser, kind: Kind) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=FILES_HELP)
    add_model_arguments(parser)
    add("--json", action="store_true", help="write JSON Lines, not a table")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a .jsonl, .csv, .xlsx or .parquet file, which the same command resumes, "
        "or an .html report",
    )
    add("--restart", action="store_true", help="drop an unfinished run's results for OUT")
    add(
        "--evidence",
        action="store_true",
        help="add to JSON the words that each label rests on, which takes many times as long",
    )
    add_redaction_arguments(parser)
    add_input_arguments(parser, kind, labelled=False)


def add_redaction_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--redact",
        action="store_true",
        help="mask card, account and phone numbers and e-mail addresses, written or spoken",
    )
    parser.add_argument(
        "--redact-names",
        metavar="MODEL",
        help="as --redact, and people's names too, by an NER model such as dslim/bert-base-NER",
    )


def exit_status(noun: str, good: int, skipped: int) -> int:
    if not good:
        return 1
    if skipped:
        note(f"Good {noun}: {good:,}. Skipped as bad: {skipped:,}.")
    return _SOME_WERE_SKIPPED if skipped else 0
