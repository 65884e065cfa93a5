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

from handrail.evaluation.adaptation import judge_tests
from handrail.evaluation.rig import Rig
from handrail.evaluation.subject import Subject
from handrail.formats.errors import RunError, UserError
from handrail.formats.settings import parse
from handrail.formats.training import ADAPTING, AdaptSettings, TrainSettings
from handrail.policies.adapt.explorer import flat_weights
from handrail.policies.adapt.learner import Learner, next_bound
from handrail.policies.adapt.preparation import prepare
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.real import events
from handrail.real.adapt.folder import Attempt, Folder, Weights
from handrail.real.adapt.loop import AdaptLoop
from handrail.robots.robot_file import robot_file_text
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

    def __init__(self, folder):
        self.folder, self.run, self.goal = folder, Checkpoint.load(folder.checkpoint).run, None
        self.rig = Rig(Subject("base", None, self.run.task, self.run.robot), 0)
        self.loop = AdaptLoop(folder, self.run.robot, AtOnce(), np.random.default_rng(0))
        (first_goal,) = self.rig.sources
        self.rig.sources = [lambda: events.Goal(self.rig.now, self.goal) if self.goal else first_goal()]
        self.rig.policy = self._answer

    def _answer(self, observation):
        last = self.rig.decision
        command, self.goal = self.loop.answer(observation, last.rung, last.phase is Phase.MANUAL)
        return command, np.empty((1, 0))

    def episode(self):
        count = len(self.folder.attempts())
        while len(self.folder.attempts()) == count:
            assert self.rig.steps < 100_000, self.rig.decision
            self.rig.run(0.1)
        return self.folder.last()

    def into_an_episode(self):
        assert self.rig.run(20, lambda: len(self.loop._frames or ()) > 20)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("adapt"))
    prepare(Run("drone-hover", helpers.robot(), parse(TrainSettings, {"base": "base", **SMALL}, ADAPTING)), folder)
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
    assert not attempt.whole
    assert attempt.manual.sum() >= 29
    assert attempt.signals["last_thrust"][1:][attempt.manual].tolist() == [[10.5]] * attempt.manual.sum()

    learner = Learner.load(folder)
    learner.work(folder)
    shown = learner._parts[1].sample(64, 1, 0.9)
    assert learner._parts[1].written == attempt.manual.sum() + 1
    assert shown.actions[shown.weights > 0].abs().amax(-1).min() > 0.01

    assert rig.request("arm").accepted
    again = bench.episode()
    assert (again.entry, again.whole) == (0, True), "a test that was cut short is run again"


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
    attempt = Attempt(0, whole, np.array([bound]), np.zeros(100, bool), np.arange(100) < corrected, {})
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
