"""What training hands over to be written as a bundle, and the model card made from it."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from utterly.options import flag
from utterly.reading import ReadOptions, Split
from utterly.training.options import Training

_NOT_ON_THE_CARD = ("credit", "checkpoint_every")  # these have no bearing on the model
_PATHS = ("pretrained", "vectors", "articles", "features", "labels")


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


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def command_for(
    kind: str, train: Split, valid: Split, output: Path, options: Training, reading: ReadOptions
) -> str:
    """The command that repeats a run, with file names for paths, as a bundle travels."""
    words = ["utterly", "train", kind, *_names(train, "TRAIN")]
    words += [*(["--valid", *_names(valid, "VALID")] if valid else []), "-o", output.name]
    for chosen in (options, reading):
        for field in fields(chosen):
            value = getattr(chosen, field.name)
            if field.name in _NOT_ON_THE_CARD or value == field.default:
                continue
            name = "votes" if field.name == "bag_of_words" else field.name
            for item in value if isinstance(value, list | tuple) else [value]:
                words.append(flag(f"{'no_' * (item is False)}{name}"))
                if name in _PATHS and Path(item).exists():
                    words.append(Path(item).resolve().name)
                elif not isinstance(item, bool):
                    words.append(str(item))
    return shlex.join(words)


def _names(split: Split, in_memory: str) -> list[str]:
    return [split.paths[0].name, *["..."] * bool(split.paths[1:])] if split.paths else [in_memory]
