"""Live calls, and Triton Server under load."""

from collections.abc import Iterator
from typing import Any

from perf.report.markdown import NONE, TIMES, error, figure, latencies, ratio, table
from perf.report.results import Finding, Results, Target, target

_PLACES = ("int8, in process", "int8, served", "fp32, in process", "fp32, served")
_LATE, _WHOLE = "update at minute 120", "whole call at minute 120"
_SATURATED = "saturated, open loop"
_STAGES = {
    "grpc_ms": "gRPC, both ways",
    "queue_ms": "Waiting in the queue",
    "read_and_tokenize_ms": "Reading and tokenising",
    "to_and_from_network_ms": "To the network model and back",
    "network_ms": "The network",
    "scores_and_answer_ms": "Packing, scores and the answer",
}


def targets(results: Results) -> Iterator[Target]:
    cost = results["live_cost_small"]
    yield target(
        "A live update at minute 120, against one at minute 5", f"at most 1.2{TIMES}", cost, _even
    )
    yield target("The same, against scoring the whole call again", f"40{TIMES} less", cost, _saved)
    yield target(
        "The server, saturated, against in process", "80%", results["server_calls_small"], _share
    )
    yield target(
        "Served calls outside the network, against only tokenising their text",
        f"at most 0.25{TIMES}",
        results["server_front"],
        _lean,
    )


def _in_both_places(cost: Any, key: str) -> str:
    return "; ".join(f"{ratio(cost[place][key])} {place}" for place in _PLACES)


def _even(cost: Any) -> Finding:
    return Finding(
        _in_both_places(cost, "late_over_early"),
        all(cost[place]["late_over_early"] <= 1.2 for place in _PLACES),
        "An update scores one window, of the same size at any minute.",
    )


def _saved(cost: Any) -> Finding:
    paths = cost["fp32, served"]["paths"]
    return Finding(
        _in_both_places(cost, "whole_over_late"),
        all(cost[place]["whole_over_late"] >= 40 for place in _PLACES),
        f"Served in fp32, one receptive field takes {figure(paths[_LATE]['p50_ms'])} ms, "
        f"and 25,000 tokens {figure(paths[_WHOLE]['p50_ms'])}: Winograd gains only on long "
        "inputs. For live calls, use `--engine onnx-int8`.",
    )


def _share(server: Any) -> Finding:
    stages, share = server["stages_saturated"], server["paths"][_SATURATED]["share_of_in_process"]
    return Finding(
        f"{share:.0%}",
        share >= 0.8,
        f"The network takes {stages['network_ms'] / sum(stages.values()):.0%} of the server's "
        "work on a call, and the load comes from the same cores.",
    )


def _lean(front: Any) -> Finding:
    return Finding(
        ratio(front["front_over_tokenizers"]),
        front["front_over_tokenizers"] <= 0.25,
        "A word that the front has met costs one lookup in a table. Much of the rest is the "
        "Python back end's cost for each tensor.",
    )


def tables(results: Results) -> dict[str, str]:
    return {
        "live_cost": results.shown("live_cost_small", _cost),
        "server_calls": results.shown("server_calls_small", _calls),
        "server_front": results.shown("server_front", _front),
        "server_live": results.shown("server_live_small", _live),
    }


def _cost(cost: Any) -> str:
    rows = [
        (name, *(figure(cost[place]["paths"][name]["p50_ms"]) for place in _PLACES))
        for name in cost[_PLACES[0]]["paths"]
    ]
    worst = max(cost[place]["score_error"] for place in _PLACES)
    outside = cost["fp32, in process"]["outside_network_ms"]
    return (
        f"{table(('p50, ms', *_PLACES), rows)}\n\n"
        f"In process, {figure(outside)} ms of an update is outside the network. "
        f"The live call's scores end within {error(worst)} of the whole call's."
    )


def _calls(server: Any) -> str:
    rates = [
        (name, figure(row["calls_per_s"]), f"{row['share_of_in_process']:.0%}")
        for name, row in server["paths"].items()
    ]
    columns = (server["stages_at_half_load"], server["stages_saturated"])
    stages = [
        (name, *(figure(column[key]) if key in column else NONE for column in columns))
        for key, name in _STAGES.items()
    ]
    half = server["half_load"]
    return "\n\n".join(
        [
            table((f"In {server['precision']}", "Calls a second", "Of in process"), rates),
            f"Served scores are within {error(server['score_error'])} of those in process. At half "
            f"load, {figure(half['offered_a_second'])} calls a second, an answer takes "
            "{} ms at p50 and {} ms at p99.".format(*latencies(half)),
            table(("Stage", "Mean ms a call, half load", "Saturated"), stages),
        ]
    )


def _front(front: Any) -> str:
    return (
        f"For {front['calls']:,} calls of {front['tokens']:,} tokens, the front takes "
        f"{figure(front['front_ms'])} ms, or {figure(front['front_tokens_per_s'])} tokens/s, and "
        f"`encode_batch_fast` {figure(front['tokenizers_ms'])} ms: medians of {front['rounds']} "
        "rounds. In the round before them, when every word is new to the front, the ratio is "
        f"{ratio(front['first_round_over_tokenizers'])}."
    )


def _live(live: Any) -> str:
    rows = [
        (
            f"{step['live_calls']:,}",
            figure(step["offered_a_second"]),
            *latencies(step),
            *(figure(step["stages"][key]) for key in ("queue_ms", "network_ms")),
            step["refused"],
        )
        for step in live["steps"]
    ]
    head = ("Live calls", "Updates a second", "p50 ms", "p99 ms", "Queue ms", "Network ms")
    return (
        f"In {live['precision']}, the server sustains **{live['sustained_live_calls']:,} live "
        f"calls** at a p99 of 50 ms, each with an update every "
        f"{live['seconds_between_updates']:.1f} s. Saturated, it answers "
        f"{figure(live['saturated_updates_per_s'])} updates a second.\n\n"
        + table((*head, "Refused"), rows, words=0)
    )
