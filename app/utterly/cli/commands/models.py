"""`utterly models`: lists the models of a repository or of a server."""

import argparse
from pathlib import Path

import utterly
from utterly.cli.model_arguments import add_connection_arguments, connect, refuse_connection
from utterly.cli.shown_models import shown_model
from utterly.terminal import json_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="REPO_OR_URL", help="a folder, or a server's HOST:PORT")
    parser.add_argument("--json", action="store_true", help="a line for each, with every label")
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if Path(args.url).exists() or ":" not in args.url:
        refuse_connection(args)
        models = utterly.models(args.url)
    else:
        with connect(args) as client:
            models = client.models()
    for model in models:
        print(json_line(model.to_dict()) if args.json else shown_model(model))
    return 0
