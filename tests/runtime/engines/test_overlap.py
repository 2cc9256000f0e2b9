"""The host prepares the next batch while the network runs. Events show it, never a clock."""

import threading

import pytest

from utterly_runtime.engines.interface import overlapped

PATIENCE = 30  # seconds; only a failure waits so long


@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_outputs_come_in_order(count):
    assert list(overlapped(str, range(count))) == [str(item) for item in range(count)]


def test_a_lone_item_runs_on_the_calling_thread():
    assert list(overlapped(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]


def test_the_next_item_is_drawn_while_this_one_runs():
    drawn = [threading.Event() for _ in range(5)]

    def items():
        for item, event in enumerate(drawn):
            event.set()
            yield item

    def saw_the_next_drawn(item):
        return item == 4 or drawn[item + 1].wait(PATIENCE)

    assert list(overlapped(saw_the_next_drawn, items())) == [True] * 5


def test_only_one_item_is_drawn_ahead():
    items = iter(range(100))
    outputs = overlapped(str, items)
    assert [next(outputs), next(outputs)] == ["0", "1"]
    assert next(items) == 3


def test_a_failed_run_is_raised_in_its_place_and_leaves_no_thread():
    threads = set(threading.enumerate())
    outputs = overlapped(lambda item: 6 // item, [3, 2, 0, 1])
    assert [next(outputs), next(outputs)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(outputs)
    assert set(threading.enumerate()) <= threads


def test_an_item_that_cannot_be_drawn_fails_the_whole_and_leaves_no_thread():
    threads = set(threading.enumerate())
    with pytest.raises(ValueError, match="three"):
        list(overlapped(str, map(int, ["0", "1", "2", "three"])))
    assert set(threading.enumerate()) <= threads
