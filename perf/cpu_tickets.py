"""Raw tickets in to topics out on the CPU: the starter beside the same network in eager PyTorch.

python -m perf.cpu_tickets [--tickets 512] [--rounds 7] [--file TICKETS] [--model DIR]
"""

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import safetensors.numpy

from perf.eager_tickets import EagerModel, one_way_lstms, two_way_lstm
from perf.record import time_paths, write_result
from utterly import load
from utterly.starters import starter
from utterly_models.tickets.network import TicketNetwork
from utterly_readers.tickets.reader import read_tickets
from utterly_runtime.bundle import WEIGHTS, Bundle
from utterly_runtime.text.cleaning import clean, words_of
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.packing import PART_WORDS
from utterly_runtime.tickets.records import Ticket, TicketResult

PADDED = "eager, padded"
OURS = "onnx"

_EXAMPLES = Path(__file__).parents[1] / "examples" / "tickets.csv"
_MEAN_WORDS, _DEVIATION = 83, 72  # those of Firefox support questions
_BATCH_SIZES = (8, 32, 128)
_ALONE = 200  # tickets, each timed by itself


def made_up_tickets(count: int) -> list[Ticket]:
    """The example tickets' sentences, drawn at random to the lengths of real tickets."""
    rng, examples = np.random.default_rng(0), list(read_tickets(_EXAMPLES))
    sentences = [line for t in examples for line in re.split(r"\n|(?<=[.?]) ", t.text)]
    variance = np.log1p((_DEVIATION / _MEAN_WORDS) ** 2)
    tickets = []
    for index in range(count):
        length = rng.lognormal(np.log(_MEAN_WORDS) - variance / 2, variance**0.5)
        words = " ".join(rng.choice(sentences, 1 + int(length))).split()[: 1 + int(length)]
        tickets.append(replace(examples[index % len(examples)], text=" ".join(words)))
    return tickets


def rivals(bundle: Bundle, ours: TicketModel, tickets: Sequence[Ticket]) -> dict[str, EagerModel]:
    """Each at its best batch size. The first is the usual one; the others borrow our tricks."""
    weights = safetensors.numpy.load(bundle.read(WEIGHTS))
    network = TicketNetwork.from_weights(ours.settings.architecture, weights)
    eager = partial(EagerModel, **vars(ours), network=network, batch_size=1)
    models = {
        PADDED: eager(lstm=two_way_lstm(network)),
        "eager, padded, in oneDNN": eager(lstm=one_way_lstms(network)),
        "eager, sorted by length, in oneDNN": eager(lstm=one_way_lstms(network), by_length=True),
    }
    return {name: _fastest(model, tickets[:256]) for name, model in models.items()}


def _fastest(model: EagerModel, tickets: Sequence[Ticket]) -> EagerModel:
    sized = {str(size): replace(model, batch_size=size) for size in _BATCH_SIZES}
    times = time_paths({size: partial(each.route, tickets) for size, each in sized.items()}, 1)
    return sized[min(times, key=lambda size: times[size]["p50_ms"])]


def _one_by_one(
    steps: Mapping[str, Callable[[list[Ticket]], object]], tickets: Sequence[Ticket]
) -> dict[str, dict[str, float]]:
    def path(step: Callable[[list[Ticket]], object]) -> Callable[[], object]:
        waiting = iter([*tickets, *tickets])
        return lambda: step([next(waiting)])

    paths = {name: path(step) for name, step in steps.items()}
    return time_paths(paths, len(tickets), warmups=len(tickets))


def _scores(results: Sequence[TicketResult]) -> list[float]:
    return [topic.score for result in results for topic in result.topics]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--file", type=Path, help="real tickets, in place of made-up ones")
    parser.add_argument("--model", type=Path, default=starter("tickets"), metavar="DIR")
    args = parser.parse_args()

    found = read_tickets(args.file) if args.file else made_up_tickets(2 * args.tickets)
    # We read a longer ticket in parts, so its scores could not be compared.
    tickets = list(
        islice((t for t in found if len(words_of(clean(t.text))) <= PART_WORDS), args.tickets)
    )
    ours: TicketModel = load(args.model, "onnx")
    eager = rivals(Bundle(args.model), ours, tickets)
    models = {**eager, OURS: ours}
    scores = {name: _scores(model.route(tickets)) for name, model in models.items()}
    paths = {name: partial(model.route, tickets) for name, model in models.items()}
    figures = time_paths(paths, args.rounds, warmups=0)
    for name, row in figures.items():
        row["tickets_per_s"] = 1e3 * len(tickets) / row["p50_ms"]
        row["against_padded"] = figures[PADDED]["p50_ms"] / row["p50_ms"]
        row["score_error"] = np.abs(np.subtract(scores[name], scores[PADDED])).max()
        print(
            f"{name:36}{row['tickets_per_s']:8,.0f} tickets/s{row['against_padded']:7.2f}x padded"
            f"   largest score error {row['score_error']:.0e}"
        )
    steps = {name: model.route for name, model in models.items() if "sorted" not in name}
    alone = _one_by_one({**steps, "cleaning": lambda one: clean(one[0].text)}, tickets[:_ALONE])
    for name, row in alone.items():
        print(f"{f'one ticket: {name}':36}{row['p50_ms']:8.3f} ms")
    result = {
        "tickets": len(tickets),
        "mean_words": np.mean([len(ticket.words) for ticket in ours.prepare(tickets)]),
        "batch_sizes": {name: model.batch_size for name, model in eager.items()},
        "paths": figures,
        "one_ticket": alone,
    }
    print(write_result("cpu_tickets_file" if args.file else "cpu_tickets", result))


if __name__ == "__main__":
    main()
