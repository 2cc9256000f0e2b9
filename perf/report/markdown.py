"""Tables, and figures with as many digits as a benchmark can vouch for."""

from collections.abc import Iterable, Mapping, Sequence

NONE = "\N{EN DASH}"
TIMES = "\N{MULTIPLICATION SIGN}"
MACS_A_TOKEN = "Million multiply-accumulates a token"

_FEWEST_FOR_P99 = 20


def table(head: Sequence[str], rows: Iterable[Sequence[object]], *, words: int = 1) -> str:
    """The first `words` columns are text, and the rest are figures."""
    rule = ["---" if column < words else "--:" for column in range(len(head))]
    lines = ([str(cell).replace("|", "\\|") for cell in row] for row in (head, rule, *rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def figure(value: float) -> str:
    """Three digits, or a whole number."""
    return f"{value:,.0f}" if value >= 99.95 or value == 0 else f"{value:#.3g}"


def ratio(value: float) -> str:
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 2 else 2}f}{TIMES}"


def error(value: float | None) -> str:
    return NONE if value is None else f"{value:.0e}".replace("e-0", "e-") if value else "0"


def latencies(row: Mapping[str, float]) -> tuple[str, str]:
    """p50, and p99 where there are enough samples to give it a meaning."""
    p99 = figure(row["p99_ms"]) if row["samples"] >= _FEWEST_FOR_P99 else NONE
    return figure(row["p50_ms"]), p99
