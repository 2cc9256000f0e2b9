"""Runs the Node client's example."""

import json
import subprocess
from pathlib import Path
from shutil import which

import pytest

FOLDER = Path(__file__).parents[2] / "clients" / "node"
SAID = [
    {"speaker": "customer", "text": "Hello, I lost my card at a café. Can you check my balance?"},
    {"speaker": "agent", "text": "Of course. What is your name, please?"},
    {"speaker": "customer", "text": "Ana Silva."},
]

needs_node = pytest.mark.skipif(
    not (which("node") and (FOLDER / "node_modules").is_dir()),
    reason="needs Node 20 or later, and `npm ci` in clients/node",
)


def run_example(url):
    """What it prints for the call whole, for each of its live updates, and for a ticket."""
    printed = subprocess.check_output(["node", "example.js", url], cwd=FOLDER, timeout=300)
    whole, *steps, ticket = map(json.loads, printed.splitlines())
    return whole, steps, ticket
