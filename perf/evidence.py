"""How far a label's log-odds fall when its marked words are deleted from the text.

python -m perf.evidence FILE [--model BUNDLE] [--records N] [--name NAME]

The evidence is set beside marks that cost no further pass: for calls, the words that won the
max-pool, and for tickets the keywords. For each label, both lose the same number of words.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

import utterly
from perf.record import write_result
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.records import Call
from utterly_runtime.calls.windows import call_logits, max_pool_spans
from utterly_runtime.occlusion import PASSES, softmax_log_odds, strongest
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import Ticket

_Span = tuple[int, int, int]  # an utterance, and characters of its text
_Trial = tuple[str, int, float, float]  # the level, the words deleted, our fall and the baseline's


def pooling_marks(model: CallModel, call: Call, utterance: int | None, label: str) -> list[_Span]:
    """The words where the max-pool and the bag of words add most to a label's logit."""
    (tokens,) = model.tokenizer.encode([call.utterances])
    words: list[_Span] = []
    owners = []
    for index, said in enumerate(call.utterances):
        owners.append(-1)  # the speaker's token
        for run in re.finditer(r"\S+", said.text):
            owners += [len(words)] * len(model.tokenizer.token_ends(run[0]))
            words.append((index, *run.span()))
    each = SpannedTokens(tokens.tokens, np.arange(len(owners) + 1, dtype=np.int32))
    pooled = max_pool_spans(model.engine, [each], model.settings.architecture.receptive_field)
    first, end = (0, len(owners)) if utterance is None else tokens.bounds[utterance:][:2]
    features = np.concatenate([part for _, part in pooled])[first:end]
    head = model.heads.call if utterance is None else model.heads.utterance
    bag = model.heads.bag_of_words
    column, parts = head.columns[label], np.zeros(len(words) + 1, np.float32)
    winners = np.take(owners, first + features.argmax(axis=0))
    np.add.at(parts, winners, head.weight[:, column] * features.max(axis=0))
    if utterance is None and bag.labels:
        np.add.at(parts, owners, bag.table[tokens.tokens, column] / (end + bag.usual_tokens))
    return [words[place] for place in strongest(parts[:-1])]


def call_odds(
    model: CallModel, call: Call, deleted: Sequence[_Span], utterance: int | None, label: str
) -> float:
    said, heads = list(call.utterances), model.heads
    for index, start, end in sorted(deleted, reverse=True):
        said[index] = replace(said[index], text=said[index].text[:start] + said[index].text[end:])
    field = model.settings.architecture.receptive_field
    (own,) = call_logits(model.engine, heads, model.tokenizer.encode([said]), field)
    if utterance is not None:
        return float(heads.utterance.log_odds(own.utterances, label)[utterance])
    counted = heads.bag_of_words([own.sequences[0].tokens]) if heads.bag_of_words.labels else 0
    return float(heads.call.log_odds(own.calls + counted, label)[0])


def call_trials(model: CallModel, call: Call) -> Iterator[_Trial]:
    (found,) = model.explain([call])
    for utterance, evidence in ((None, found.evidence.call), *enumerate(found.evidence.utterances)):
        for label, spans in evidence.items():
            ours = [(span.utterance, span.start, span.end) for span in spans]
            theirs = pooling_marks(model, call, utterance, label)
            count = min(len(ours), len(theirs))
            whole, *rest = (
                call_odds(model, call, own[:count], utterance, label) for own in ([], ours, theirs)
            )
            level = "calls" if utterance is None else "utterances"
            yield level, count, whole - rest[0], whole - rest[1]


def ticket_trials(model: TicketModel, ticket: Ticket) -> Iterator[_Trial]:
    """A word goes from wherever it stands, in the text as it was cleaned."""
    (found,) = model.explain([ticket])
    topics, label = model.settings.topics, found.topics[0].label
    ours = list(dict.fromkeys(span.word for span in found.evidence[label]))
    count = min(len(ours), len(found.keywords))

    (prepared,) = model.prepare([ticket])
    variants = [
        replace(prepared, words=[word for word in prepared.words if word not in own[:count]])
        for own in ([], ours, found.keywords)
    ]
    logits = model.run(variants)[0][:, : len(topics)] / model.settings.temperature
    whole, *rest = softmax_log_odds(logits, topics.index(label)).tolist()
    yield "tickets", count, whole - rest[0], whole - rest[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--model", type=Path, help="default: the starter for calls")
    parser.add_argument("--records", type=int, help="default: all")
    parser.add_argument("--name", help="save the figures in results/ under this name")
    args = parser.parse_args()

    model = utterly.load(args.model, "onnx", kind=None, threads=1)
    if isinstance(model, CallModel):
        each = (call_trials(model, call) for call in utterly.read_calls(args.file))
    else:
        each = (ticket_trials(model, ticket) for ticket in utterly.read_tickets(args.file))
    levels = defaultdict(list)
    for level, *trial in chain.from_iterable(islice(each, args.records)):
        levels[level].append(trial)
    figures = {}
    for level, trials in levels.items():
        words, ours, baseline = np.array(trials).T
        figures[level] = {
            "labels": len(trials),
            "words": words.mean(),
            "fall": ours.mean(),
            "baseline_fall": baseline.mean(),
            "ratio": ours.sum() / baseline.sum(),
            "better_share": (ours > baseline).mean(),
        }
        print(level, {name: round(float(value), 2) for name, value in figures[level].items()})
    if args.name:
        print(write_result(args.name, {"passes": PASSES, "model": model.bundle.id, **figures}))


if __name__ == "__main__":
    main()
