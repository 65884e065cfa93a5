"""Run folders written by released versions. They are never edited: a new format adds a folder beside them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from handrail.evaluation.subject import Subject
from handrail.formats.settings import as_data
from handrail.formats.training import TrainSettings, read_train_settings
from handrail.policies.checkpoint import Checkpoint
from handrail.policies.trainer import Trainer
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot_file import load_robot, robot_as_data
from handrail.tasks.env import Env

STORED = Path(__file__).parent / "stored"


def each_run_with(file):
    runs = sorted(path.parent for path in STORED.glob(f"format-*/*/{file}"))
    return pytest.mark.parametrize("run", runs, ids=lambda run: f"{run.parent.name} {run.name}")


def assert_holds(loaded, stored):
    """A later release may add keys, but keeps every stored value."""
    for key, value in stored.items():
        if isinstance(value, dict):
            assert_holds(loaded[key], value)
        elif key != "format":
            assert np.array_equal(loaded[key], value), key


@each_run_with("checkpoint.safetensors")
def test_every_stored_value_is_read(run):
    checkpoint = Checkpoint.load(run / "checkpoint.safetensors")
    robot, settings = (yaml.safe_load((run / name).read_bytes()) for name in ("robot.yaml", "settings.yaml"))
    for loaded in (load_robot(run / "robot.yaml"), checkpoint.run.robot, Subject.find(str(run / "policy.onnx")).robot):
        assert_holds(robot_as_data(loaded), robot)
    for loaded in (read_train_settings(run / "settings.yaml", TrainSettings()), checkpoint.run.settings):
        assert_holds(as_data(loaded), settings)


@each_run_with("robot.yaml")
def test_every_value_of_a_stored_robot_file_is_read(run):
    assert_holds(robot_as_data(load_robot(run / "robot.yaml")), yaml.safe_load((run / "robot.yaml").read_bytes()))


@each_run_with("policy.onnx")
def test_the_policy_is_scored(run, handrail):
    summary = handrail.json("eval", run / "policy.onnx", "--episodes", 2, "--report", "report.html")
    assert (summary["task"], summary["episodes"], summary["violation_rate"]) == (run.name, 2, 0)


@each_run_with("checkpoint.safetensors")
def test_the_checkpoint_still_means_the_same_policy_and_trains_on(run, handrail, monkeypatch):
    shutil.copytree(run, "run", ignore=shutil.ignore_patterns("*.onnx"))
    steps = handrail.json("train", run.name, "--out", "run", "--resume")["steps"]
    stored, exported = Subject.find(str(run / "policy.onnx")), PolicyFile("run/policy.onnx")
    env, memory = Env(stored.make_task(8, 0)), np.zeros((8, exported.memory_size), np.float32)
    env.reset()
    for _ in range(20):
        signals = {name: value.numpy() for name, value in env.sense().items()}
        command, next_memory = stored.file.step(signals, memory)
        np.testing.assert_allclose(exported.step(signals, memory)[0], command, atol=1e-4)
        memory = next_memory
        env.step(env.task.tensor(command))

    monkeypatch.setattr(Trainer, "export", lambda *_: None)
    assert handrail.json("train", run.name, "--out", "run", "--resume", "--steps", 2 * steps)["steps"] == 2 * steps


def test_a_residual_of_the_off_policy_learner_still_means_the_same_and_trains_on(handrail, monkeypatch):
    """Its torch policy is compared in place of a new export, which takes seconds."""
    run = Path(shutil.copytree(STORED / "sac-residual-1", "run"))
    checkpoint, stored = Checkpoint.load(run / "checkpoint.safetensors"), Subject.find("run/policy.onnx")
    assert_holds(as_data(checkpoint.run.settings), yaml.safe_load((run / "settings.yaml").read_bytes()))
    trainer = Trainer(checkpoint.run, torch.device("cpu"))
    trainer.restore(checkpoint)
    env, memory = Env(stored.make_task(8, 0)), torch.zeros(8, stored.file.memory_size)
    env.reset()
    for _ in range(20):
        signals = env.sense()
        expected, _ = stored.file.step({name: value.numpy() for name, value in signals.items()}, memory.numpy())
        command, memory = (output.detach() for output in trainer.policy(signals, memory))
        np.testing.assert_allclose(command, expected, atol=1e-4)
        env.step(command)

    monkeypatch.setattr(Trainer, "export", lambda *_: None)
    assert handrail.json("train", stored.task, "--out", run, "--resume", "--steps", 128)["steps"] == 128
