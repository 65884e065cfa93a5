"""Each config format, against its own project's way of running a policy, written out in numpy."""

from collections import deque
from pathlib import Path

import numpy as np
import pytest
import yaml
from foreign import (
    BREADTH_FIRST,
    DAMPING,
    MOTORS,
    OURS,
    POSE,
    SCALE,
    STIFFNESS,
    assert_alike,
    assert_gains,
    gravity,
    imported,
    legs,
    listed,
    measurements,
    moved,
    own_config,
    save_config,
    save_graph,
    save_network,
    words,
)
from foreign import short_trial as short_trial
from helpers import long
from onnx import helper

from handrail.real.policy_file import PolicyFile

SAR_ORDER = legs("RL", "FR", "RR", "FL")
SAR_BASE = {"dt": 0.005, "decimation": 4, "joint_names": MOTORS}
SAR_PATH = "dog/walk/config.yaml"


def sar_config(**changes):
    config = {
        "num_observations": 47,
        "observations": ["commands", "ang_vel", "gravity_vec", "dof_pos", "dof_vel", "actions", "g1_phase"],
        "observations_history": [],
        "clip_obs": 1.5,
        "clip_actions_lower": [-0.5] * 12,
        "clip_actions_upper": [0.4 + 0.05 * at for at in range(12)],
        "rl_kp": listed(STIFFNESS, SAR_ORDER),
        "rl_kd": listed(DAMPING, SAR_ORDER),
        "num_of_dofs": 12,
        "action_scale": listed(SCALE, SAR_ORDER),
        "wheel_indices": [],
        "ang_vel_scale": 0.3,
        "dof_pos_scale": 1.1,
        "dof_vel_scale": 0.07,
        "commands_scale": [2, 1.5, 0.5],
        "default_dof_pos": listed(POSE, SAR_ORDER),
        "joint_mapping": [MOTORS.index(name) for name in SAR_ORDER],
    }
    return {"dog/walk": config | changes}


@pytest.mark.parametrize(("ages", "priority"), [([0, 1, 2], "time"), ([3, 1, 0], "term"), long([], "time")])
def test_rl_sar(handrail, ages, priority):
    network = save_network(47 * (len(ages) or 1))
    config = sar_config(observations_history=ages, observations_history_priority=priority)
    save_config({"dog": SAR_BASE | {"num_of_dofs": 12, "joint_mapping": list(range(12))}}, "dog/base.yaml")
    policy, pose = imported(handrail, config, path=SAR_PATH), np.array(listed(POSE, SAR_ORDER))

    def start():
        action, frames = np.zeros(12), [np.zeros(47)] * 4

        def step(signals):
            angle = 2 * np.pi * (len(frames) - 3) * 0.02 / 0.8
            parts = [
                signals["goal_velocity"] * [2, 1.5, 0.5],
                signals["angular_velocity"] * 0.3,
                gravity(signals),
                (moved(signals["joint_positions"], OURS, SAR_ORDER) - pose) * 1.1,
                moved(signals["joint_velocities"], OURS, SAR_ORDER) * 0.07,
                action,
                [np.sin(angle), np.cos(angle)],
            ]
            frames.insert(0, np.concatenate(parts).clip(-1.5, 1.5))
            chosen = np.array(frames)[ages or [0]]
            blocks = [chosen] if priority == "time" else np.split(chosen, [3, 6, 9, 21, 33, 45], axis=1)
            action[:] = network(np.concatenate(blocks, axis=None)).clip(-0.5, 0.4 + 0.05 * np.arange(12))
            return moved(pose + action * listed(SCALE, SAR_ORDER), SAR_ORDER, OURS)

        return step

    assert_alike(policy, start)
    assert_gains(policy)
    assert policy.trained_robot().per_joint("default").tolist() == listed(POSE, OURS)


def test_rl_sar_without_its_base_file(handrail):
    save_network(47)
    refusal = handrail.refusal(*words(sar_config(), path=SAR_PATH))
    assert "keeps dt, decimation, joint_names in base.yaml, and there is no" in refusal
    assert (refusal.count(" - "), "dog/base.yaml" in refusal) == (1, True)
    save_config({"cat": SAR_BASE | {"num_of_dofs": 12}}, "dog/base.yaml")
    assert "has no section 'dog'" in handrail.refusal(*words(sar_config(), path=SAR_PATH))
    assert "this is rl_sar's base.yaml" in handrail.refusal(*words(Path("dog/base.yaml").read_text()))

    found = handrail.json(*words(sar_config(**SAR_BASE | {"decimation": 2}), path=SAR_PATH))
    assert (found["period_s"], found["notes"]) == (0.01, ["To run it, the robot file needs `period: 0.01`, not 0.02."])
    assert "it runs every 0.01 s and the robot every 0.02 s" in handrail.refusal(
        "eval", "policy.onnx", "--robot", "go2"
    )


def deploy_config(**observations):
    def term(size, scale, **more):
        return {"params": {}, "clip": None, "scale": [scale] * size, "history_length": 3} | more

    action = {
        "clip": [[POSE[name] - 0.2, POSE[name] + 0.3] for name in BREADTH_FIRST],
        "scale": listed(SCALE, BREADTH_FIRST),
        "offset": [POSE[name] + 0.05 for name in BREADTH_FIRST],
        "joint_ids": "SLICE",
    }
    config = {
        "joint_ids_map": [MOTORS.index(name) for name in BREADTH_FIRST],
        "step_dt": 0.02,
        "stiffness": listed(STIFFNESS, MOTORS),
        "damping": listed(DAMPING, MOTORS),
        "default_joint_pos": listed(POSE, BREADTH_FIRST),
        "commands": {
            "base_velocity": {"ranges": {"lin_vel_x": [-0.4, 0.9], "lin_vel_y": [-0.2, 0.2], "heading": None}}
        },
        "actions": {"JointPositionAction": action},
        "observations": {
            "base_ang_vel": term(3, 0.2, clip=[-1, 2]),
            "projected_gravity": term(3, 1),
            "velocity_commands": term(3, 2),
            "joint_pos_rel": term(12, 1),
            "joint_vel_rel": term(2, 0.05, params={"asset_cfg": {"joint_ids": [7, 1]}}),
            "last_action": term(12, 1),
            "gait_phase": term(2, 1, params={"period": 0.3}),
        }
        | observations,
    }
    text = yaml.safe_dump(config, sort_keys=False)
    return text.replace("SLICE", "!!python/object/apply:builtins.slice [null, null, null]")


class LabHistory:
    """As Isaac Lab and mjlab keep it: a ring for each term, oldest first, which the first value fills."""

    def __init__(self, lengths):
        self.rings = [deque(maxlen=length) for length in lengths]

    def push(self, parts, by_time=False):
        for ring, part in zip(self.rings, parts, strict=True):
            ring.extend([np.array(part)] * (1 if ring else ring.maxlen))
        return np.concatenate([np.array(ring) for ring in self.rings], axis=1 if by_time else None).ravel()


@pytest.mark.parametrize("switched", [False, long(True)])
def test_unitree_rl_lab(handrail, switched):
    network = save_network(3 * 37)
    policy = imported(handrail, deploy_config(**{"scale_first": True, "use_gym_history": True} if switched else {}))
    pose = np.array(listed(POSE, BREADTH_FIRST))

    def start():
        action, history, times = np.zeros(12), LabHistory([3] * 7), iter(0.02 * np.arange(99))

        def step(signals):
            rates, angle = signals["angular_velocity"], 2 * np.pi * next(times) / 0.3
            parts = [
                (0.2 * rates).clip(-1, 2) if switched else 0.2 * rates.clip(-1, 2),
                gravity(signals),
                2 * signals["goal_velocity"].clip([-0.4, -0.2, -np.inf], [0.9, 0.2, np.inf]),
                moved(signals["joint_positions"], OURS, BREADTH_FIRST) - pose,
                0.05 * moved(signals["joint_velocities"], OURS, BREADTH_FIRST)[[7, 1]],
                action,
                [np.sin(angle), np.cos(angle)],
            ]
            action[:] = network(history.push(parts, by_time=switched))
            targets = (action * listed(SCALE, BREADTH_FIRST) + pose + 0.05).clip(pose - 0.2, pose + 0.3)
            return moved(targets, BREADTH_FIRST, OURS)

        return step

    assert_alike(policy, start)
    assert_gains(policy)


def test_a_key_that_a_fork_has_added_is_pointed_out(handrail):
    save_network(3 * 37)
    (note,) = handrail.json(*words(deploy_config(last_action={"history_length": 3, "delay": 2})))["notes"]
    assert note.startswith("observations.last_action: delay is not")


def mjlab_metadata(**changes):
    def row(values):
        return ",".join(map(str, listed(values, MOTORS)))

    metadata = {
        "run_path": "/home/someone/logs",
        "joint_names": ",".join(MOTORS),
        "joint_stiffness": row(STIFFNESS),
        "joint_damping": row(DAMPING),
        "default_joint_pos": row(POSE),
        "observation_names": "base_ang_vel,projected_gravity,joint_pos,joint_vel,actions,command",
        "action_scale": "0.25",
    }
    return metadata | {key if key in metadata else f"observation_terms_{key}": text for key, text in changes.items()}


@pytest.mark.parametrize(
    ("lengths", "flat", "scale", "clip"),
    [
        ([2, 0, 3, 0, 0, 0], 1, "0.500;1.000;2.000", "-1.000;2.000" + ",-inf;inf" * 5),
        ([2] * 6, 0, "[0.5, 1.0, 2.0]", "[-1.0, 2.0]" + ",[-inf, inf]" * 5),
    ],
)
def test_mjlab(handrail, lengths, flat, scale, clip):
    metadata = mjlab_metadata(
        scale=f"{scale},1.000,1.000,0.050,1.000,1.000",
        clip=clip,
        history_length=",".join(f"{length:.3f}" for length in lengths),
        flatten_history_dim=",".join([f"{flat:.3f}"] * 6),
    )
    lengths = np.maximum(lengths, 1).tolist()
    network = save_network(
        np.dot(lengths, [3, 3, 12, 12, 12, 3]).item(), shape=not flat and [1, 2, 45], metadata=metadata
    )
    policy, pose = imported(handrail), np.array(listed(POSE, MOTORS))

    def start():
        action, history = np.zeros(12), LabHistory(lengths)

        def step(signals):
            parts = [
                signals["angular_velocity"].clip(-1, 2) * [0.5, 1, 2],
                gravity(signals),
                moved(signals["joint_positions"], OURS, MOTORS) - pose,
                0.05 * moved(signals["joint_velocities"], OURS, MOTORS),
                action,
                signals["goal_velocity"],
            ]
            action[:] = network(history.push(parts, by_time=not flat))
            return moved(pose + 0.25 * action, MOTORS, OURS)

        return step

    assert_alike(policy, start)
    assert_gains(policy)
    assert b"someone" not in Path("policy.onnx").read_bytes()


def test_mjlab_says_what_it_assumes_and_refuses_false_gains(handrail):
    save_network(45, metadata=mjlab_metadata())
    assert "scales" in (notes := handrail.json(*words())["notes"])[0]
    assert "taken to be 0.02 s" in notes[1]
    assert handrail.json(*words(), "--period", "0.01")["period_s"] == 0.01
    changes = {"joint_stiffness": "1.000", "joint_damping": "0.000", "observation_names": "base_lin_vel,height_scan"}
    save_network(45, metadata=mjlab_metadata(**changes))
    refusal = handrail.refusal(*words())
    assert all(part in refusal for part in ("torque motor", "'base_lin_vel' needs", "'height_scan' needs"))


@pytest.mark.parametrize(
    ("order", "layout", "fill", "second", "after_reset"),
    [
        ("newest_first", "by_time", "zeros", [2, 2, 2, 20, 1, 1, 1, 10, 0, 0, 0, 0], [6, 6, 6, 60] + [0] * 8),
        ("oldest_first", "by_term", "first", [1, 1, 1, 1, 1, 1, 2, 2, 2, 10, 10, 20], [6] * 9 + [60] * 3),
        long("oldest_first", "by_time", "zeros", [0, 0, 0, 0, 1, 1, 1, 10, 2, 2, 2, 20], [0] * 8 + [6, 6, 6, 60]),
        long("newest_first", "by_term", "first", [2, 2, 2, 1, 1, 1, 1, 1, 1, 20, 10, 10], [6] * 9 + [60] * 3),
    ],
)
def test_the_whole_history_on_every_step(handrail, order, layout, fill, second, after_reset):
    """The network hands its observation on unchanged. The inputs are ramps, and step 5 follows a reset."""
    save_graph([helper.make_node("Identity", ["obs"], ["out"])], {"obs": [1, 12]}, {"out": [1, 12]}, {})
    config = own_config(
        observations=["angular_velocity", {"term": "joint_velocities", "joints": ["RL_calf_joint"], "scale": 10}],
        history={"length": 3, "order": order, "layout": layout, "fill": fill},
        action={"scale": 1, "offset": 0},
    )
    policy, found = imported(handrail, config), []
    for step, signals in enumerate(measurements(9)):
        if step in (0, 5):
            memory, first = np.zeros((1, policy.memory_size)), step + 1
        signals["angular_velocity"][:] = signals["joint_velocities"][8] = step + 1
        command, memory = policy.step({name: value[None] for name, value in signals.items()}, memory)
        found.append(command[0, :12].tolist())
        ramp = [value if value >= first else first * (fill == "first") for value in (step + 1, step, step - 1)]
        table = np.outer(ramp if order == "newest_first" else ramp[::-1], [1, 1, 1, 10])
        assert (
            found[-1] == np.concatenate([table] if layout == "by_time" else [table[:, :3], table[:, 3]], None).tolist()
        )
    assert (found[1], found[5]) == (second, after_reset)


def test_own_config_and_its_record(handrail):
    network, order = save_network(31), list(np.random.default_rng(0).permutation(OURS).tolist())
    config = own_config(
        joints=order,
        default_pose=listed(POSE, order),
        stiffness=listed(STIFFNESS, order),
        damping=listed(DAMPING, order),
        observations=[
            {"term": "joint_positions", "joints": MOTORS, "clip": 3, "scale": 2, "clip_scaled": [-4, 5]},
            "gravity",
            "last_action",
            {"term": "gait_phase", "cycles": [0.5, 0.2], "start": 0.1, "still": 0.9},
        ],
        action={"scale": listed(SCALE, order), "clip": 1.2, "target_clip": [-1.5, 1]},
    )

    def start():
        action, times = np.zeros(12), iter(0.1 + 0.02 * np.arange(99))

        def step(signals):
            slow, fast = 2 * np.pi * next(times) / np.array([0.5, 0.2])
            clock = np.array([np.sin(slow), np.cos(slow), np.sin(fast), np.cos(fast)])
            positions = (2 * moved(signals["joint_positions"], OURS, MOTORS).clip(-3, 3)).clip(-4, 5)
            seen = [positions, gravity(signals), action, clock * (np.linalg.norm(signals["goal_velocity"]) >= 0.9)]
            action[:] = network(np.concatenate(seen)).clip(-1.2, 1.2)
            return moved(action * listed(SCALE, order) + listed(POSE, order), order, OURS).clip(-1.5, 1)

        return step

    policy = imported(handrail, config)
    assert_alike(policy, start)
    assert_gains(policy)
    assert imported(handrail, policy.metadata.training["imported"]["config"]).sha256 == policy.sha256


@pytest.mark.public_data
def test_a_humanoids_deploy_file_is_read_and_refused_for_its_joints(handrail, public_data):
    save_network(480, 29)
    refusal = handrail.refusal(*words(), "--config", public_data / "policies/unitree_rl_lab_g1_deploy.yaml")
    assert refusal.endswith("unitree_rl_lab's: - joint_ids_map: has 29 joints, and the robot has 12")


@pytest.mark.public_data
@pytest.mark.parametrize(("network", "speed"), [("himloco/himloco.onnx", 0.62), long("robot_lab/policy.onnx", 0.65)])
def test_published_policies_walk_the_makers_model_in_plain_mujoco(handrail, monkeypatch, public_data, network, speed):
    monkeypatch.setattr("handrail.policies.imported.trial.STEPS", 200)
    mujoco = pytest.importorskip("mujoco")
    network = public_data / "policies/go2" / network
    handrail.json(*words(network=network), "--config", network.with_name("config.yaml"))
    policy, spec = PolicyFile("policy.onnx"), mujoco.MjSpec.from_file(str(public_data / "robots/go2/go2.xml"))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    model, memory, speeds = spec.compile(), np.zeros((1, policy.memory_size)), []
    data, joints = mujoco.MjData(model), [model.joint(name) for name in OURS]
    places, axes = ([int(getattr(joint, key)[0]) for joint in joints] for key in ("qposadr", "dofadr"))
    motors = [model.actuator_trnid[:, 0].tolist().index(joint.id) for joint in joints]
    data.qpos[2], data.qpos[places] = 0.34, policy.trained_robot().per_joint("default")
    for _ in range(250):
        signals = {
            "joint_positions": data.qpos[None, places],
            "joint_velocities": data.qvel[None, axes],
            "orientation": data.qpos[None, [4, 5, 6, 3]],
            "angular_velocity": data.qvel[None, 3:6],
            "goal_velocity": [[0.7, 0, 0]],
        }
        command, memory = policy.step(signals, memory)
        targets, stiffness, damping = command.reshape(3, 12)
        for _ in range(round(0.02 / model.opt.timestep)):
            data.ctrl[motors] = stiffness * (targets - data.qpos[places]) - damping * data.qvel[axes]
            mujoco.mj_step(model, data)
        speeds.append(data.xmat[1, ::3] @ data.qvel[:3])
    assert np.mean(speeds[75:]) == pytest.approx(speed, abs=0.04)
