"""`utterly data`: turns a public data set into files of labelled calls."""

import argparse
from pathlib import Path

from utterly.output import open_output
from utterly.terminal import json_line, note
from utterly_models.data import abcd
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sets = parser.add_subparsers(required=True, metavar="SET")
    own = sets.add_parser("abcd", help="the Action-Based Conversations Dataset")
    own.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="abcd_v1.1.json.gz (default: fetch it)",
    )
    own.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        required=True,
        help="the folder for train.jsonl, valid.jsonl and test.jsonl",
    )


def run(args: argparse.Namespace) -> int:
    if args.output.exists() and not args.output.is_dir():
        raise InputError(f"{args.output} is a file: name a folder for the output")
    if args.file is None:
        note(f"Downloading {abcd.URL}")
        splits = abcd.convert(abcd.download(), abcd.URL)
    else:
        splits = abcd.convert(args.file.read_bytes(), str(args.file))
    args.output.mkdir(parents=True, exist_ok=True)
    for name, calls in splits.items():
        path = args.output / f"{name}.jsonl"
        with open_output(path, [args.file] if args.file else []) as file:
            file.writelines(f"{_line(call)}\n" for call in calls)
        note(f"Wrote {len(calls):,} calls to {path}")
    note(f"Credit: {abcd.CREDIT}")
    return 0


def _line(call: Call) -> str:
    said = [{"speaker": u.speaker, "text": u.text, "labels": u.labels} for u in call.utterances]
    return json_line({"id": call.id, "utterances": said, "labels": call.labels})
