import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from perf.live.recogniser import messy_updates
from tests.bundles import random_calls
from tests.engines import Watched
from tests.runtime.live.checks import Listener, assert_same_result, final
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.live.call import AsyncLiveCall, LiveCall
from utterly_runtime.live.checkpoints import MOST_STATES, Checkpoints
from utterly_runtime.live.records import StartAgainError
from utterly_runtime.live.step import LiveScorer

(CALL,) = random_calls([40])


class Link:
    """The real step, behind a link that a test can cut, limit or point at another model."""

    def __init__(self, *models):
        self.serve(*models)
        self.requests = []
        self.fails = lambda request: None

    def serve(self, *models):
        """Requests go to these in turn."""
        self.scorers = [LiveScorer(model) for model in models]

    def __call__(self, request):
        self.requests.append(request)
        if error := self.fails(request):
            raise error
        return self.scorers[len(self.requests) % len(self.scorers)].step(request)


def played(link, utterances):
    live, listener = LiveCall(link), Listener()
    for index, utterance in enumerate(utterances):
        listener.hear(live.update(**final(index, utterance)))
    link.requests.clear()
    return live, listener


def said(live):
    return [(utterance.speaker, utterance.text) for utterance in live.result().utterances]


def test_failures_and_swaps_at_any_request_lose_nothing_and_repeat_no_event(model_of):
    models = model_of(), model_of(seed=1), model_of(causal=True)
    for seed in range(12):
        rng, link = random.Random(seed), Link(model := models[0])
        link.fails = lambda _, rng=rng: ConnectionError() if rng.random() < 0.3 else None
        live, listener = LiveCall(link), Listener()
        for update in messy_updates(CALL.utterances[:-1], rng):
            if rng.random() < 0.05:
                link.serve(model := rng.choice(models))
            try:
                listener.hear(live.update(**update))
            except ConnectionError:
                continue
        link.fails = lambda _: None
        listener.hear(live.update(**final(39, CALL.utterances[-1])))
        assert_same_result(live.result(), model.analyze([CALL])[0])
        listener.assert_knows(live.result())


def test_a_partial_replaces_a_partial_and_never_a_final(model):
    live = model.live()
    live.update(id=1, speaker="customer", text="my", final=False)
    live.update(id=1, speaker="customer", text="my bill", final=False)
    assert said(live) == [("customer", "my bill")]
    live.update(id=1, speaker="customer", text="my parcel", final=True)
    assert live.update(id=1, speaker="agent", text="my par", final=False) == []
    assert said(live) == [("customer", "my parcel")]


def test_a_speaker_is_corrected_without_the_text_and_the_segment_stays_final(model):
    live = model.live()
    live.update(id="a", speaker="customer", text="hello", start_ms=500)
    live.update(id="b", speaker="customer", text="yes", start_ms=900)
    live.update(id="a", speaker="agent", final=False)
    live.update(id="a", speaker="customer", text="hel", final=False)
    assert said(live) == [("agent", "hello"), ("customer", "yes")]


def test_segments_go_by_start_then_by_arrival(model):
    live = model.live()
    for id, start_ms in [("c", 30), ("a", 10), ("d", None), ("b", 10), ("a", None)]:
        live.update(id=id, speaker="agent", text=id, start_ms=start_ms)
    assert [text for _, text in said(live)] == ["a", "b", "c", "d"]


def test_the_result_has_each_segments_id_and_latest_times(model):
    live = model.live()
    live.update(id="a", speaker="agent", text="hello", start_ms=10, end_ms=400, final=False)
    live.update(id=7, speaker="customer", text="yes")
    live.update(id="a", speaker="agent", text="hello", end_ms=650)
    utterances = live.result().utterances
    assert [(u.id, u.start_ms, u.end_ms) for u in utterances] == [("a", 10, 650), (7, None, None)]


@pytest.mark.parametrize(("final", "left"), [(False, "my parcel"), (True, "my")])
def test_a_refused_revision_leaves_a_segment_as_final_as_it_was(model, final, left):
    live = model.live()
    live.update(id=1, speaker="agent", text="my", final=False)
    live.update(id=1, speaker="agent", text="my", final=final)
    with pytest.raises(InputError):
        live.update(id=1, speaker="agent", text="\ud800")
    live.update(id=1, speaker="agent", text="my parcel", final=False)
    assert said(live) == [("agent", left)]


def test_what_changes_no_word_sends_nothing(model):
    live, _ = played(link := Link(model), CALL.utterances[:5])
    assert live.update(**final(2, CALL.utterances[2])) == []
    assert live.update(**final(3, CALL.utterances[3]) | {"start_ms": 3_200}) == []
    assert live.flush() == []
    assert link.requests == []


def test_a_call_with_no_segment_has_an_empty_result(model):
    empty = {"id": None, "tokens": 0, "labels": [], "scores": {}, "utterances": []}
    assert model.live().result().to_dict() == empty | {"unfamiliar": None, "model": None}


@pytest.mark.parametrize(
    "fault",
    [
        {"id": None},
        {"speaker": None},
        {"text": b"bytes"},
        {"text": "\ud800"},
        {"text": None, "id": "unknown"},
        {"start_ms": float("nan")},
        {"start_ms": float("-inf")},
        {"start_ms": "19.01"},
        {"end_ms": 10**400},
    ],
    ids=ascii,
)
@pytest.mark.parametrize("index", [1, 3], ids=["revision", "new"])
def test_a_bad_update_is_refused_and_the_call_goes_on(model, fault, index):
    live, listener = played(Link(model), CALL.utterances[:3])
    with pytest.raises(InputError):
        live.update(**final(index, CALL.utterances[9]) | fault)
    listener.hear(live.update(**final(3, CALL.utterances[3])))
    assert_same_result(live.result(), model.analyze([Call(CALL.utterances[:4])])[0])
    listener.assert_knows(live.result())


def test_a_refusal_names_its_segment_when_another_update_meets_it(model):
    live, _ = played(link := Link(model), CALL.utterances[:2])
    link.fails = lambda _: ConnectionError()
    with pytest.raises(ConnectionError):
        live.update(id="bad", speaker="agent", text="\ud800")
    link.fails = lambda _: None
    with pytest.raises(InputError, match=r"^segment 'bad': .*surrogate"):
        live.update(**final(2, CALL.utterances[2]))
    assert_same_result(live.result(), model.analyze([Call(CALL.utterances[:3])])[0])


def test_a_recovery_fits_a_servers_lower_limits(model_of):
    live, _ = played(link := Link(model_of()), CALL.utterances[:-1])
    link.serve(model_of(seed=1))
    link.fails = lambda request: InputError("too long") if len(request.utterances) > 5 else None
    live.update(**final(39, CALL.utterances[-1]))
    assert_same_result(live.result(), model_of(seed=1).analyze([CALL])[0])


def test_a_recovery_goes_in_small_requests_and_leaves_a_recent_state(model_of):
    utterances = random_calls([700], most_words=20)[0].utterances
    live, _ = played(link := Link(model_of()), utterances)
    link.serve(model_of(seed=1))
    live.update(id="last", speaker="agent", text="good", final=False)
    assert max(sum(len(u.text.encode()) for u in r.utterances) for r in link.requests) <= 8_000
    assert sum(len(request.utterances) for request in link.requests) == 6 + 701
    link.requests.clear()
    live.update(id="last", speaker="agent", text="goodbye")
    assert [len(request.utterances) <= 8 for request in link.requests] == [True]


def test_a_rolling_update_does_not_make_each_update_send_the_whole_call(model_of):
    live, _ = played(link := Link(model_of()), CALL.utterances[:20])
    link.serve(model_of(seed=1), model_of(), model_of(seed=1))
    for index in range(20, 40):
        live.update(**final(index, CALL.utterances[index]))
    assert {len(request.utterances) for request in link.requests} == {1}
    assert_same_result(live.result(), model_of().analyze([CALL])[0])


def test_a_call_goes_on_though_no_state_ever_finds_its_model(model):
    link = Link(model)
    link.fails = lambda request: StartAgainError("start again") if request.state else None
    live, listener = played(link, CALL.utterances)
    assert_same_result(live.result(), model.analyze([CALL])[0])
    listener.assert_knows(live.result())


def test_starting_again_is_bounded(model):
    link = Link(model)
    link.fails = lambda _: StartAgainError("start again")
    with pytest.raises(StartAgainError):
        LiveCall(link).update(id=1, speaker="agent", text="hello")
    assert len(link.requests) == 6 * 9


def test_a_causal_models_earlier_scores_never_move_even_by_rounding(model_of):
    model, noise = model_of(causal=True), random.Random(0)

    class Rounding(Watched):
        def __call__(self, batch):
            output = model.engine(batch)
            return output._replace(features=output.features * (1 + 1e-3 * noise.random()))

    live, _ = played(link := Link(replace(model, engine=Rounding(model.engine))), CALL.utterances)
    resent = 0
    for index in range(39, 0, -7):
        before = live.result().to_dict()["utterances"]
        link.requests.clear()
        live.update(**final(index, Utterance("agent", "refund today")))
        after = live.result().to_dict()["utterances"]
        assert after[:index] == before[:index]
        assert after[index]["scores"] != before[index]["scores"]
        resent += sum(len(request.utterances) for request in link.requests) - (40 - index)
    assert resent > 0  # so some of those were scored again


@pytest.mark.parametrize("causal", [False, True])
def test_a_segment_settles_once_final_words_fill_its_receptive_field(model_of, causal):
    model = model_of(causal=causal)
    live, receptive_field = model.live(), model.settings.architecture.receptive_field.right
    ends, settled = {}, []
    for index, utterance in enumerate(CALL.utterances):
        live.update(
            **final(index, Utterance("agent", "my bill " * receptive_field)) | {"final": False}
        )
        assert live.settled() == settled
        live.update(**final(index, utterance))
        result = live.result()
        ends[result.utterances[-1].id] = result.tokens
        settled = [id for id, end in ends.items() if result.tokens - end >= receptive_field]
        assert live.settled() == settled
    assert len(settled) == 40 if causal else 0 < len(settled) < 40


@pytest.mark.parametrize("causal", [False, True])
def test_a_settled_segment_already_has_its_last_scores(model_of, causal):
    model = model_of(causal=causal)
    (whole,) = model.analyze([CALL])
    live, checked = model.live(), 0
    for index, utterance in enumerate(CALL.utterances):
        # Every fourth stays a partial while the next two are heard.
        partial = {"text": "refund today", "final": False} if index % 4 == 0 else {}
        live.update(**final(index, utterance) | partial)
        if index % 4 == 2:
            live.update(**final(index - 2, CALL.utterances[index - 2]))
        so_far = live.result().utterances
        for id, now, last in zip(live.settled(), so_far, whole.utterances, strict=False):
            assert now.id == id
            assert now.scores == pytest.approx(dict(last.scores), abs=1e-4)
            checked += 1
    assert checked > 40


@pytest.mark.parametrize("length", [10, 100, 5_000])
def test_few_states_are_kept_and_one_is_always_near_a_revision(length):
    checkpoints = Checkpoints()
    for count in range(1, length + 1):
        checkpoints.add(count, b"state", 0)
    assert len(checkpoints) == min(length, MOST_STATES)
    for revised in reversed(range(length)):
        checkpoints.rewind(revised)
        assert length - revised <= length - checkpoints.latest.utterances <= 3 * (length - revised)


def test_threads_share_a_call(model):
    live = model.live()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: live.update(**final(*pair)), enumerate(CALL.utterances)))
    assert_same_result(live.result(), model.analyze([CALL])[0])


def test_tasks_share_a_call_and_a_cancelled_update_keeps_its_segment(model):
    link, listener = Link(model), Listener()

    async def step(request):
        await asyncio.sleep(0)
        return link(request)

    async def play():
        live = AsyncLiveCall(step)
        tasks = [asyncio.create_task(live.update(**final(*p))) for p in enumerate(CALL.utterances)]
        await asyncio.sleep(0)
        for task in tasks[::3]:  # the first is in flight, and the others wait for it
            task.cancel()
        for changes in await asyncio.gather(*tasks, return_exceptions=True):
            if not isinstance(changes, asyncio.CancelledError):
                listener.hear(changes)
        return await live.result(), await live.settled()

    result, settled = asyncio.run(play())
    assert settled == played(Link(model), CALL.utterances)[0].settled()
    assert_same_result(result, model.analyze([CALL])[0])
    listener.assert_knows(result)
    assert len(link.requests) < 5
