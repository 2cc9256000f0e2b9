"""Redaction's precision and recall on test.txt, and how much it masks of other calls.

python -m perf.redaction [CALLS ...]
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import utterly
from perf.record import write_result
from utterly_runtime.redaction.texts import redact_texts, spans_to_mask

_LABELLED = re.compile(r"\{([^}]*)\}")
_WORD = re.compile(r"\w+")


class Labelled(NamedTuple):
    speakers: list[str]
    texts: list[str]
    spans: list[tuple[int, int, int]]  # an utterance, a start and an end


def labelled_calls(name: str) -> Iterator[Labelled]:
    _, *blocks = Path(__file__).with_name(f"{name}.txt").read_text("utf-8").strip().split("\n\n")
    for block in blocks:
        lines = [line.split(": ", 1) for line in block.splitlines()]
        spans = [
            (index, found.start() - 2 * before, found.end() - 2 * before - 2)
            for index, (_, text) in enumerate(lines)
            for before, found in enumerate(_LABELLED.finditer(text))
        ]
        yield Labelled(
            [who for who, _ in lines], [_LABELLED.sub(r"\1", t) for _, t in lines], spans
        )


def score(calls: Iterable[Labelled], *, show: bool = False) -> dict[str, Any]:
    """By words, and by the calls of which every labelled word is masked."""
    counts: Counter[str] = Counter()
    for call in calls:
        masks = spans_to_mask(call.speakers, call.texts)
        true = _words(call.texts, call.spans)
        given = _words(call.texts, [(i, s.start, s.end) for i in masks for s in masks[i]])
        counts.update(true=len(true), given=len(given), both=len(true & given))
        counts.update(personal=bool(true), clean=bool(true) and true <= given)
        counts.update(harmless=not true, spoilt=not true and bool(given))
        if show and true != given:
            print(call.texts, redact_texts(call.speakers, call.texts), sep="\n", end="\n\n")
    return {
        "word_precision": 100 * counts["both"] / counts["given"],
        "word_recall": 100 * counts["both"] / counts["true"],
        "calls_with_something_to_mask": counts["personal"],
        "of_those_wholly_masked": counts["clean"],
        "calls_with_nothing_to_mask": counts["harmless"],
        "of_those_masked": counts["spoilt"],
    }


def masks_in(path: Path) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    for call in utterly.read_calls(path):
        texts = [said.text for said in call.utterances]
        masks = spans_to_mask([said.speaker for said in call.utterances], texts)
        counts.update(calls=1, utterances=len(texts), masked_utterances=len(masks))
        counts.update(span.kind for spans in masks.values() for span in spans)
    return dict(counts)


def _words(texts: Sequence[str], spans: Sequence[tuple[int, int, int]]) -> set[tuple[int, int]]:
    return {
        (index, word.start())
        for index, start, end in spans
        for word in _WORD.finditer(texts[index])
        if word.start() < end and word.end() > start
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", type=Path, help="in which to count the masks")
    parser.add_argument("--tune", action="store_true", help="show the mistakes on tuning.txt")
    args = parser.parse_args()
    results = {"tuning": score(labelled_calls("tuning"), show=args.tune)}
    if not args.tune:
        results["test"] = score(labelled_calls("test"))
        results["masks"] = {
            f"{path.parent.name}/{path.stem}": masks_in(path) for path in args.calls
        }
        write_result("accuracy_redaction", results)
    print(results)


if __name__ == "__main__":
    main()
