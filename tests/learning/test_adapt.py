"""Learning on the robot: the whole loop in one process on an injected clock, and once through ROS 2."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future
from contextlib import suppress
from pathlib import Path

import helpers
import numpy as np
import pytest
import torch
import yaml

from handrail.cli import launch
from handrail.cli.common import Result
from handrail.evaluation.adaptation import judge_tests
from handrail.evaluation.rig import Rig
from handrail.evaluation.subject import Subject
from handrail.formats.errors import RunError, UserError
from handrail.formats.settings import parse
from handrail.formats.training import ADAPTING, AdaptSettings, TrainSettings
from handrail.policies.adapt import preparation
from handrail.policies.adapt.explorer import flat_weights
from handrail.policies.adapt.learner import Learner, next_bound
from handrail.policies.adapt.preparation import prepare
from handrail.policies.adapt.process import LearnerProcess
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.real import events
from handrail.real.adapt.ending import Ending, ending_of
from handrail.real.adapt.folder import Attempt, Folder, Weights
from handrail.real.adapt.loop import AdaptLoop
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot_file import load_robot, robot_file_text
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase

SMALL = {
    "policy": {"hidden": [16]},
    "sac": {"warm_up": 0, "batch_size": 32, "capacity": 5000, "critic_hidden": [16]},
    "adapt": {"episodes": 2, "tests": 1, "reuse": 0.1},
}


class AtOnce(Executor):
    def submit(self, work, *arguments):
        future = Future()
        future.set_result(work(*arguments))
        return future


class Bench:
    """A simulated robot behind its guard, with the adapting loop in the policy's place."""

    def __init__(self, folder, spec=""):
        self.folder, self.run, self.goal = folder, Checkpoint.load(folder.checkpoint).run, None
        self.rig = Rig(Subject("base", None, self.run.task, self.run.robot), 0)
        self.rig.start_guard(self.rig.setup._replace(spec=spec))
        self.loop = AdaptLoop(folder, self.run.robot, AtOnce(), np.random.default_rng(0))
        (first_goal,) = self.rig.sources
        self.rig.sources = [lambda: events.Goal(self.rig.now, self.goal) if self.goal else first_goal()]
        self.rig.policy = self._answer

    def _answer(self, observation):
        last = self.rig.decision
        command, self.goal = self.loop.answer(observation, last.rung, last.phase is Phase.MANUAL, ending_of(last))
        return command, np.empty((1, 0))

    def episode(self):
        count = len(self.folder.attempts())
        while not self.folder.attempts(after=count):
            assert self.rig.steps < 100_000, self.rig.decision
            self.rig.run(0.1)
        return self.folder.last()

    def into_an_episode(self):
        assert self.rig.run(20, lambda: len(self.loop._frames or ()) > 20)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("adapt"))
    prepare(Run("drone-hover", helpers.robot(), parse(TrainSettings, {"base": "base", **SMALL}, ADAPTING)), folder)
    folder.bind("sim", "")
    (folder.path / "robot.yaml").write_text(robot_file_text(helpers.robot()))
    return folder.path


@pytest.fixture
def folder(prepared, tmp_path):
    return Folder(shutil.copytree(prepared, tmp_path / "run"))


def test_a_whole_run_tests_learns_and_tests_again_each_time_from_rest_at_its_start(folder):
    bench, learner, schedule, offered = Bench(folder), Learner.load(folder), folder.schedule(), []
    for _ in schedule.stages:
        offered.append(folder.weights().values)
        bench.episode()
        while learner.work(folder):
            pass
    attempts = folder.attempts()
    assert (bench.loop.finished, bench.rig.violated) == (True, False)
    assert [(each.entry, each.whole, len(each.manual)) for each in attempts] == [(at, True, 500) for at in range(4)]
    for attempt, start, weights in zip(attempts, schedule.starts, offered, strict=True):
        assert np.linalg.norm(attempt.signals["position"][0] - start) < 0.2
        assert np.linalg.norm(attempt.signals["linear_velocity"][0]) < 0.25
        assert np.array_equal(attempt.weights, weights)
        np.testing.assert_allclose(attempt.signals["goal_position"], schedule.signals["goal_position"][attempt.entry])
    assert [each.bound for each in attempts] == pytest.approx([0.1, 0.11, 0.121, 0.1331])
    assert np.array_equal(schedule.starts[0], schedule.starts[3])
    assert not np.array_equal(offered[0][:-1], offered[3][:-1])
    assert judge_tests(bench.run, schedule, attempts)["before"]["metrics"]["median_final_error"] < 0.3


def test_the_robot_runs_the_learners_very_policy_and_explores_only_when_it_learns(folder):
    learner, bench = Learner.load(folder), Bench(folder)
    bench.episode()
    learner.policy.network[-1].weight.data.normal_(0, 0.1, generator=torch.Generator())
    learner.publish(folder)
    explorer, env = bench.loop._explorer, helpers.env()
    signals = {name: value.numpy() for name, value in env.sense().items()}
    expected = learner.policy(env.sense(), torch.zeros(1, learner.policy.memory_size))[0].detach().numpy()
    for explore in (False, True):
        explorer.begin(folder.weights().values, explore)
        assert np.allclose(explorer.step(signals), expected, atol=1e-4) != explore


def test_weights_that_arrive_during_an_episode_wait_and_bad_ones_are_ignored(folder):
    bench, first = Bench(folder), folder.weights().values
    bench.episode()
    bench.into_an_episode()
    folder.write_weights(Weights(first + 0.01, np.array(1)))
    assert np.array_equal(bench.episode().weights, first)
    folder.write_weights(Weights(first * np.nan, np.array(2)))
    assert np.array_equal(bench.episode().weights, first)
    (folder.path / "weights.npz").write_bytes(b"half a fi")
    assert np.array_equal(bench.episode().weights, first)


def test_a_persons_commands_override_are_stored_and_fill_half_of_each_batch(folder):
    bench = Bench(folder)
    rig, command = bench.rig, np.array([[10.5, 0, 0, 0.25]], np.float32)
    bench.into_an_episode()
    rig.sources.append(lambda: events.Manual(rig.now, command))
    rig.run(0.3)
    rig.sources.pop()
    attempt = bench.episode()
    assert attempt.ending == Ending.TAKEN_OVER
    assert attempt.manual.sum() >= 29
    assert attempt.signals["last_thrust"][1:][attempt.manual].tolist() == [[10.5]] * attempt.manual.sum()

    learner = Learner.load(folder)
    learner.work(folder)
    shown = learner._parts[1].sample(64, 1, 0.9)
    assert learner._parts[1].written == attempt.manual.sum() + 1
    assert shown.actions[shown.weights > 0].abs().amax(-1).min() > 0.01

    assert rig.request("arm").accepted
    again = bench.episode()
    assert (again.entry, again.whole) == (1, True), "a test that was taken over is not run again"


def test_a_broken_rule_ends_a_test_for_good_and_costs_the_learner_a_failure(folder):
    bench = Bench(folder, "always(height < 2.6)")
    bench.into_an_episode()
    bench.rig.loop._monitor.watch = lambda signals: {"rule:1"}
    attempt = bench.episode()
    assert (attempt.ending, bench.loop._entry) == (Ending.HELD, 1)
    assert attempt.corrected[-1]

    def last_step(ending):
        learner = Learner.load(folder)
        learner.take([attempt._replace(ending=ending)])
        return learner._parts[0].rows[len(attempt.manual) - 1, 0, -4:]

    reward, cost, failed, usable = last_step(Ending.HELD) - last_step(Ending.INTERRUPTED)
    assert (reward, cost, failed, usable) == (pytest.approx(-5), 0, 1, 0)
    assert last_step(Ending.HELD)[-1] == 1


def test_a_test_that_is_held_at_its_first_step_still_counts(folder):
    bench = Bench(folder)
    assert bench.rig.run(20, lambda: bench.loop._frames is not None)
    bench.rig.loop._raised.add("command_saturated")
    attempt = bench.episode()
    assert (attempt.entry, attempt.ending, attempt.corrected.tolist()) == (0, Ending.HELD, [True])


def test_an_interrupted_test_is_run_again_twice_at_most(folder):
    for _ in range(4):
        bench = Bench(folder)
        bench.into_an_episode()
        bench.loop.close()
    assert [(each.entry, each.repeat) for each in folder.attempts()] == [(0, 0), (0, 1), (0, 2), (1, 0)]


@pytest.mark.parametrize(
    ("rung", "cause", "ending"),
    [
        (Rung.FILTER, "fence", Ending.WHOLE),
        (Rung.PARK, "leaning_on_guard", Ending.HELD),
        (Rung.CUT, "control_lost", Ending.TAKEN_OVER),
        (Rung.HOLD, "command_stale", Ending.INTERRUPTED),
        (Rung.BLIND, "position_lost", Ending.INTERRUPTED),
        (Rung.PARK, "stop_requested", Ending.INTERRUPTED),
    ],
)
def test_the_cause_says_whose_doing_it_was(rung, cause, ending):
    assert ending_of(events.Decision(np.zeros((1, 4)), rung, cause, {})) is ending


def hovering(folder, entry, ending=Ending.WHOLE, steps=500, last_height=None):
    """An attempt that stays at its goal."""
    goal, env = folder.schedule().signals["goal_position"][entry, : steps + 1], helpers.env()
    signals = {name: value.repeat(steps + 1, 1).numpy() for name, value in env.sense().items()}
    signals |= {"goal_position": goal, "position": goal.copy(), "orientation": np.tile([0.0, 0, 0, 1], (steps + 1, 1))}
    signals["linear_velocity"][:] = 0
    if last_height is not None:
        signals["position"][-1, 2] = last_height
    flags = np.zeros(steps, bool)
    return Attempt(np.array(entry), np.array(0), np.array(ending), folder.weights().values, flags, flags, signals)


@pytest.mark.parametrize(
    ("after", "success", "violation"),
    [
        ([{}], 1, 0),
        ([{"ending": Ending.HELD, "steps": 30}], 0, 0),
        ([{"ending": Ending.TAKEN_OVER, "steps": 30}], 0, 0),
        ([{"ending": Ending.INTERRUPTED, "steps": 30}, {}], 1, 0),
        ([{"ending": Ending.INTERRUPTED, "steps": 30, "last_height": 99}, {}], 0, 1),
    ],
)
def test_the_verdict_keeps_what_went_badly_and_a_violation_is_status_1_on_a_real_robot(
    folder, handrail, monkeypatch, after, success, violation
):
    folder.bind("px4", "")
    for attempt in (hovering(folder, 0), *(hovering(folder, 3, **each) for each in after)):
        folder.add(attempt)
    monkeypatch.setattr(preparation, "export_weights", lambda *_: None)
    found = handrail.json("adapt", "base", "--driver", "px4", "--out", folder.path, "--resume", status=violation)
    assert (found["before"]["success_rate"], found["comparison"]["worse_episodes"]) == (1, 1 - success)
    assert (found["after"]["success_rate"], found["after"]["violation_rate"]) == (success, violation)
    assert found["after"]["metrics"]["median_final_error"] == 0
    counts = found["cut_short_by_stage"]
    cut = {each["ending"].name.lower(): 1 for each in after if each}
    assert counts["after"] == dict.fromkeys(("held", "taken_over", "interrupted"), 0) | cut
    assert not any(counts["before"].values())


def test_a_resumed_run_keeps_its_driver_and_its_spec(prepared, handrail, monkeypatch):
    specs, words = [], ("adapt", "base", "--out", "run", "--driver")
    monkeypatch.setattr(launch, "fly", lambda flight, *_: specs.append(flight.spec.read_text()) or Result({}))
    monkeypatch.setattr(launch, "require_installed", lambda driver: None)
    monkeypatch.setattr(LearnerProcess, "_start", lambda self: None)
    own = shutil.ignore_patterns("binding.npz")
    monkeypatch.setattr(
        preparation, "prepare", lambda *_: shutil.copytree(prepared, "run", False, own, dirs_exist_ok=True)
    )
    rule = "always(speed > 2 implies eventually[0, 1](speed < 2)) and eventually[0, 3](speed < 1)\n"
    Path("mine.rules").write_text(rule)
    handrail.json(*words, "sim", "--task", "drone-hover", "--spec", "mine.rules", status=1)
    Path("mine.rules").write_text("always(speed < 9)")
    handrail.json(*words, "sim", "--resume", status=1)
    assert specs == [rule, rule]
    assert "begun with --driver sim" in handrail.refusal(*words, "px4", "--resume")
    assert "leave out --spec" in handrail.refusal(*words, "sim", "--resume", "--spec", "mine.rules")
    Path("run/spec.rules").unlink()
    assert "spec.rules: cannot be read" in handrail.refusal(*words, "sim", "--resume")


def test_a_new_learner_and_a_new_robot_go_on_from_the_folder(folder):
    bench, learner = Bench(folder), Learner.load(folder)
    bench.episode()
    learner.work(folder)
    bench.episode()  # The learner is dead by now.
    bench.into_an_episode()
    bench.loop.close()

    successor = Learner.load(folder)
    assert torch.equal(flat_weights(successor.policy), flat_weights(learner.policy))
    successor.work(folder)
    assert successor.steps == sum(len(each.manual) for each in folder.attempts()) > 1000
    assert Bench(folder).episode().entry == 3


def test_the_explorer_holds_no_source_paths(folder):
    assert b".py" not in folder.explorer.read_bytes()


def test_the_stored_folder_still_runs_and_learns_on(tmp_path):
    folder = Folder(shutil.copytree(Path(__file__).parents[1] / "stored" / "adapt-1", tmp_path / "run"))
    first, second = folder.attempts()
    assert [(each.entry, each.ending) for each in (first, second)] == [(0, Ending.WHOLE), (1, Ending.HELD)]
    assert tuple(folder.binding()) == ("sim", True)
    PolicyFile(folder.start_policy).require_fit(load_robot(folder.path / "robot.yaml"))

    learner, bench = Learner.load(folder), Bench(folder, folder.spec.read_text())
    assert np.array_equal(flat_weights(learner.policy), folder.weights().values)
    signals, memory = helpers.env().sense(), torch.zeros(1, learner.policy.memory_size)
    bench.loop._explorer.begin(folder.weights().values, explore=False)
    found = bench.loop._explorer.step({name: value.numpy() for name, value in signals.items()})
    np.testing.assert_allclose(found, learner.policy(signals, memory)[0].detach(), atol=1e-4)

    bench.into_an_episode()
    bench.loop.close()
    assert folder.last().entry == 2
    assert learner.work(folder)
    assert judge_tests(bench.run, folder.schedule(), folder.attempts())["before"]["violation_rate"] == 0


def test_a_learner_that_diverges_publishes_nothing(folder):
    learner, before = Learner.load(folder), folder.checkpoint.read_bytes()
    learner.policy.log_std.data.fill_(np.nan)
    with pytest.raises(RunError, match="diverged"):
        learner.publish(folder)
    assert folder.checkpoint.read_bytes() == before


@pytest.mark.parametrize(
    ("bound", "corrected", "whole", "expected"),
    [(0.2, 5, True, 0.22), (0.22, 6, True, 0.2), (0.22, 0, False, 0.2), (0.49, 0, True, 0.5), (0.1, 50, True, 0.1)],
)
def test_the_bound_grows_only_while_interventions_are_rare(bound, corrected, whole, expected):
    ending = Ending.WHOLE if whole else Ending.HELD
    attempt = Attempt(0, 0, ending, np.array([bound]), np.zeros(100, bool), np.arange(100) < corrected, {})
    assert next_bound([attempt], AdaptSettings(), 0.5) == pytest.approx(expected)


def test_a_damaged_file_is_named_and_no_pickle_is_loaded(folder):
    np.savez(folder.path / "weights.npz", format=1, values=np.array([{}]), updates=0)
    with pytest.raises(UserError, match=r"weights\.npz: cut off, damaged"):
        folder.weights()
    np.savez(folder.path / "schedule.npz", format=2)
    with pytest.raises(UserError, match=r"schedule\.npz: .*format"):
        folder.schedule()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("zoo:car-race",), "cannot be learned on a robot"),
        (("reckless", "--task", "drone-hover"), "cannot be adapted"),
        (("zoo:drone-hover", "--episodes", 0), "episodes"),
        (("zoo:drone-hover", "--resume"), "holds no learner.safetensors"),
    ],
)
def test_a_slip_is_refused_before_anything_is_written(handrail, tmp_path, words, message):
    assert message in handrail.refusal("adapt", *words, "--driver", "sim", "--out", "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("driver", "rule", "message"),
    [
        ("sim", "always[0, 2](speed < 1)", "only a part of each episode"),
        ("sim", "always(tilt < 1) and not eventually[3, inf](speed > 1)", "only a part of each episode"),
        ("sim", "always(sped < 1)", "Did you mean 'speed'"),
        ("sim", "always(", "mine.rules: line 1"),
        ("unitree", "always(speed < 1)", "cannot carry"),
        ("sim", "always[0, inf](speed < 1)", "needs ROS 2"),
    ],
)
def test_the_spec_the_driver_and_ros_are_checked_before_anything_is_written(
    handrail, monkeypatch, driver, rule, message
):
    monkeypatch.setattr(launch, "find_spec", lambda name: None)
    Path("mine.rules").write_text(rule)
    words = ("base", "--task", "drone-hover", "--robot", "crazyflie", "--spec", "mine.rules", "--out", "run")
    assert message in handrail.refusal("adapt", *words, "--driver", driver)
    assert not Path("run").exists()


def learner_of(process):
    for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        with suppress(OSError):
            if "adapt.learner" in Path(f"/proc/{child}/cmdline").read_text():
                return int(child)
    return None


@pytest.mark.ros
def test_through_ros_killing_the_learner_harms_nothing_and_loses_no_episode(handrail, tmp_path):
    tolerant = {"command_periods": 10, "state_periods": 10, "latch": 1.5, "cut": 3}
    Path("robot.yaml").write_text(robot_file_text(helpers.robot(timeouts=tolerant)))
    Path("small.yaml").write_text(yaml.safe_dump(SMALL))
    words = ["adapt", "zoo:drone-hover", "--driver", "sim", "--out", "run"]
    more = ["--robot", "robot.yaml", "--config", "small.yaml", "--episodes", "1", "--namespace", f"test_{os.getpid()}"]
    folder, command = Folder(tmp_path / "run"), [sys.executable, "-m", "handrail", *words, *more, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not folder.attempts():
                time.sleep(0.1)
            if learner := process.poll() is None and learner_of(process):
                os.kill(learner, signal.SIGKILL)
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0, err
    found = json.loads(out)
    assert (found["learner_deaths"], found["launch"]["violation"], found["launch"]["parked"]) == (1, False, True)
    assert found["episodes"] == len(folder.attempts()) >= 3
    assert found["before"]["success_rate"] == 1
    assert handrail.json("eval", found["policy"], "--episodes", 10)["success_rate"] > 0.5
    assert "not empty" in handrail.refusal(*words)
    assert handrail.json("replay", tmp_path / "run" / "run.mcap")
