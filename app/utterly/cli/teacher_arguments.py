"""The flags of `TeacherOptions`, which `discover` and `suggest` share."""

import argparse
from dataclasses import fields
from pathlib import Path

from utterly.cli.arguments import at_least
from utterly.discovery.teacher import TeacherOptions


def add_teacher_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("teacher").add_argument
    add("--teacher", metavar="NAME|DIR", help="a text encoder (default: the one that train takes)")
    add("--teacher-cache", type=Path, metavar="DIR", help="keep its outputs here for later runs")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    add("--seed", type=at_least(0), default=0, metavar="N", help="default: 0")


def teacher_from(args: argparse.Namespace) -> TeacherOptions:
    return TeacherOptions(**{own.name: getattr(args, own.name) for own in fields(TeacherOptions)})
