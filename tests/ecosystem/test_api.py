"""The commands as Python functions."""

import json
import pickle
import pydoc
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from handrail import api
from handrail.cli import OUTSIDE_ROBOT_HALF
from handrail.policies.trainer import Trainer
from handrail.real.policy_file import PolicyFile

LOG = Path(__file__).parents[1] / "stored" / "log-1" / "flight.mcap"


def plain(result):
    """It must hold only what JSON does: no tuple, no path, no array."""
    assert repr(json.loads(json.dumps(result, allow_nan=False))) == repr(result)
    return result


def test_a_function_returns_what_its_command_prints_as_json(handrail):
    api.init("iris", out="iris.yaml")
    found = [
        api.tasks(),
        api.inspect(Path("iris.yaml")),
        api.evaluate("base", task="drone-hover", robot=Path("iris.yaml"), episodes=np.int64(2), guard="off"),
    ]
    assert "2 episodes" in handrail.capfd.readouterr().out
    lines = ("tasks", "inspect iris.yaml", "eval base --task drone-hover --robot iris.yaml --episodes 2 --guard off")
    assert found == [handrail.json(*line.split()) for line in lines]


def test_a_log_is_replayed_an_episode_recorded_and_a_fault_injected(handrail):
    replayed = plain(api.replay(LOG, report="flight.html"))
    assert replayed["verdict"] == "agrees" and Path(replayed["report"]).exists()
    recorded = plain(api.record(policy="zoo:drone-hover", out="data", episodes=1))
    assert recorded["successes"] == 1 and recorded["frames"] == api.inspect("data")["frames"]
    stressed = plain(api.stress("zoo:drone-hover", only="policy_nan", jobs=1))
    assert [(fault["name"], fault["passed"]) for fault in stressed["faults"]] == [("policy_nan", True)]


@pytest.mark.long
def test_a_robot_is_identified_and_a_policy_trained_for_it(handrail):
    handrail.json("excite", "--robot", "crazyflie", "--rehearse", "run.mcap", "--duration", 10)
    fitted = plain(api.identify(["run.mcap"], out="fitted.yaml"))
    trained = plain(api.train("drone-hover", out="run", robot=fitted["robot_file"], steps=1, device="cpu"))
    delays = PolicyFile(trained["policy"]).trained_robot().randomisation.delay
    assert list(delays) == pytest.approx(fitted["parameters"]["delay"]["range"], abs=1e-4)


@pytest.mark.parametrize("name", [name for name in api.__all__ if name.islower()])
def test_a_function_has_its_own_name_in_help_and_can_be_sent_to_a_pool_of_processes(name):
    function = getattr(api, name)
    assert f"\n{name}(" in pydoc.plain(pydoc.render_doc(function))
    assert pickle.loads(pickle.dumps(function)) is function


def test_an_interrupted_training_is_saved_and_raises_and_leaves_torchs_threads_alone(tmp_path, monkeypatch):
    iterate = Trainer.iterate

    def interrupted(trainer):
        signal.raise_signal(signal.SIGINT)
        return iterate(trainer)

    monkeypatch.setattr(Trainer, "iterate", interrupted)
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with pytest.raises(KeyboardInterrupt):
            api.train("drone-hover", out=tmp_path / "run")
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    assert (tmp_path / "run/checkpoint.safetensors").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.evaluate("zoo:drone-hover", episode=3), "Did you mean 'episodes'"),
        (lambda: api.evaluate("zoo:drone-hover", guard=True), "unknown guard 'True'. Valid: off, on"),
        (lambda: api.evaluate("zoo:drone-hover", seed=None), "seed must be of the type int, not None"),
        (lambda: api.train("drone-hover", out="run", steps=1e6), "steps must be of the type int"),
        (lambda: api.train("drone-hover", out="run", resume="no"), "resume must be of the type bool"),
        (lambda: api.stress("zoo:drone-hover", only="no_such_fault"), "no_such_fault"),
        (lambda: api.import_policy("gone.zip", out="p.onnx"), "gone.zip"),
        (lambda: api.identify(["gone.mcap"], out="robot.yaml"), "gone.mcap"),
        (lambda: api.replay("gone.mcap"), "gone.mcap"),
        (lambda: api.record(policy="gone.onnx", out="data"), "gone.onnx"),
    ],
)
def test_a_mistake_raises_the_commands_message(call, message, handrail):
    with pytest.raises(api.UserError, match=message):
        call()


def test_only_the_first_argument_has_a_position():
    with pytest.raises(TypeError, match="position"):
        api.init("iris", "iris.yaml")


def test_it_works_in_the_robot_half_and_the_bare_import_loads_nothing():
    program = f"""
import sys
import handrail
assert "numpy" not in sys.modules
sys.modules.update(dict.fromkeys({sorted(OUTSIDE_ROBOT_HALF)} + ["gymnasium"]))
from handrail import api
assert api.inspect("zoo:drone-hover")["task"] == "drone-hover"
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
