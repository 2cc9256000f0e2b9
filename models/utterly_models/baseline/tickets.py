"""The baseline for tickets. It reads what a given model reads, and has that model's topics."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from utterly_models.baseline.tf_idf import tf_idf
from utterly_models.tickets.evaluation import TicketScore, evaluate
from utterly_models.tickets.topics import NO_TOPIC, topic_indices
from utterly_models.training.linear import fit_linear
from utterly_runtime.errors import InputError
from utterly_runtime.text.cleaning import clean
from utterly_runtime.tickets.model import TOP_TOPICS, TicketModel
from utterly_runtime.tickets.records import Ticket, TicketResult, Topic

_FEATURE_SCALE = 0.3  # beside a text's row of length 1


def score_baseline(
    model: TicketModel, train: Sequence[Ticket], valid: Sequence[Ticket], test: Sequence[Ticket]
) -> TicketScore:
    """Fits on `train`, chooses the penalty on `valid`, and scores on `test`."""
    settings, splits = model.settings, (train, valid, test)
    blocks = [[sparse.csr_matrix(np.hstack(model.encoder(s)) * _FEATURE_SCALE) for s in splits]]
    if model.vectors:
        blocks.append(tf_idf(*([clean(ticket.text) for ticket in s] for s in splits)))
    rows, held_rows, test_rows = (sparse.hstack(own, "csr") for own in zip(*blocks, strict=True))
    truth, held = (
        topic_indices(s, settings.topics, folds=settings.folds_topics) for s in (train, valid)
    )
    if (truth == NO_TOPIC).all():
        raise InputError("no label of the baseline's training data is a topic of the model")
    best = fit_linear(
        rows,
        (truth[:, None] == np.arange(len(settings.topics))).astype(np.float32),
        lambda linear: float((linear(held_rows).argmax(axis=1) == held).mean()),
        balanced=False,
    )
    results = []
    for scores in special.softmax(special.log_expit(best(test_rows)), axis=1):
        likeliest = np.argsort(-scores, kind="stable")[:TOP_TOPICS]
        topics = tuple(Topic(settings.topics[i], float(scores[i])) for i in likeliest)
        results.append(TicketResult(None, "", topics, ()))
    return evaluate(test, results, settings)
