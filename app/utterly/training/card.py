"""What training hands over to be written as a bundle, and the model card made from it."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from utterly.options import flag
from utterly.reading import ReadOptions, Split
from utterly.training.options import Sources, Training

# These have no bearing on the model.
_NOT_ON_THE_CARD = ("credit", "checkpoint_every", "teacher_cache", "overwrite")
_PATHS = (
    "describe",
    "teacher",
    "pretrained",
    "vectors",
    "articles",
    "features",
    "labels",
    "mapping",
)


@dataclass(frozen=True)
class Trained:
    settings: object
    files: Mapping[str, bytes]
    summary: str  # Markdown: the model, and the data that it saw
    scores: str  # Markdown: on validation data


def model_card(kind: str, trained: Trained, command: str, credit: str | None) -> bytes:
    sections = [
        f"# An Utterly model for {kind}",
        trained.summary,
        *(["## Data", credit] if credit else []),
        "## Training",
        f"```sh\n{command}\n```",
        "## Scores",
        trained.scores,
    ]
    return ("\n\n".join(section.strip() for section in sections) + "\n").encode(errors="replace")


def scored_on(is_held_out: bool, model_labelled: Collection[str], used_for: str) -> str:
    """The sentences that say what a card's scores are worth."""
    if not is_held_out:
        return (
            "No record could be spared for validation, so these scores are on the training data. "
            "They say nothing of new records:"
        )
    if model_labelled:
        return (
            f"The validation labels of {' and '.join(sorted(model_labelled))} are model-made, so "
            "**those scores are agreement with the teacher, and not accuracy.** To learn the "
            "accuracy, label some records and run `utterly eval`."
        )
    return f"On the validation data, which also {used_for}:"


def figure_name(figure: str, is_held_out: bool, is_model_labelled: bool) -> str:
    if is_model_labelled:
        return f"Agreement with the teacher, as {figure}"
    return f"{'Validation' if is_held_out else 'Training'} {figure}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def command_for(
    kind: str, sources: Sources, output: Path, options: Training, reading: ReadOptions
) -> str:
    """The command that repeats a run, with file names for paths, as a bundle travels."""
    words = ["utterly", "train", kind]
    for name, split in zip(("train", "unlabelled", "valid"), sources, strict=True):
        if split:
            words += [flag(name)] * (name != "train") + _names(split, name.upper())
    words += ["-o", output.name]
    for chosen in (options, reading):
        for field in fields(chosen):
            value = getattr(chosen, field.name)
            if field.name in _NOT_ON_THE_CARD or value == field.default:
                continue
            name = "votes" if field.name == "bag_of_words" else field.name
            for item in value if isinstance(value, list | tuple) else [value]:
                words.append(flag(f"{'no_' * (item is False)}{name}"))
                if isinstance(item, Mapping):
                    words.append(name.upper())
                elif name in _PATHS and Path(item).exists():
                    words.append(Path(item).resolve().name)
                elif not isinstance(item, bool):
                    words.append(str(item))
    return shlex.join(words)


def _names(split: Split, in_memory: str) -> list[str]:
    return [split.paths[0].name, *["..."] * bool(split.paths[1:])] if split.paths else [in_memory]
