"""Time stamps as people read them."""

from collections.abc import Sequence

from utterly_runtime.calls.records import UtteranceResult

_A_WEEK_MS = 7 * 24 * 3_600_000
_MS_A_WORD = 400


def origin(utterances: Sequence[UtteranceResult]) -> float:
    """What times are shown from: the recording's start, or with dates the first utterance."""
    first = min((said.start_ms for said in utterances if said.start_ms is not None), default=0)
    return first if not 0 <= first < _A_WEEK_MS else 0


def clock(milliseconds: float) -> str:
    minutes, seconds = divmod(int(milliseconds // 1000), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def start_times(utterances: Sequence[UtteranceResult]) -> list[str]:
    zero = origin(utterances)
    return ["" if said.start_ms is None else clock(said.start_ms - zero) for said in utterances]


def speaking_ms(text: str) -> int:
    """How long it takes to say, for an utterance with no times."""
    return _MS_A_WORD * len(text.split())
