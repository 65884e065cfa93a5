"""The labeller's process, and its cache."""

import os
import sys

import altimeter
import numpy as np
import pytest

from handrail.formats.errors import RunError, UserError
from handrail.rewards import cache, labeller
from handrail.rewards.cache import Cache
from handrail.rewards.labeller import Labeller, label_all

MOODY = """
import os, sys, time
from multiprocessing.connection import Connection
from handrail.formats.errors import UserError
parent = Connection(int(sys.argv[1]))
parent.recv()
parent.send(None)
while True:
    shots, _ = parent.recv()
    if shots == ["die"]:
        os._exit(1)
    if shots == ["hang"]:
        time.sleep(600)
    parent.send(UserError("no such model") if shots == ["refuse"] else [[shot, os.getpid()] for shot in shots])
"""


@pytest.fixture
def moody(monkeypatch):
    monkeypatch.setattr(labeller, "WORKER", (sys.executable, "-c", MOODY))
    with Labeller(altimeter.settings(labels={"patience": 2}), None) as made:
        yield made


@pytest.mark.parametrize(
    ("mood", "error", "said"),
    [("die", RunError, "has ended"), ("hang", RunError, "no answer in 2 s"), ("refuse", UserError, "no such model")],
)
def test_a_process_that_fails_costs_one_batch_and_is_replaced(moody, mood, error, said):
    before, lost = (moody.submit([shot]) for shot in (1, mood))
    with pytest.raises(error, match=said):
        lost.result()
    moody._patience = 60  # A busy machine takes its time to start the next.
    (first, old), (second, new) = before.result()[0], moody.submit([2]).result()[0]
    assert (first, second) == (1, 2) and old != new
    with pytest.raises(ProcessLookupError):
        os.kill(old, 0)


def test_a_new_process_that_hangs_at_once_is_given_up_too(moody):
    asked = [moody.submit([shot]) for shot in (1, "hang", "hang")]
    assert "no answer" in str(asked[-1].exception(60))


def test_leaving_waits_for_no_answer_and_leaves_no_process(monkeypatch):
    monkeypatch.setattr(labeller, "WORKER", (sys.executable, "-c", MOODY))
    with Labeller(altimeter.settings(), None) as made:
        labels = label_all(made, range(5), 2)
        made.submit(["hang"]), made.submit([1])
    assert labels[:, 0].tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(ProcessLookupError):
        os.kill(labels[0, 1], 0)


def ask(store, contents, topic="length"):
    """The answers, and what had to be worked out for them."""
    worked = []

    def work(places):
        worked.extend(contents[at] for at in places)
        return np.array([[len(contents[at]) or np.nan] for at in places])

    return store.answers(topic, contents, work)[:, 0].tolist(), worked


def test_an_answer_is_worked_out_once_for_each_topic_even_by_another_run(tmp_path):
    assert ask(Cache(tmp_path), [b"a", b"bb", b"a"]) == ([1, 2, 1], [b"a", b"bb"])
    assert ask(Cache(tmp_path), [b"ccc", b"bb"]) == ([3, 2], [b"ccc"])
    assert ask(Cache(tmp_path), [b"a"], "another model") == ([1], [b"a"])


def test_an_answer_that_is_no_number_is_not_kept(tmp_path):
    assert [ask(Cache(tmp_path), [b""])[1] for _ in range(2)] == [[b""], [b""]]


def test_a_full_cache_drops_its_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ANSWERS", 2)
    ask(store := Cache(tmp_path), [b"a", b"b", b"c"])
    assert ask(store, [b"a", b"b", b"c"])[1] == [b"a"]


def test_a_damaged_cache_is_passed_over_and_left_alone(tmp_path, capsys):
    (path := tmp_path / cache.FILE).write_text("not a database" * 99)
    assert ask(Cache(tmp_path), [b"bb"])[0] == [2]
    assert "safe to delete" in capsys.readouterr().err and path.read_text() == "not a database" * 99
