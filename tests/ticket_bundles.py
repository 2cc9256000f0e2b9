"""Small ticket bundles with random weights, and tickets to run through them. No torch."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from tests.bundles import written
from tests.ticket_arrays import random_ticket_weights
from utterly_export.tickets_onnx import ticket_graph
from utterly_runtime.bundle import ONNX_FP32, WEIGHTS
from utterly_runtime.text.cleaning import LINE_END
from utterly_runtime.text.vectors import Subwords, WordVectors
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.features import Categorical, Continuous, FeatureSchema
from utterly_runtime.tickets.records import Article, Ticket
from utterly_runtime.tickets.settings import TicketSettings

EXAMPLE_TICKETS = Path(__file__).parents[1] / "examples" / "tickets.csv"

TOPICS = ("billing", "delivery", "login", "refund", "other")
ARTICLES = {"billing": (Article("Reading your bill", "https://example.com/bill"),)}
SCHEMA = FeatureSchema(
    (Continuous("age", (0.0, 30.0, 90.0), (-1.0, 0.0, 1.0)),),
    (Categorical("plan", ("free", "pro", "team")),),
)

_KNOWN = "my parcel is late and the bill was wrong can you check this date password refund café"
_UNKNOWN = "pasword refnud naïve 4417"


def random_tickets(word_counts, *, seed=0):
    """One ticket for each count. Some words are unknown, and some features missing or unseen."""
    rng, words = np.random.default_rng(seed), f"{_KNOWN} {_UNKNOWN}".split()
    return [
        Ticket(
            " ".join(rng.choice(words, count)),
            {
                "age": None if index % 5 == 4 else int(rng.integers(100)),
                "plan": str(rng.choice(["free", "pro", "team", "unseen"])),
            },
            id=f"ticket-{index}",
        )
        for index, count in enumerate(word_counts)
    ]


def random_ticket_bundle(path, *, seed=0, inputs="fusion", embedding=12, lstm=16, probe=False):
    """`inputs` is "fusion", "text" or "features". A value of `age` that is no number is refused."""
    schema = FeatureSchema() if inputs == "text" else SCHEMA
    embedding = 0 if inputs == "features" else embedding
    architecture = Architecture(embedding, *schema.widths, len(TOPICS), lstm=lstm, mlp=8)
    weights = random_ticket_weights(architecture, seed)
    files = {
        WEIGHTS: safetensors.numpy.save(weights),
        ONNX_FP32: ticket_graph(architecture, weights, "fp32"),
    }
    subwords = Subwords(3, 5, 64) if embedding else None
    if subwords:
        words = [LINE_END, *_KNOWN.split()]
        table = np.random.default_rng(seed).normal(size=(len(words) + subwords.buckets, embedding))
        centre, spread = np.full(embedding, 0.1, np.float32), np.float32([0.9])
        files |= WordVectors(words, table, subwords, centre, spread).files()
    settings = TicketSettings(architecture, TOPICS, schema, subwords, 0.8, articles=ARTICLES)
    return written(path, "tickets", settings, files, probe)
