"""What the page and the terminal both say of a comparison."""

from utterly.comparison.results import Comparison, Difference, LabelChanges, LevelComparison

_SAME = "has moved no more than chance explains"


def interval(f1: Difference) -> str:
    if f1.interval is None:
        return "too few records for an interval"
    return f"95% interval {f1.interval[0]:+z.1f} to {f1.interval[1]:+z.1f}"


def verdicts(comparison: Comparison) -> str:
    """Of a comparison that has passed: a pass must not be taken for more than it shows."""
    said = []
    for level, own in comparison.levels.items():
        if own.macro_f1 and (bounds := own.macro_f1.interval):
            moved = "has risen" if bounds[0] > 0 else "has fallen" if bounds[1] < 0 else _SAME
            said.append(f"Macro-F1 of {level} {moved}.")
    return " ".join(said) or "There are too few true labels to tell which model is better."


def label_headers(level: LevelComparison) -> tuple[str, ...]:
    return (
        "Old",
        "New",
        "Gained",
        "Lost",
        *(("Old F1", "New F1", "Change") if level.macro_f1 else ()),
    )


def label_cells(level: LevelComparison, label: LabelChanges) -> list[str]:
    cells = [f"{count:,}" for count in (label.old, label.new, label.gained, label.lost)]
    if label.old_f1 is None or label.new_f1 is None:
        return cells + ["", "", ""] * bool(level.macro_f1)
    return [
        *cells,
        f"{label.old_f1:.1f}",
        f"{label.new_f1:.1f}",
        f"{label.new_f1 - label.old_f1:+z.1f}",
    ]
