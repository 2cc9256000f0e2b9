"""Scores `utterly discover` against true labels, beside k-means that is told their number.

python -m perf.experiments.discovery NAME FILE

Only the records with exactly one label are used, and their labels are not shown to it.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

import utterly
from perf.record import write_result
from utterly.discovery.teacher import TeacherOptions, open_teacher


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m perf.experiments.discovery", description=__doc__)
    parser.add_argument("name", help="of the result")
    parser.add_argument("file", type=Path, help="labelled calls")
    parser.add_argument("--teacher-cache", type=Path, metavar="DIR")
    args = parser.parse_args(argv)
    calls = [call for call in utterly.read_calls(args.file) if len(call.labels or ()) == 1]
    truth = [label for call in calls for label in call.labels or ()]
    bare = [replace(call, labels=None) for call in calls]
    options = TeacherOptions(teacher_cache=args.teacher_cache)
    found = utterly.discover(bare, options=options)
    embeddings = open_teacher(options, calls)
    texts = ["\n".join(said.text for said in call.utterances) for call in calls]
    k_means = KMeans(len(set(truth)), n_init=10, random_state=0)
    results = {
        "records": len(calls),
        "labels": len(set(truth)),
        "topics": len(found.topics),
        "discover": agreement(truth, [own.topic or "" for own in found.records]),
        "k_means": agreement(truth, k_means.fit_predict(embeddings(texts, "records"))),
    }
    print(write_result(f"discovery_{args.name}", results), results)


def agreement(truth: Sequence[str], groups: Sequence[Any]) -> dict[str, float]:
    """Accuracy is under the best one-to-one matching of groups to labels."""
    table = contingency_matrix(truth, groups)
    matched = table[linear_sum_assignment(table, maximize=True)].sum()
    return {
        "nmi": 100 * normalized_mutual_info_score(truth, groups),
        "accuracy": 100 * matched / len(truth),
    }


if __name__ == "__main__":
    main()
