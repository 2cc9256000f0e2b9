import re

import pytest

pytest.importorskip("matplotlib")

from PIL import Image

from perf.report.__main__ import main
from perf.report.markdown import figure, ratio
from perf.report.page import PAGE, page
from perf.report.plots import plots
from perf.report.results import Results
from tests.perf.results import timed, write

COMMITTED = Results(PAGE.parent / "results")
STALE = "run `python -m perf.report`"


def verdicts(folder, device):
    """Each target's measured figure and verdict, by what it is."""
    section = page(Results(folder)).split(f"### On {device}\n\n")[1].split("\n\n")[0]
    plain = section.replace("\N{MULTIPLICATION SIGN}", "x").replace("*", "")
    rows = [line[2:-2].split(" | ") for line in plain.splitlines()[2:]]
    return {what: (measured, verdict) for what, _, measured, verdict, _ in rows}


def path(ms, mb=100, precision="fp32"):
    sizes = {"parameters": 1e6, "macs_per_token": 1e6}
    return timed(ms, peak_mb=mb, precision=precision, tokens_per_s=1, steps_per_s=1, **sizes)


def peers():
    inference = {
        "Utterly": {"fast": path(10, precision="int8"), "exact": path(20)},
        "Longformer": {"slow": path(900), "fast": path(500, precision="int8")},
        "Nyströmformer": {"only": path(200), "broken": {"failure": "Error: a | b"}},
        "Performer": {"only": path(200)},
        "Reformer": {"only": path(300)},
        "ModernBERT": {"only": path(90)},
        "MiniLM": {"only": path(15), "screened": {"peak_mb": 50, "precision": "int8"}},
    }
    training = {name: {"only": path(70, mb=1_000)} for name in inference}
    training["Utterly"] = {"only": path(10, mb=100)}
    training["Reformer"]["reversible"] = path(200, mb=200)
    longer = {"Utterly": {"fast": path(5)}, "Reformer": {"only": {"failure": "no memory"}}}
    return {
        "inference": {"8 calls": inference, "4,096 tokens": longer},
        "training": {"8 calls": training},
    }


def case(floor_ms, **paths):
    rows = {name: timed(ms, error=1e-3) for name, ms in paths.items()}
    return {"floor_ms": floor_ms, "paths": rows}


def write_gpu_results(folder, gpu):
    cases = {
        "inference": {
            "small, 8 calls": case(0.1, triton=0.4, cudnn_compiled=0.6, cudnn_folded=0.5, eager=2),
            "small, 8 x 4,096": case(0.6, triton=0.9),
            "small, one live update": case(0.01, triton=0.1, engine=0.2),
        },
        "training": {"small, 8 calls": case(1, triton=3, triton_compiled=2, cudnn_compiled=3)},
        "kernels": {
            "span_max_pool, utterances of 262,144 tokens": case(0.9, triton=1),
            "span_max_pool, one span of 262,144 tokens": case(0.7, triton=1),
            "attention_pool, 8,192 tickets": case(0.85, triton=1),
        },
    }
    ceilings = {"fp16_tflops": 700, "copy_tb_per_s": 3}
    for suite, found in cases.items():
        write(folder, f"gpu_{suite}", {"ceilings": ceilings, "cases": found}, gpu=gpu)


def test_the_page_is_in_step_with_the_results():
    assert PAGE.read_text(encoding="utf-8") == page(COMMITTED), STALE


def test_the_plots_are_in_step_with_the_results():
    for plot in plots(COMMITTED):
        with Image.open(PAGE.parent / plot.file) as image:
            assert image.info["Comment"] == plot.digest, STALE


@pytest.mark.parametrize("name", ["README.md", "docs/performance.md"])
def test_the_manuals_ratios_are_the_reports(name):
    def ratios(file):
        return set(re.findall(r"[\d.]+\N{MULTIPLICATION SIGN}", file.read_text(encoding="utf-8")))

    quoted = ratios(PAGE.parents[1] / name)
    assert quoted
    assert quoted <= ratios(PAGE), f"copy today's figures from perf/report.md to {name}"


def test_with_no_results_nothing_is_met(tmp_path):
    found = [*verdicts(tmp_path, "the CPU").values(), *verdicts(tmp_path, "a GPU").values()]
    assert len(found) > 20
    assert {verdict for _, verdict in found} == {"not measured"}
    assert "No benchmark has run on a GPU" in page(Results(tmp_path))


def test_each_peer_counts_with_its_best_path_for_time_and_for_memory(tmp_path):
    write(tmp_path, "peers_cpu", peers())
    found, four = verdicts(tmp_path, "the CPU"), "against the average of the paper's four"
    assert found[f"Inference, {four}"] == ("30.0x", "met")
    assert found["Inference, against the fastest of five"] == ("9.0x", "missed")
    assert found[f"Training, {four}"] == ("7.0x", "missed")
    assert found[f"Memory in training, {four}"] == ("88% less", "met")
    assert f"| Inference, all in fp32 | {ratio(20)} | {ratio(4.5)} |" in page(Results(tmp_path))


def test_minilm_has_a_lead_of_its_own_and_a_screened_path_counts_for_memory_alone(tmp_path):
    write(tmp_path, "peers_cpu", peers())
    found, text = verdicts(tmp_path, "the CPU"), page(Results(tmp_path))
    assert found["Inference, against MiniLM in windows"] == ("1.50x", "met")
    assert f"| Inference, best against best | {ratio(30)} | {ratio(9)} | {ratio(1.5)} |" in text
    assert "| Memory at inference, best against best | 0% less | 0% less | 100% more |" in text
    assert "| MiniLM | screened | screened out |" in text


def test_a_missing_peer_gives_no_ratio(tmp_path):
    rows = peers()
    rows["inference"]["8 calls"]["Performer"] = {"only": {"failure": "it crashed"}}
    write(tmp_path, "peers_cpu", rows)
    found = verdicts(tmp_path, "the CPU")
    inference = [verdict for what, (_, verdict) in found.items() if "Inference" in what]
    assert inference == ["not measured", "not measured", "met"]  # the last is MiniLM's


def test_the_h100_rows(tmp_path):
    write_gpu_results(tmp_path, "NVIDIA H100 80GB HBM3")
    assert [v for what, v in verdicts(tmp_path, "a GPU").items() if "H100" in what] == [
        ("1.25x", "missed"),
        ("1.50x", "met"),
        ("0.900 ms", "met"),
        ("\N{EN DASH}", "not measured"),
        ("90% on utterances, 70% on one span, 85% for attention", "missed"),
        ("0.200 ms from host to host", "missed"),
        ("\N{EN DASH}", "not measured"),
    ]


def test_another_gpu_meets_no_h100_target(tmp_path):
    write_gpu_results(tmp_path, "NVIDIA H200")
    found = verdicts(tmp_path, "a GPU")
    assert {verdict for _, verdict in found.values()} == {"not measured"}
    assert ("0.900 ms on NVIDIA H200", "not measured") in found.values()


def test_other_results_get_a_page_beside_them_with_every_plot_it_shows(tmp_path):
    write(tmp_path, "peers_gpu", peers(), gpu="NVIDIA H200")
    write_gpu_results(tmp_path, "NVIDIA H200")
    main([str(tmp_path)])
    shown = re.findall(r"!\[.*\]\((.*)\)", (tmp_path / "report.md").read_text("utf-8"))
    assert shown == [f"plots/{n}.png" for n in ("peers_gpu", "peers_gpu_growth", "gpu_kernels")]
    assert all((tmp_path / file).stat().st_size > 5_000 for file in shown)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.04567, "0.0457"), (9.996, "10.0"), (99.96, "100"), (4e3, "4,000")],
)
def test_figures(value, text):
    assert figure(value) == text
