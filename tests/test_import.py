"""`handrail import` as a command: what it writes, and what it says about mistakes."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from foreign import OURS, POSE, imported, listed, measurements, own_config, save_network, words
from foreign import short_trial as short_trial
from helpers import long
from test_import_formats import SAR_BASE, deploy_config, sar_config

from handrail.robots.robot_file import load_robot


def test_the_result_is_an_ordinary_policy_file(handrail, tmp_path):
    save_network(18)
    assert "`handrail import` wraps" in handrail.refusal("inspect", "net.onnx")
    config = own_config(default_pose=[0, 1.0, -2.0] * 4)
    policy = imported(handrail, config, tmp_path / "net.onnx", path=tmp_path / "config.yaml")
    found, go2 = handrail.json("inspect", "policy.onnx"), load_robot("go2")
    policy.require_fit(go2)
    assert (found["task"], found["robot"], found["period_s"]) == ("quadruped-walk", "go2", 0.02)
    assert found["training"]["command"] == "handrail import net.onnx --config config.yaml --robot go2"
    assert not any(word in Path("policy.onnx").read_bytes() for word in (tmp_path.name.encode(), b"someone"))
    lower = 0.213 * (np.cos(0.8) + np.cos(0.7) - 2 * np.cos(1.0))
    assert policy.trained_robot().body.height == pytest.approx(go2.body.height - lower, abs=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_input_does_not_stay_in_the_memory(handrail, bad):
    save_network(36)
    history = {"length": 2, "order": "oldest_first", "layout": "by_term", "fill": "first"}
    policy = imported(handrail, own_config(history=history))
    signals = {name: value[None] for name, value in next(measurements(1)).items()}
    command, memory = policy.step(signals | {"angular_velocity": [[bad] * 3]}, np.zeros((1, policy.memory_size)))
    assert np.isfinite(command[0]).tolist() == [False] * 12 + [True] * 24
    assert np.isfinite(policy.step(signals, memory)[0]).all()


def test_every_mistake_is_named_at_once(handrail):
    save_network(18)
    config = own_config(
        joints=["FL_hip", *OURS[1:]],
        period=0.2,
        default_pose=[*listed(POSE, OURS)[:11], 0.0],
        stiffness=500,
        damping=[1, 2],
        observations=["base_lin_vel", "height_scan", "gravty", {"term": "gravity", "scale": [1, 2], "gain": 3}],
        history={"length": 2},
        action={"clip": [1, -1]},
    )
    refusal = handrail.refusal(*words(config))
    for part in (
        "net.onnx: cannot be imported with config.yaml",
        "has no joint FL_hip ",
        "does not drive the robot's FL_hip_joint",
        "period must be at most 0.05",
        "puts RR_calf_joint at 0, outside its range",
        "500, is past the robot's limits.stiffness",
        "damping: expected 12 numbers or one, not 2",
        "'base_lin_vel' needs the trunk's linear velocity, which the robot cannot measure",
        "'height_scan' needs heights above the ground",
        "unknown term 'gravty'. Did you mean 'gravity'?",
        "observations[4].scale: expected 3 numbers or one, not 2",
        "observations[4]: unknown key 'gain'",
        "history.order: missing. Valid: newest_first, oldest_first",
        "history.layout: missing",
        "history.fill: missing",
        "action.scale: missing",
        "action.clip: expected a number above 0",
    ):
        assert part in refusal
    assert "the network takes" not in refusal
    assert not Path("policy.onnx").exists()


def test_wrong_widths_are_named_with_their_parts(handrail):
    save_network(48, 10)
    refusal = handrail.refusal(*words(own_config(joints=[*OURS[:11], OURS[0]])))
    assert (
        "takes 48 numbers, and the config gives it 18: angular_velocity 3, goal_velocity 3, last_action 12" in refusal
    )
    assert "gives 10 actions, and the config has 12 joints" in refusal
    assert "FL_hip_joint would be driven twice" in refusal


@pytest.mark.parametrize(
    ("config", "more", "message"),
    [
        (None, [], "has none of mjlab's metadata, so it needs --config"),
        ({"seed": 1}, [], "not a config that can be imported"),
        (own_config(format=2), [], "format '2' is unknown"),
        (own_config(), ["--period", "0.01"], "--period is only for mjlab"),
        (own_config(), ["--robot", "panda"], "only a quadruped's policy can be imported"),
        (own_config(), ["--out", "./net.onnx"], "would replace net.onnx"),
        (own_config(observations=[{"term": "gait_phase", "cycles": 0}]), [], "must last two periods or more"),
        (own_config(history={"length": 10**9}), [], "is not a whole number from 1 to 200"),
        (sar_config(**SAR_BASE, wheel_indices=[3]), [], "wheels are not supported"),
        (sar_config(**SAR_BASE, num_observations=45), [], "says 45, but the terms of `observations` add up to 47"),
        (sar_config(**SAR_BASE, observations=["lin_vel"]), [], "'lin_vel' needs the trunk's linear velocity"),
        (sar_config(**SAR_BASE, observations_history=[0, 1]), [], "observations_history_priority: missing"),
        (deploy_config().replace("Position", "Velocity"), [], "found jointvelocityaction"),
        (deploy_config(use_gym_history=True, last_action={}), [], "needs as many steps of every term"),
    ],
)
def test_refusals(handrail, config, more, message):
    save_network(18)
    assert message in handrail.refusal(*words(config), *more)


JUNK = ("x", -1, 0, 0.5, 1e30, [], [[1], 2], {"a": 1}, [0, 0], None, float("nan"))


def spoiled(data):
    """Every way to leave out one value, at any depth, or to put junk in its place. Of a list, only the last."""
    for key in data if isinstance(data, dict) else [len(data) - 1]:
        inner = spoiled(data[key]) if isinstance(data[key], dict | list) and data[key] else ()
        for value in (*JUNK, *inner):
            yield {**data, key: value} if isinstance(data, dict) else [*data[:-1], value]
        yield {name: data[name] for name in data if name != key} if isinstance(data, dict) else data[:-1]


CLOCKED = ["last_action", {"term": "gait_phase", "cycles": [0.5], "clip": [[-1, 1]], "ages": [0], "scale": 1}]


@pytest.mark.parametrize("every", [197, long(5)])
@pytest.mark.parametrize(
    ("config", "width"),
    [
        (own_config(observations=CLOCKED), 14),
        (sar_config(**SAR_BASE), 47),
        (yaml.load(deploy_config(), yaml.BaseLoader), 111),
    ],
    ids=["own", "rl_sar", "unitree_rl_lab"],
)
def test_a_spoiled_config_is_imported_or_refused(handrail, config, width, every):
    save_network(width)
    assert {handrail.run(*words(each))[0] for each in list(spoiled(config))[::every]} in ({2}, {0, 2})


def test_the_config_in_the_manual(handrail):
    save_network(3 * 45)
    manual = (Path(__file__).parents[1] / "docs" / "import.md").read_text(encoding="utf-8")
    assert handrail.json(*words(manual.split("```yaml\n")[1].split("```")[0]))["read_as"] == "Handrail"
