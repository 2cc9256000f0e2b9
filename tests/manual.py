"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CLIENTS = ROOT / "docs" / "clients.md"  # the one page whose examples need a running server


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_python(example, page):
    exec(compile(example, page.name, "exec"), {"__name__": "__main__"})
