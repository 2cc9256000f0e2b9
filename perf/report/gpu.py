"""Our kernels beside their rooflines, and our network with them and without."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from perf.report.markdown import TIMES, error, figure, latencies, ratio, table
from perf.report.results import Finding, Results, Target

_TEXT = "gpu_text_to_labels"
_POOLING = (
    "span_max_pool, utterances of 262,144 tokens",
    "span_max_pool, one span of 262,144 tokens",
    "attention_pool, 8,192 tickets",
)


def targets(results: Results) -> Iterator[Target]:
    def of_cases(
        what: str, goal: str, file: str, names: tuple[str, ...], judge: Callable[..., Finding]
    ) -> Target:
        cases = results[file].get("cases", {})
        found = judge(*(cases[name] for name in names)) if set(names) <= set(cases) else None
        return _on_h100(what, goal, results.gpu(file), found)

    for mode, goal in (("inference", 1.3), ("training", 1.2)):
        yield of_cases(
            f"{mode}, against the best cuDNN path",
            f"{goal}{TIMES}",
            f"gpu_{mode}",
            ("small, 8 calls",),
            partial(_against_cudnn, goal),
        )
    for preset, most in (("small", 1.0), ("large", 8.2)):
        yield of_cases(
            f"`{preset}` on 8 {TIMES} 4,096 tokens in fp16",
            f"{most} ms",
            "gpu_inference",
            (f"{preset}, 8 x 4,096",),
            partial(_within, most),
        )
    yield of_cases("both pooling kernels", "80% of copy bandwidth", "gpu_kernels", _POOLING, _pools)
    yield of_cases(
        "one live update", "0.15 ms", "gpu_inference", ("small, one live update",), _live
    )
    yield _on_h100(
        "text to labels with the host's cores, against the network alone",
        "50%",
        results.gpu(_TEXT),
        _share_of_network(results[_TEXT]) if results[_TEXT] else None,
    )


def _on_h100(what: str, goal: str, gpu: str, found: Finding | None) -> Target:
    if found and "H100" not in gpu:
        found = replace(found, measured=f"{found.measured} on {gpu}", met=None)
    return Target(f"H100, {what}", goal, found)


def _fastest(case: Any, *prefixes: str) -> float:
    paths = case["paths"].items()
    return float(min(row["p50_ms"] for name, row in paths if name.startswith(prefixes)))


def _beside_floor(case: Any) -> str:
    ours = _fastest(case, "triton")
    return (
        f"At the rate of this GPU's best matrix multiplication, the convs need "
        f"{figure(case['floor_ms'])} of our {figure(ours)} ms."
    )


def _against_cudnn(goal: float, case: Any) -> Finding:
    lead = _fastest(case, "cudnn", "eager", "tensorrt") / _fastest(case, "triton")
    return Finding(ratio(lead), lead >= goal, _beside_floor(case))


def _within(most: float, case: Any) -> Finding:
    ours = _fastest(case, "triton")
    return Finding(f"{figure(ours)} ms", ours <= most, _beside_floor(case))


def _pools(*cases: Any) -> Finding:
    shares = [case["floor_ms"] / _fastest(case, "triton") for case in cases]
    return Finding(
        "{:.0%} on utterances, {:.0%} on one span, {:.0%} for attention".format(*shares),
        min(shares) >= 0.8,
        "Each reads its input once, so memory bounds it.",
    )


def _live(case: Any) -> Finding:
    whole, device = _fastest(case, "engine"), _fastest(case, "triton")
    return Finding(
        f"{figure(whole)} ms from host to host",
        whole <= 0.15,
        f"The kernels run one after another and take {figure(device)} ms, where their arithmetic "
        f"needs {figure(case['floor_ms'])}. The rest is the launch, two copies and the wait.",
    )


def _share_of_network(figures: Any) -> Finding:
    rates, alone = figures["tokens_per_s"], figures["network_tokens_per_s"]
    best = max(rates, key=rates.get)
    return Finding(
        f"{rates[best] / alone:.0%}",
        rates[best] >= alone / 2,
        f"The network alone reads {figure(alone)} tokens/s. From text, one process reads "
        f"{figure(rates['1'])}, and the best number of them, {best}, read {figure(rates[best])}.",
    )


def tables(results: Results) -> dict[str, str]:
    names = ("gpu_kernels", "gpu_inference", "gpu_training")
    suites = {name: results.shown(name, _suite) for name in names}
    return suites | {_TEXT: results.shown(_TEXT, _workers)}


def _workers(figures: Any) -> str:
    alone = figures["network_tokens_per_s"]
    rows = [
        (f"From text, in {count}", figure(rate), f"{rate / alone:.0%}")
        for count, rate in figures["tokens_per_s"].items()
    ]
    head = ("Processes", "Tokens/s", "Of the network alone")
    return table(head, [("The network alone", figure(alone), "100%"), *rows])


def _suite(suite: Any) -> str:
    rows = [
        (
            name if index == 0 else "",
            f"`{path}`",
            *latencies(row),
            f"{case['floor_ms'] / row['p50_ms']:.0%}",
            error(row["error"]),
        )
        for name, case in suite["cases"].items()
        for index, (path, row) in enumerate(case["paths"].items())
    ]
    ceilings = suite["ceilings"]
    return (
        f"Ceilings: {figure(ceilings['fp16_tflops'])} TFLOP/s in fp16, and a copy at "
        f"{figure(ceilings['copy_tb_per_s'])} TB/s.\n\n"
        + table(("Case", "Path", "p50 ms", "p99 ms", "Of the roofline", "Error"), rows, words=2)
    )
