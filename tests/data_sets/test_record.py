"""`handrail record`, from the simulator, from logs and from a running robot."""

from dataclasses import replace
from pathlib import Path

import helpers
import numpy as np
import pytest
import torch
from made_up import DRONE, GOALS, log

from handrail.cli import record
from handrail.data_sets.from_log import read_log
from handrail.data_sets.loading import load
from handrail.data_sets.reader import DataSet
from handrail.evaluation import recording
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.real import events
from handrail.real.events import Decision, Observation, Output, Setup
from handrail.robots.robot_file import robot_file_text
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.env import Env
from handrail.tasks.hindsight import Hindsight
from handrail.tasks.task import Score, find_task

FLIGHT = Path(__file__).parents[1] / "stored/log-1/flight.mcap"
HOVER = ("record", "base", "--task", "drone-hover", "--out", "data")


@pytest.fixture
def short(monkeypatch):
    monkeypatch.setattr(DroneHover, "seconds", 0.1)
    monkeypatch.setattr(recording, "BATCH", 4)


def episodes(folder="data"):
    return load(Path(folder), DRONE, GOALS, []).episodes


class Steady:
    memory_size = 0

    def __init__(self, *commands):
        self.commands = np.float32(commands)

    def step(self, signals, memory):
        return self.commands, memory


def test_the_recorded_commands_are_those_sent_and_fly_the_same_flight_again(short):
    (episode,) = recording.record_batch(helpers.env(guard=True), Steady([99, 0, 0, 0]))
    assert (len(episode), episode.corrected.all(), episode.commands[:, 0].max() < 20) == (10, True, True)
    again = helpers.env()
    again.reset()
    for frame, command in enumerate(episode.commands):
        step = again.step(torch.tensor(command[None]))
        np.testing.assert_array_equal(again.sense()["position"][0], episode.signals["position"][frame + 1])
        assert again.task.reward(step.truth, step.breached) == episode.outcomes["reward"][frame]


def test_an_episode_ends_at_its_failure_and_the_others_go_on(monkeypatch):
    monkeypatch.setattr(DroneHover, "seconds", 1.0)
    monkeypatch.setattr(DroneHover, "failed", lambda _, truth, breached: truth["linear_velocity"][:, 2] < -3)
    monkeypatch.setattr(DroneHover, "score", lambda _, measures: Score(np.ones(3, bool), {}))
    falls, climbs = recording.record_batch(helpers.env(count=3), Steady([0] * 4, [13, 0, 0, 0], [np.nan] * 4))
    assert (len(climbs), climbs.success, falls.success) == (100, True, False)
    assert (np.flatnonzero(falls.outcomes["failed"]).tolist(), falls.outcomes["cost"][-1] >= 1) == ([len(falls) - 1], 1)


def test_a_seed_repeats_its_episodes_and_none_is_one_that_eval_scores(handrail, short):
    summary = handrail.json(*HOVER, "--episodes", 5)
    assert [summary[key] for key in ("data_set", "episodes", "frames", "task")] == ["data", 5, 50, "drone-hover"]
    handrail.json(*HOVER[:-1], "again", "--episodes", 5)
    goals, again = ([each.signals["goal_position"][0, 0] for each in episodes(name)] for name in ("data", "again"))
    scored = Env(Subject.find("base", "drone-hover").make_task(3, 0, 0))
    scored.reset()
    assert (goals == again, len({*goals, *scored.task.target[:, 0].numpy()})) == (True, 8)
    assert "already exists" in handrail.refusal(*HOVER)


def test_only_successes_goes_on_until_it_has_enough_or_gives_up(handrail, short, monkeypatch):
    monkeypatch.setattr(DroneHover, "score", lambda _, measures: Score(measures[-1] < 0.75, {}))
    assert handrail.json(*HOVER, "--episodes", 4, "--only-successes")["successes"] == 4
    assert all(np.linalg.norm((e.signals["goal_position"] - e.signals["position"])[-1]) < 0.78 for e in episodes())
    monkeypatch.setattr(DroneHover, "score", lambda _, measures: Score(measures[-1] < 0, {}))
    monkeypatch.setattr(record, "PATIENCE", 2)
    summary = handrail.json(*HOVER[:-1], "none", "--episodes", 4, "--only-successes", "--guard", "off", status=1)
    assert (summary["data_set"], Path("none").exists(), "0 of 20" in summary["notes"][0]) == (None, False, True)


def test_ctrl_c_keeps_the_batches_that_have_finished(handrail, short, monkeypatch):
    turns = [recording.record_batch]

    def once(*arguments):
        if not turns:
            raise KeyboardInterrupt
        return turns.pop()(*arguments)

    monkeypatch.setattr(recording, "record_batch", once)
    status, out, _ = handrail.run(*HOVER, "--episodes", 8)
    assert (status, "Wrote 4 episodes" in out, len(episodes())) == (130, True, 4)


def scripted(script):
    """A letter for each period. Its number is both the robot's x and the thrust that is decided in it."""
    kinds = {"f": (Rung.FILTER, Phase.ACTIVE), "h": (Rung.HOLD, Phase.ACTIVE), "s": (Rung.POLICY, Phase.STARTING)}
    kinds |= {"m": (Rung.POLICY, Phase.MANUAL)}
    now, late = 0, None
    for number, letter in enumerate(script):
        now += 10_000_000 * (9 if letter == "~" else 1)
        signals = {s.name: np.full((1, s.size), number, np.float32) for s in (*DRONE.signals, *GOALS)}
        signals |= {"last_thrust": np.float32([[number - 1]]), "last_body_rates": np.zeros((1, 3), np.float32)}
        if letter == "?":
            yield None
        yield events.Tick(now), Output(Observation(number, False, signals), late)
        rung, phase = kinds.get(letter, (Rung.POLICY, Phase.ACTIVE))
        decision = Decision(np.float32([[number, 0, 0, 0]]), rung, "none", {}, phase)
        if not (late := decision if letter == "m" else None):
            yield events.Answer(now, number, np.zeros((1, 4), np.float32)), Output(decision=decision)


def test_a_log_is_cut_where_nobody_drove_and_at_every_break_in_time(tmp_path):
    """p: the policy; f: filtered; m: manual; h: held; s: starting; ?: after a lost record; ~: after a stall."""
    path = log(tmp_path / "a.mcap", Setup(DRONE, GOALS), scripted("sspfmmhhppp?pp~pp"))
    _, found, problems = read_log(path).recording
    assert [each.commands[:, 0].tolist() for each in found] == [[2, 3, 4, 5], [8, 9], [11, 12], [14, 15]]
    first = found[0]
    assert (first.signals["position"][:, 0].tolist(), first.previous[0]) == ([2, 3, 4, 5, 6], 1)
    assert (first.manual.tolist(), first.corrected.tolist()) == ([0, 0, 1, 1], [0, 1, 0, 0])
    assert "1 records are missing" in problems[0]
    with pytest.raises(UserError, match="it lacks goal_velocity"):
        load(path, DRONE, find_task("drone-track").goals, ["goal_velocity"])


def test_logs_become_one_data_set_with_the_outcomes_that_can_be_told(handrail):
    other = log(Path("other.mcap"), Setup(DRONE, GOALS), scripted("mmmh"))
    summary = handrail.json("record", "--log", FLIGHT, other, "--out", "data")
    assert (summary["task"], [len(each) for each in episodes()]) == ("drone-hover", [21, 5, 3])
    assert "Give --task" in handrail.refusal("record", "--log", other, "--out", "none", "--only-successes")
    summary = handrail.json("record", "--log", other, "--out", "tracked", "--task", "drone-track")
    assert summary["notes"] == ["There is no next.reward: it needs goal_velocity, which was not measured."]
    assert set(episodes("tracked")[0].outcomes) == {"cost", "success", "failed"}


@pytest.mark.parametrize(
    ("setup", "script", "message"),
    [
        (Setup(helpers.robot("iris"), GOALS), "ppp", "cannot share a data set"),
        helpers.long(Setup(DRONE, GOALS, shadow=True), "ppp", "--shadow"),
        helpers.long(Setup(DRONE, GOALS), "sshh", "neither the policy nor a person"),
    ],
)
def test_a_log_that_does_not_fit_is_refused(handrail, setup, script, message):
    other = log(Path("other.mcap"), setup, scripted(script))
    assert message in handrail.refusal("record", "--log", FLIGHT, other, "--out", "data")


@pytest.mark.parametrize("name", ["drone-hover", "arm-reach", helpers.long("drone-track"), helpers.long("drone-avoid")])
def test_outcomes_from_measurements_are_close_to_the_simulators(name, monkeypatch):
    monkeypatch.setattr(find_task(name), "seconds", 0.3)
    monkeypatch.setattr(find_task(name), "score", lambda _, measures: Score(np.ones(2, bool), {}))
    subject = Subject.find("base", name)
    true = recording.record_batch(Env(subject.make_task(2, 0)), subject.make_controller(2))
    hindsight = Hindsight(find_task(name), subject.robot)
    told = hindsight.judge([replace(each, outcomes={}) for each in true])
    assert hindsight.unknown == {}
    for key in ("reward", "cost", "failed"):
        np.testing.assert_allclose([e.outcomes[key] for e in told], [e.outcomes[key] for e in true], atol=3e-3)


def test_an_outcome_that_rests_on_the_tasks_own_goal_is_not_believed(monkeypatch):
    monkeypatch.setattr(DroneHover, "reward", lambda self, truth, _: (self.target - truth["position"])[:, 0])
    hindsight = Hindsight(DroneHover, DRONE)
    judged = hindsight.judge(read_log(FLIGHT).recording.episodes)
    assert (list(hindsight.unknown), "reward" in judged[0].outcomes) == (["reward"], False)


def test_leaving_the_limits_is_a_failure_but_coming_in_from_the_ground_is_not():
    episode = read_log(FLIGHT).recording.episodes[1]
    episode.signals["position"][:] = [[0, 0, z] for z in (-1, -1, 1, 1, 99, 99)]
    assert Hindsight(DroneHover, DRONE).judge([episode])[0].outcomes["failed"].tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give a POLICY"),
        ("base", "needs --task"),
        ("zoo:drone-hover --episodes 0", "--episodes must be between"),
        ("zoo:drone-hover --duration 3", "--duration does not apply"),
        ("zoo:drone-hover --log a.mcap", "POLICY does not apply"),
        ("--log a.mcap", "a.mcap: cannot be read"),
        ("zoo:drone-hover --driver px4 --guard off", "--guard does not apply"),
        ("zoo:drone-hover --driver px4", "needs --robot"),
        ("zoo:drone-hover --driver sim --task drone-hovre", "Did you mean 'drone-hover'?"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(handrail, line, message):
    assert message in handrail.refusal("record", *line.split(), "--out", "data")
    assert not [*Path().iterdir()]


@pytest.mark.ros
@pytest.mark.long
def test_a_running_robot_is_recorded_through_its_log(handrail):
    patient = {"command_periods": 10, "state_periods": 10, "latch": 1.5, "cut": 3}
    Path("robot.yaml").write_text(robot_file_text(helpers.robot(timeouts=patient)), encoding="utf-8")
    summary = handrail.json(
        "record", "zoo:drone-hover", "--driver", "sim", "--robot", "robot.yaml", "--duration", 2, "--out", "data"
    )
    assert Path(summary["launch"]["log"]).exists()
    assert sum(map(len, episodes())) == summary["frames"] > 20
    assert [(goal.unit, goal.frame) for goal in DataSet(Path("data")).info.layout.goals] == [("m", "world")]
