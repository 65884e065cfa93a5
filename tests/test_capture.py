"""A CUDA graph replays kernels without running Python. The same is done here on the CPU, where CI can check it."""

import helpers
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from handrail.policies.assembly import prepare
from handrail.policies.capture import WARM_UP
from handrail.policies.checkpoint import Checkpoint
from handrail.policies.trainer import Trainer
from handrail.robots.robot_file import load_robot
from handrail.sim.warp_launch import BoundKernel

HOST_TRAFFIC = ("_local_scalar_dense", "item", "is_nonzero", "nonzero", "masked_select", "lift_fresh", "equal")


class Tape(TorchDispatchMode):
    """Records every operation with the tensors that it read and wrote."""

    def __init__(self):
        super().__init__()
        self.steps, self.names = [], set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.names.add(operation.overloadpacket.__name__)

        def replay():
            for old, new in zip(tree_leaves(result), tree_leaves(operation(*args, **(kwargs or {}))), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)

        if operation.namespace == "aten":
            self.steps.append(replay)
        return result


RUNS = [
    ("drone-hover", {}, helpers.robot()),
    ("drone-hover", {"algo": "sac", "guide": "base", "cost": {"limit": 0.1}}, helpers.robot()),
    ("drone-avoid", {"base": "base", "cost": {"limit": 0.1}}, helpers.robot()),
    ("drone-track", {"guard": True}, helpers.robot(control="motor_speeds")),
    ("car-drive", {"guard": True}, load_robot("sedan")),
    ("car-race", {"guard": True}, load_robot("f1tenth")),
]


@pytest.mark.parametrize(("task", "changes", "robot"), RUNS)
def test_a_recorded_iteration_replays_like_the_python_that_made_it(task, changes, robot, monkeypatch, torch_guard):
    run = helpers.tiny_run(task, robot, ppo={"curriculum_steps": 1000}, **changes)
    eager, taped = (Trainer(run, torch.device("cpu")).learner for _ in range(2))
    for learner in (eager, taped):
        learner.collector.env.captured = True
        learner.collector.env.last_step.copy_(torch.arange(16) * 2 + 1)
    for _ in range(5):
        eager.iterate()

    tape, launch = Tape(), BoundKernel.__call__
    monkeypatch.setattr(
        BoundKernel, "__call__", lambda kernel: (launch(kernel), tape.steps.append(lambda: launch(kernel)))
    )
    with tape:
        taped.iterate()
    assert tape.names.isdisjoint(HOST_TRAFFIC)
    with torch.inference_mode():
        for step in 4 * tape.steps:
            step()
    torch.testing.assert_close(taped.state_dict(), eager.state_dict(), atol=1e-4, rtol=1e-4)


@pytest.mark.cuda
@pytest.mark.parametrize(("task", "changes", "robot"), [*RUNS, ("arm-reach", {}, load_robot("panda"))])
def test_on_cuda_captured_iterations_equal_eager_ones_and_the_run_moves_to_the_cpu(
    task, changes, robot, capsys, tmp_path
):
    run = helpers.tiny_run(task, robot, **changes)
    captured, eager = (Trainer(run, torch.device("cuda:0")) for _ in range(2))
    prepare(eager.learner.collector)
    for _ in range(WARM_UP + 3):
        captured.iterate()
        eager.learner.iterate()
    assert "No CUDA graph" not in capsys.readouterr().err
    assert captured.learner.steps == captured.steps
    torch.testing.assert_close(captured.policy.state_dict(), eager.policy.state_dict(), atol=5e-3, rtol=0)
    captured.export(tmp_path / "policy.onnx", {})

    captured.checkpoint().save(tmp_path / "checkpoint")
    resumed = helpers.trainer(run)
    resumed.restore(Checkpoint.load(tmp_path / "checkpoint"))
    resumed.iterate()
    assert resumed.steps == captured.steps + run.settings.learner.batch


@pytest.mark.cuda
def test_on_cuda_an_iteration_that_reads_back_says_so_and_runs_eagerly(capsys):
    trainer = Trainer(helpers.tiny_run(fuse=False), torch.device("cuda:0"))
    task = trainer.learner.collector.env.task
    reward = task.reward
    task.reward = lambda truth, breached: reward(truth, breached) + 0 * breached.sum().item()
    for _ in range(WARM_UP + 3):
        trainer.iterate()
    assert "No CUDA graph" in capsys.readouterr().err
    assert trainer.learner.steps == trainer.steps
