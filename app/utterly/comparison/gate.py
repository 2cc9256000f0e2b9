"""Whether the new model may replace the old one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from utterly.comparison.bootstrap import FEWEST_RECORDS
from utterly.comparison.results import Level, LevelComparison
from utterly.options import flag
from utterly_runtime.errors import InputError


@dataclass(frozen=True)
class Gate:
    """By default the new model fails where it is surely worse. With `max_loss` it must instead be
    surely no more than so many points worse, which too little data cannot show."""

    max_loss: float | None
    min_agreement: float | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, int | float) and 0 <= value <= 100):
                raise InputError(f"{flag(name)} must be a number from 0 to 100")

    def failures(self, levels: Mapping[Level, LevelComparison]) -> Iterator[str]:
        if self.max_loss is not None and not any(own.macro_f1 for own in levels.values()):
            raise InputError("--max-loss needs true labels, and the data has none")
        for level, own in levels.items():
            if self.min_agreement is not None and own.agreement < self.min_agreement:
                yield (
                    f"the models agree on {own.agreement:.2f}% of {level}, "
                    f"which is under {self.min_agreement:g}%"
                )
            if (f1 := own.macro_f1) is None:
                continue
            if self.max_loss is None:
                if f1.interval and f1.interval[1] < 0:
                    yield f"macro-F1 of {level} is {-f1.difference:.1f} points lower, beyond chance"
            elif f1.interval is None:
                yield f"fewer than {FEWEST_RECORDS} records have true labels for {level}"
            elif (worst := -f1.interval[0]) > self.max_loss:
                yield (
                    f"macro-F1 of {level} may be up to {worst:.2f} points lower, "
                    f"which is over {self.max_loss:g}"
                )
