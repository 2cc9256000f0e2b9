"""The alert rules and the dashboard's queries, on Prometheus's own engine."""

import json
import shutil
import subprocess

import pytest

from perf.drift.prometheus import RULES, dashboard_queries
from utterly.monitoring.shifts import Shift

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")

MINUTES = 80


def series(name, values, **labels):
    pairs = ",".join(f'{key}="{value}"' for key, value in {"job": "u", **labels}.items())
    return {"series": f"{name}{{{pairs}}}", "values": values}


def counter(name, per_minute, **labels):
    return series(name, f"0+{per_minute}x{MINUTES}", **labels)


def results(model, *, per_minute, share, profile_share=0.04, records=500):
    """Of two workers, with one bucket of each measure."""
    for worker in "12":
        own = {"model": model, "version": "1", "worker": worker}
        yield counter("utterly_results_total", per_minute / 2, **own)
        yield series("utterly_profile_records", f"{records}x{MINUTES}", **own)
        for measure in ("unfamiliar", "label", "utterance_label", "score", "length") * (
            records > 0
        ):
            own |= {"measure": measure, "bucket": "b"}
            now = share if measure == "unfamiliar" else profile_share
            yield counter("utterly_bucket_results_total", now * per_minute / 2, **own)
            yield series("utterly_profile_share", f"{profile_share}x{MINUTES}", **own)


def front(model, *, waiting=0, refused=0, reason="tokens", up=1, suffix="_front"):
    own = {"model": model, "version": "1", "instance": model}
    tritons = own | {"model": model + suffix}
    yield series("up", f"1x10 {up}x{MINUTES}", instance=model)
    yield series("nv_inference_pending_request_count", f"{waiting}x{MINUTES}", **tritons)
    yield counter("nv_inference_request_success", 100, **tritons)
    yield counter("nv_inference_request_duration_us", 1000, **tritons)
    if suffix:  # its ensemble, which only other clients call
        yield counter("nv_inference_request_success", 1, **own)
    yield counter("utterly_refusals_total", refused, reason=reason, worker="1", **own)
    yield counter("utterly_stage_seconds_total", 1, stage="read", worker="1", **own)
    yield counter("utterly_shadow_total", 1, outcome="same", worker="1", **own)
    yield counter("utterly_tokens_total", 1000, worker="1", **own)


def torn(model):
    """One scrape sees a burst of results in their total, but not yet in their bucket."""
    own = {"model": model, "version": "1"}
    yield series("utterly_results_total", f"0x70 1000x{MINUTES}", **own)
    yield series("utterly_profile_records", f"500x{MINUTES}", **own)
    own |= {"measure": "length", "bucket": "b"}
    yield series("utterly_bucket_results_total", f"0x71 900x{MINUTES}", **own)
    yield series("utterly_profile_share", f"0.9x{MINUTES}", **own)


def holds(query):
    one = [{"labels": "{}", "value": 1}]
    return {"expr": f"clamp_max(count({query}), 1)", "eval_time": "75m", "exp_samples": one}


def test_alerts_fire_only_where_they_should_and_every_panel_has_data(tmp_path):
    inputs = [
        *results("steady", per_minute=100, share=0.05),
        *results("drifted", per_minute=100, share=0.25),
        *results("quiet", per_minute=0.1, share=0.25),
        *results("smallprofile", per_minute=100, share=0.25, records=20),
        *results("idle", per_minute=0, share=0),
        *results("old", per_minute=100, share=0, records=0),
        *torn("torn"),
        *front("steady", waiting=100, refused=2),
        *front("swapped", refused=20, reason="start_again"),
        *front("refusing", refused=20),
        *front("older", suffix=""),
        *front("full", waiting=500),
        *front("down", up=0),
        series("up", f"0x{MINUTES}", job="another", instance="elsewhere"),
    ]
    firing = {
        "UtterlyDrift": 'model="drifted",measure="unfamiliar"',
        "UtterlyNoProfile": 'model="old"',
        "UtterlyRefusals": 'model="refusing"',
        "UtterlyQueueNearlyFull": 'model="full_front"',
        "UtterlyDown": 'instance="down"',
    }
    in_a_batch = Shift.of("", 20, 500, 1500, 6000).drift / 100
    queries = [
        *(f'ALERTS{{alertname="{n}",alertstate="firing",{own}}}' for n, own in firing.items()),
        f"count(ALERTS) == {len(firing)}",
        f'abs(utterly:drift:ratio1h{{model="drifted"}} - {in_a_batch}) < 1e-9',
        'max_over_time(utterly:latest_drift:ratio1h{model="torn"}[1h]) > 0.8',
        'max_over_time(utterly:drift:ratio1h{model="torn"}[1h]) == 0',
        'abs(60 * utterly:requests:rate5m{model="older"} - 100) < 1e-9',
        *dashboard_queries("5m"),
    ]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": list(map(holds, queries))}
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))

    for command in (["check", "rules", RULES], ["test", "rules", tmp_path / "test.json"]):
        done = subprocess.run(["promtool", *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
