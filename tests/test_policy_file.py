"""Export, and the file that it writes."""

import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import helpers
import numpy as np
import onnx
import pytest
import torch

from handrail import zoo
from handrail.formats.errors import UserError
from handrail.policies import export
from handrail.policies.trainer import Trainer
from handrail.real.policy_file import PolicyFile

ROOT = Path(__file__).parents[1]
HOVER = zoo.locate("zoo:drone-hover")


@pytest.fixture(scope="module", params=[("drone-hover", "motor_speeds", 0), ("drone-track", "body_rates", 3)], ids=str)
def exported(request, tmp_path_factory):
    task, control, history = request.param
    trainer = Trainer(
        helpers.tiny_run(task, helpers.robot(control=control), policy={"history": history}), torch.device("cpu")
    )
    trainer.iterate()
    with torch.no_grad():
        trainer.policy.network[-1].weight.mul_(30)  # Large enough for the actions to saturate.
    path = tmp_path_factory.mktemp("export") / "policy.onnx"
    trainer.export(path, {})
    return trainer, path


@pytest.mark.parametrize("count", [1, 5])
def test_the_file_matches_torch_with_each_keeping_its_own_memory(exported, count):
    trainer, path = exported
    file, env = PolicyFile(path), helpers.env(trainer.run.robot, count, task=trainer.run.task)
    low, _, high = np.array(trainer.run.robot.command_range, np.float32)
    for step in range(200):
        if step % 100 == 0:
            env.reset()
            ours, theirs = torch.zeros(count, file.memory_size), np.zeros((count, file.memory_size), np.float32)
        signals = {
            name: value * (100 if step % 25 == 24 and "velocity" in name else 1) for name, value in env.sense().items()
        }
        with torch.no_grad():
            command, ours = trainer.policy(signals, ours)
        found, theirs = file.step({name: value.numpy() for name, value in signals.items()}, theirs)
        np.testing.assert_allclose(found, command, atol=1e-3 * high.max())
        assert ((found >= low - 1e-5) & (found <= high + 1e-5)).all()
        env.step(command)


def test_nan_does_not_stay_in_the_memory(exported):
    file = PolicyFile(exported[1])
    inputs = {name: np.array(value) for name, value in file.metadata.probes.inputs.items()}
    inputs["position"][0, 0] = inputs["memory"][1, 0] = np.nan
    assert np.isfinite(file.run(inputs)["next_memory"]).all()


def test_the_file_stands_alone_and_names_no_folder(exported):
    _, path = exported
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert list(path.parent.iterdir()) == [path]
    assert (model.ir_version, [entry.version for entry in model.opset_import]) == (9, [18])
    assert not any(word.encode() in path.read_bytes() for word in (str(ROOT), "site-packages", ".py"))


def test_export_writes_nothing_when_the_file_would_differ(exported, tmp_path, monkeypatch):
    to_onnx = export.to_onnx

    def slightly_wrong(module, *rest):
        with torch.no_grad():
            module.policy.network[-1].bias.add_(0.01)
        return to_onnx(module, *rest)

    monkeypatch.setattr(export, "to_onnx", slightly_wrong)
    with pytest.raises(export.ExportError):
        exported[0].export(tmp_path / "policy.onnx", {})
    assert list(tmp_path.iterdir()) == []


def test_names_units_and_frames():
    metadata = json.loads(onnx.load(zoo.locate("zoo:drone-track")).metadata_props[0].value)
    assert (metadata["format"], metadata["robot"], metadata["task"], metadata["period_s"]) == (
        1,
        "crazyflie",
        "drone-track",
        0.01,
    )
    assert [(port["name"], port["unit"], port["frame"]) for port in metadata["inputs"] + metadata["outputs"]] == [
        ("position", "m", "world"),
        ("orientation", "quaternion xyzw", "world"),
        ("linear_velocity", "m/s", "world"),
        ("angular_velocity", "rad/s", "body"),
        ("goal_position", "m", "world"),
        ("goal_velocity", "m/s", "world"),
        ("goal_acceleration", "m/s^2", "world"),
        ("memory", "", ""),
        ("thrust", "m/s^2", "body"),
        ("body_rates", "rad/s", "body"),
        ("next_memory", "", ""),
    ]
    assert metadata["trained_on"]["randomisation"]["rate_gain"] == [10, 200]


def edited(change):
    model = onnx.load(HOVER)
    metadata = json.loads(model.metadata_props[0].value)
    change(model, metadata)
    if model.metadata_props:
        model.metadata_props[0].value = json.dumps(metadata)
    return model.SerializeToString()


def negate_weights(model, metadata):
    weights = next(tensor for tensor in model.graph.initializer if list(tensor.dims) == [64, 64])
    weights.raw_data = (-np.frombuffer(weights.raw_data, np.float32)).tobytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: HOVER.read_bytes()[:9000], "cut off, damaged or not an ONNX file"),
        (lambda: b"", "cut off"),
        (lambda: b"PK\3\4 a torch archive", "not an ONNX file"),
        (lambda: edited(lambda model, _: model.ClearField("metadata_props")), "no Handrail policy"),
        (lambda: edited(lambda _, metadata: metadata.update(format=2)), "format 2 is unknown"),
        (lambda: edited(lambda _, metadata: metadata.pop("period_s")), "missing period_s"),
        (lambda: edited(lambda _, metadata: metadata["inputs"].pop(0)), "does not describe its inputs"),
        (lambda: edited(lambda _, metadata: metadata["probes"].update(inputs={})), "test inputs cannot be run"),
        (lambda: edited(lambda _, metadata: metadata["training"].update(seed=np.nan)), "with finite numbers"),
        (lambda: edited(negate_weights), "damaged: it no longer gives the thrust"),
    ],
)
def test_a_bad_file_is_refused(content, message, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(content())
    with pytest.raises(UserError, match=f"bad.onnx: .*{message}"):
        PolicyFile(tmp_path / "bad.onnx")


def test_unknown_metadata_keys_are_passed_over():
    def add_keys(_, metadata):
        for section in (metadata, metadata["probes"], metadata["inputs"][0]):
            section["joints"] = []

    assert PolicyFile("new", edited(add_keys)).metadata == PolicyFile(HOVER).metadata


def test_motor_speeds_do_not_carry_over_to_another_craft(exported):
    trainer, path = exported
    iris = helpers.robot("iris", control=trainer.run.robot.control)
    with pytest.raises(UserError, match=r"at rest with \[1789") if iris.control == "motor_speeds" else nullcontext():
        PolicyFile(path).require_fit(iris)


def test_a_robot_that_does_not_fit_is_refused_with_every_reason():
    with pytest.raises(UserError, match=r"every 0\.02 s; it commands thrust.*takes motor_speeds.*needs goal_position"):
        PolicyFile(HOVER).require_fit(helpers.robot(period=0.02, control="motor_speeds"), ())


HIDE = """
import sys
from importlib.machinery import PathFinder

class Hiding(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in {modules!r} else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = Hiding
"""


def without(modules, code, *arguments):
    """Run `code` in a Python to which `modules` look uninstalled."""
    prelude = HIDE.format(modules=modules)
    return subprocess.run(
        [sys.executable, "-c", prelude + code, *arguments], capture_output=True, text=True, check=False
    )


def test_the_file_flies_with_numpy_and_onnxruntime_alone():
    done = without(
        ["handrail", "torch", "warp", "onnx", "scipy"],
        (ROOT / "examples/fly_with_onnxruntime.py").read_text(),
        str(HOVER),
    )
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-5]) < 0.1


def test_the_robot_half_runs_without_the_rest_and_says_what_is_missing():
    heavy, code = ["torch", "warp", "onnx", "scipy", "matplotlib"], "from handrail.cli import main; sys.exit(main())"
    assert without(heavy, code, "inspect", "zoo:drone-hover").returncode == 0
    refused = without(heavy, code, "train", "drone-hover", "--out", "unused")
    assert (refused.returncode, "needs torch" in refused.stderr) == (2, True)
    refused = without(["rclpy"], code, "launch", "zoo:drone-hover", "--driver", "sim")
    assert (refused.returncode, "needs ROS 2" in refused.stderr) == (2, True)
