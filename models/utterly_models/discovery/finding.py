"""From records to their topics."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from utterly_models.discovery.clustering import cluster, sums_by
from utterly_models.discovery.gists import gists_of
from utterly_models.discovery.naming import Group, Wording, put_into_words
from utterly_models.teachers.cache import Embeddings
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

# How much of what all records share is left out of a topic's wording. A lone topic has no more.
_CONTRAST = 0.8


def find_topics(
    calls: Sequence[Call], embeddings: Embeddings, wanted: int | None, seed: int
) -> tuple[list[Wording], list[int | None]]:
    """The topics, the commonest first, and each call's. One with only small talk has none."""
    gists = gists_of(calls, embeddings)
    counted = Counter(filter(None, gists))
    if wanted and len(counted) < wanted:
        raise InputError(
            f"--topics {wanted} is more than the {len(counted):,} distinct records that say more "
            "than small talk: ask for fewer"
        )
    if not counted:
        return [], [None] * len(calls)
    distinct = sorted(counted)  # so that the order of the records changes nothing
    counts = np.array([counted[gist] for gist in distinct])
    vectors = embeddings(["\n".join(gist) for gist in distinct], "records")
    centre = vectors.mean(axis=0)
    found = cluster(normalize(vectors - centre), counts, wanted, seed)
    found = np.argsort(np.argsort(-np.bincount(found, counts), kind="stable"))[found]
    vectors, groups = vectors - _CONTRAST * centre, []
    for number, direction in enumerate(normalize(sums_by(found, vectors))):
        own = np.flatnonzero(found == number)
        own = own[np.argsort(-(vectors[own] @ direction), kind="stable")]
        groups.append(Group({distinct[at]: int(counts[at]) for at in own}, direction))
    topic_of = dict(zip(distinct, found.tolist(), strict=True))
    return put_into_words(groups, embeddings), list(map(topic_of.get, gists))
