"""Small networks and configs, as other projects would write them, for the tests of `handrail import`."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from onnx import helper, numpy_helper

from handrail.real.policy_file import PolicyFile


@pytest.fixture(autouse=True)
def short_trial(monkeypatch):
    """For the modules that import it. They make their own comparisons, so the command's own may be brief."""
    monkeypatch.setattr("handrail.policies.imported.trial.STEPS", 16)


def legs(*order):
    return [f"{leg}_{part}_joint" for leg in order for part in ("hip", "thigh", "calf")]


OURS, MOTORS = legs("FL", "FR", "RL", "RR"), legs("FR", "FL", "RR", "RL")
BREADTH_FIRST = [OURS[3 * leg + part] for part in range(3) for leg in range(4)]
POSE = {name: (0.05, 0.8, -1.5)[at % 3] + 0.01 * at for at, name in enumerate(OURS)}
STIFFNESS = {name: 37.12345 + at for at, name in enumerate(OURS)}
DAMPING = {name: 0.0004 * (1 + at) for at, name in enumerate(OURS)}
SCALE = {name: 0.1 + 0.02 * at for at, name in enumerate(OURS)}


def listed(values, order):
    return [values[name] for name in order]


def moved(values, order, wanted):
    return np.asarray(values)[[order.index(name) for name in wanted]]


def save_graph(nodes, inputs, outputs, constants, path="net.onnx", opset=13, metadata=None):
    def ports(shapes):
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]

    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "net", ports(inputs), ports(outputs), weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)


def save_network(width, actions=12, shape=None, **more):
    """Writes net.onnx, for a batch of one. Returns the same network in numpy. Every input moves every action."""
    rng = np.random.default_rng(width)
    first, second = (
        rng.normal(0, rows**-0.5, (rows, to)).astype(np.float32) for rows, to in ((width, 16), (16, actions))
    )
    nodes = [
        helper.make_node("Flatten", ["obs"], ["flat"], doc_string="/home/someone/train.py"),
        helper.make_node("MatMul", ["flat", "first"], ["sums"]),
        helper.make_node("Elu", ["sums"], ["hidden"]),
        helper.make_node("MatMul", ["hidden", "second"], ["actions"]),
    ]
    weights = {"first": first, "second": second}
    save_graph(nodes, {"obs": shape or [1, width]}, {"actions": [1, actions]}, weights, **more)
    return lambda seen: np.where((sums := seen @ first) > 0, sums, np.expm1(sums.clip(None, 0))) @ second


def own_config(**changes):
    """It shows the network 18 numbers."""
    config = {
        "format": 1,
        "period": 0.02,
        "joints": OURS,
        "default_pose": listed(POSE, OURS),
        "stiffness": 20,
        "damping": 0.5,
        "observations": ["angular_velocity", "goal_velocity", "last_action"],
        "action": {"scale": 0.25},
    }
    return config | changes


def save_config(data, path="config.yaml"):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    Path(path).write_text(data if isinstance(data, str) else yaml.safe_dump(data, sort_keys=False))
    return path


def words(config=None, network="net.onnx", robot="go2", path="config.yaml"):
    chosen = [] if config is None else ["--config", save_config(config, path)]
    return ["import", network, *chosen, "--robot", robot, "--out", "policy.onnx"]


def imported(handrail, *arguments, **more):
    handrail.json(*words(*arguments, **more))
    return PolicyFile("policy.onnx")


def measurements(steps, seed=1):
    """Of one robot. Every seventh step is a hundred times too large."""
    rng = np.random.default_rng(seed)
    for step in range(steps):
        size, orientation = 100 if step % 7 == 6 else 1, rng.normal(size=4)
        yield {
            "joint_positions": listed(POSE, OURS) + size * rng.normal(0, 0.3, 12),
            "joint_velocities": size * rng.normal(0, 2, 12),
            "orientation": orientation / np.linalg.norm(orientation),
            "angular_velocity": size * rng.normal(0, 1, 3),
            "goal_velocity": size * rng.uniform(-1, 1, 3),
        }


def gravity(signals):
    from scipy.spatial.transform import Rotation

    return Rotation.from_quat(signals["orientation"]).inv().apply([0, 0, -1])


def assert_alike(policy, start, steps=24):
    """`start()` gives a function from one step's signals to the targets, in our order. Halfway, both are reset.

    The robot is the middle one of three, whose neighbours measure other things and are never reset.
    """
    memory = np.zeros((3, policy.memory_size))
    for step, rows in enumerate(zip(*(measurements(steps, seed) for seed in range(3)), strict=True)):
        if step in (0, steps // 2):
            memory[1], original = 0, start()
        command, memory = policy.step({name: np.stack([row[name] for row in rows]) for name in rows[0]}, memory)
        expected = original(rows[1])
        np.testing.assert_allclose(command[1, :12], expected, atol=1e-4 * abs(expected).max(), err_msg=f"step {step}")


def assert_gains(policy, stiffness=STIFFNESS, damping=DAMPING):
    found, robot = policy.run(policy.metadata.probes.inputs), policy.trained_robot()
    for key, gains in (("stiffness", stiffness), ("damping", damping)):
        assert (found[f"joint_{key}"] == np.float32(listed(gains, OURS))).all()
        assert robot.per_joint(key).tolist() == listed(gains, OURS)
