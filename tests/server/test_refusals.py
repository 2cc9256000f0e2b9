"""A bad request fails alone, and nothing that it held is kept or shown."""

import json
import zlib
from base64 import b64decode, b64encode
from urllib.error import HTTPError

import pytest
from tritonclient.utils import InferenceServerException

from perf.faults.malformed import send_malformed
from tests.bundles import random_calls
from tests.server.stock import result_of, status_of, tensors_of
from tests.servers import http, metric
from utterly_runtime.wire import Limits

CARD = "4111111111111111"
SAID = {"speaker": ["customer"], "text": [f"my card is {CARD}"]}
NOT_UTF8 = CARD.encode() + b"\xff"


def with_checksum(content):
    return b64encode(zlib.crc32(content).to_bytes(4, "little") + content)


def bad_requests(model, stock):
    """A good request, and bad ones by the words that their errors must have."""
    if model == "tickets":
        good = {"text": SAID["text"], "features": [json.dumps({"plan": CARD, CARD: 1})]}
        return good, {
            "UTF-8": good | {"text": [NOT_UTF8]},
            "JSON object": good | {"features": [f'{{"age": {CARD}']},
            "'age'": good | {"features": [json.dumps({"age": f"card {CARD}"})]},
            "limit": good | {"text": [CARD * 70_000]},
        }
    good = SAID | ({"state": [""]} if model == "calls_live" else {})
    bad = {
        "text[0] is not valid UTF-8": good | {"text": [NOT_UTF8]},
        "speaker[0] is not valid UTF-8": good | {"speaker": [NOT_UTF8]},
        "speaker has 2 elements": good | {"speaker": [CARD, CARD]},
        "no utterances": good | {"speaker": [], "text": []},
        "2 rows": {name: [row, row] for name, row in good.items()},
        "--max-bytes": good | {"text": [CARD * (Limits.bytes // len(CARD) + 1)]},
        "--max-utterances": good | dict.fromkeys(SAID, ["a"] * (Limits.utterances + 1)),
    }
    if model == "calls_live":
        state = stock.send(model, **good).result().as_numpy("next_state")[0, 0]
        content = b64decode(state)[4:]
        bad["checksum"] = good | {"state": [CARD * 4]}
        bad["length is wrong"] = good | {"state": [with_checksum(content + CARD.encode())]}
        bad["out of range"] = good | {"state": [with_checksum(content[:-4] + b"\xff" * 4)]}
    return good, bad


@pytest.mark.parametrize("model", ["calls", "calls_live", "tickets"])
def test_each_bad_request_of_a_batch_fails_alone_and_shows_no_text(server, together, stock, model):
    good, bad = bad_requests(model, stock)
    alone = result_of(stock.send(model, **good))
    refused = metric(server, "utterly_refusals_total", model=model)

    (first, *failures, last), _ = together(model, [good, *bad.values(), good])

    for answer in (first, last):
        assert result_of(answer).keys() == alone.keys()
        assert result_of(answer).get("scores") == pytest.approx(alone.get("scores"), abs=1e-4)
    for cause, failure in zip(bad, failures, strict=True):
        message = failure.exception().message()
        assert status_of(failure) == "INVALID_ARGUMENT"
        assert cause in message
        assert CARD not in message
        assert "\n" not in message
    by_the_gate = "2 rows" in bad
    assert metric(server, "utterly_refusals_total", model=model) == refused + len(bad) - by_the_gate
    assert "READY" in server.log  # the log is the verbose one
    assert CARD not in server.log + http(server.metrics, "/metrics")


def test_no_malformed_tensor_fails_its_neighbours(server):
    assert send_malformed(server.grpc) == (36, 0, 0)


def test_a_request_that_breaks_its_batch_fails_alone(server, together):
    answers, _ = together("calls", [SAID, SAID | {"text": [f"poison {CARD}"]}, SAID, SAID])
    assert list(map(status_of, answers)) == ["OK", "INTERNAL", "OK", "OK"]
    assert metric(server, "utterly_refusals_total", reason="fault") == 1
    assert CARD not in answers[1].exception().message() + server.log


def test_a_bad_parameter_is_named(stock):
    for top in (0, "three"):
        answer = stock.send("calls", parameters={"top": top}, **SAID)
        assert status_of(answer) == "INVALID_ARGUMENT"
        assert "top" in answer.exception().message()


def test_a_missing_tensor_is_named(stock):
    answer = stock.send("calls", text=SAID["text"])
    assert status_of(answer) == "INVALID_ARGUMENT"
    assert "speaker" in answer.exception().message()


def test_broken_json_over_http_is_not_quoted(server):
    with pytest.raises(HTTPError) as refusal:
        http(server.http, "/v2/models/calls/infer", f'{{"inputs": [{CARD} {CARD}'.encode())
    assert CARD not in refusal.value.read().decode() + server.log


def test_another_models_state_means_start_again(server, stock):
    before = metric(server, "utterly_refusals_total", reason="start_again")
    answer = stock.send("calls_live", state=[with_checksum(bytes(64))], **SAID)
    assert status_of(answer) == "ALREADY_EXISTS"
    assert metric(server, "utterly_refusals_total", reason="start_again") == before + 1


def test_a_four_hour_call_is_far_inside_the_limits(stock):
    (call,) = random_calls([8_000])
    tensors = tensors_of(call)
    tokens = result_of(stock.send("calls", **tensors))["tokens"]
    assert 50_000 < tokens < Limits.tokens / 4
    assert sum(map(len, tensors["text"])) < Limits.bytes / 4


def test_a_caller_cannot_control_models_or_turn_on_traces(server, stock):
    for control in (
        lambda: stock.unload_model("calls"),
        lambda: stock.load_model("calls"),
        lambda: stock.update_trace_settings(settings={"trace_level": ["TENSORS"]}),
        lambda: stock.update_log_settings({"log_verbose_level": 2}),
        stock.get_system_shared_memory_status,
    ):
        with pytest.raises(InferenceServerException, match=r"not allowed|restricted"):
            control()
    for path in ("/v2/repository/models/calls/unload", "/v2/trace/setting", "/v2/logging"):
        with pytest.raises(HTTPError):
            http(server.http, path, b"{}")
    assert status_of(stock.send("calls", **SAID)) == "OK"
