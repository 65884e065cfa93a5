"""Residuals: they start as their base, stay within their bound, export with it, and learn."""

import shutil

import helpers
import numpy as np
import pytest
import torch
import yaml

from handrail.formats.arrays import NUMPY
from handrail.policies.assembly import prepare
from handrail.real.policy_file import PolicyFile
from handrail.zoo import locate

ROBOTS = {"drone-track": "crazyflie", "car-drive": "sedan", "car-race": "f1tenth", "quadruped-walk": "go2"}
ROBOTS |= dict.fromkeys(("arm-reach", "arm-pick", "arm-insert"), "panda")


def residual(task, base="base", **changes):
    files = {} if base == "base" else {"base": locate(base).read_bytes()}
    return helpers.trainer(helpers.tiny_run(task, helpers.robot(ROBOTS[task]), files=files, base=base, **changes))


def corrections(trainer, step, base, steps=12):
    """What `step` adds to the commands of `base`, which runs on its own memory and drives."""
    env = helpers.env(trainer.run.robot, 3, task=trainer.run.task)
    memory, own = (np.zeros((3, size), np.float32) for size in (trainer.policy.memory_size, base.memory_size))
    found = []
    for _ in range(steps):
        signals = {name: value.numpy().copy() for name, value in env.sense().items()}
        (command, memory), (expected, own) = step(signals, memory), base.step(signals, own)
        found.append(command - expected)
        env.step(env.task.tensor(expected))
    return np.array(found)


def in_torch(policy):
    @torch.no_grad()
    def step(signals, memory):
        outputs = policy({name: torch.from_numpy(value) for name, value in signals.items()}, torch.from_numpy(memory))
        return [output.numpy() for output in outputs]

    return step


@pytest.mark.parametrize("task", ROBOTS)
def test_on_every_robot_it_starts_as_exactly_its_base(task):
    trainer = residual(task, f"zoo:{task}", algo="sac")
    assert not corrections(trainer, in_torch(trainer.policy), PolicyFile(f"zoo:{task}")).any()
    trainer = residual(task)
    found = corrections(trainer, in_torch(trainer.policy), trainer.run.robot.base(NUMPY))
    np.testing.assert_allclose(found, 0, atol=2e-3)  # Torch and numpy round differently.


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_whatever_the_weights_it_adds_no_more_than_its_bound(algo):
    trainer = residual("drone-track", "zoo:drone-track", algo=algo, residual={"bound": 0.1})
    trainer.policy.network[-1].bias.data.copy_(torch.tensor([1e3, -1e3, 1e3, -1e3]))
    found = corrections(trainer, in_torch(trainer.policy), PolicyFile("zoo:drone-track"))
    low, rest, high = map(np.array, trainer.run.robot.command_range)
    np.testing.assert_allclose(np.abs(found).max((0, 1)), 0.1 * np.abs([high, low, high, low] - rest).diagonal(), 1e-3)


@pytest.mark.parametrize(
    "task", ["drone-track", *(helpers.long(task) for task in ROBOTS if task != "drone-track")], ids=str
)
@pytest.mark.parametrize("classical", [True, False])
def test_base_and_residual_are_one_file(task, classical, tmp_path):
    trainer = residual(task, "base" if classical else f"zoo:{task}")
    trainer.iterate()
    trainer.export(tmp_path / "policy.onnx", {})
    base = trainer.run.robot.base(NUMPY) if classical else PolicyFile(f"zoo:{task}")
    expected = corrections(trainer, in_torch(trainer.policy), base)
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(
        corrections(trainer, PolicyFile(tmp_path / "policy.onnx").step, base), expected, atol=1e-3
    )


def test_every_option_in_one_command_and_a_resume_without_the_bases_file(handrail, tmp_path):
    shutil.copy(locate("zoo:drone-hover"), "old.onnx")
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(helpers.TINY))
    (tmp_path / "my.rules").write_text("far: always(goal_distance > 2)")
    options = ("--base", "old.onnx", "--guide", "base", "--guard", "on", "--spec", "my.rules", "--algo", "sac")
    status, out, _ = handrail.run(
        "train", "drone-hover", "--out", "run", "--config", "tiny.yaml", "--steps", 256, *options
    )
    assert status == 0
    assert "The cost limit of 0.02 was NOT met" in out

    (tmp_path / "old.onnx").unlink()
    found = handrail.json("train", "drone-hover", "--out", "run", "--resume", "--steps", 512)
    assert (found["steps"], found["violations"], found["cost_limit_met"]) == (512, 0, False)
    assert handrail.json("eval", found["policy"], "--episodes", 10)["success_rate"] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--base", "zoo:car-race"), "f1tenth"),
        (("--base", "absent.onnx"), "absent.onnx"),
        (("--guide", "zoo:drone-hoover"), "zoo:drone-hover"),
        (("--algo", "dqn"), "ppo, residual, sac"),
        (("--cost-limit", -1), "limit"),
        (("--demonstrations", "data"), "--algo sac"),
    ],
)
def test_a_slip_is_refused_and_leaves_no_run(handrail, tmp_path, options, message):
    assert message in handrail.refusal("train", "drone-hover", "--out", "run", *options)
    assert not list(tmp_path.glob("run/*"))


def test_the_episodes_that_the_base_failed_come_back_as_often_as_asked():
    heavy = helpers.robot(randomisation={"wind": [0, 9]})
    run = helpers.tiny_run(body=heavy, base="base", residual={"trials": 32, "hard_share": 0.4})
    collector = helpers.trainer(run).learner.collector
    prepare(collector)
    env, hard = collector.env, collector.env.revisit
    failed, passed = (hard.cases[hard.failed == flag, -3:] for flag in (1, 0))
    assert min(len(failed), len(passed)) > 3

    goals = []
    for _ in range(50):
        env.reset()
        goals.append(env.truth()["goal_position"].clone())
    share, never = ((torch.cat(goals)[:, None] == old).all(-1).any(-1).float().mean() for old in (failed, passed))
    assert (share, never) == (pytest.approx(0.4, abs=0.05), 0)


def test_a_guide_drives_less_and_less_and_its_steps_teach_nothing():
    run = helpers.tiny_run(guide="base", jump_start={"steps": 16 * 1000})
    collector = helpers.trainer(run).learner.collector
    early, _, _, late = (collector.collect(400) for _ in range(4))
    assert early.guided.float().mean() > 0.4
    assert not late.guided.any()
    assert not (early.guided & (early.failed | early.screened()[1])).any()


def test_it_learns_what_its_base_does_not_know():
    loaded = helpers.robot(randomisation={"mass": [1.25, 1.25], "wind": [0, 0]})
    run = helpers.tiny_run("drone-track", loaded, 40, base="base", ppo={"worlds": 128, "horizon": 32})
    before, after = (
        helpers.scored(make(run)).metrics["rms_error"].values for make in (helpers.trainer, helpers.trained)
    )
    assert np.median(after) < 0.8 * np.median(before)
