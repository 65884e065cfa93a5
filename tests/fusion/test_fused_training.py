"""Fused rollouts against eager ones, and the update on two threads against that on one."""

from dataclasses import replace

import helpers
import pytest
import torch

from handrail.formats import plugins
from handrail.policies import assembly, side_by_side
from handrail.policies.trainer import Trainer
from handrail.robots.robot_file import load_robot
from handrail.sim.quadrotor.world import QuadrotorWorld
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.networks import WORTH_SORTING_OUT, SetNetwork
from handrail.tasks.task import Members, find_task

LONG = pytest.mark.long
DEVICES = ["cpu", pytest.param("cuda:0", marks=[pytest.mark.cuda])]


@pytest.fixture(autouse=True)
def fusing_few_worlds(monkeypatch, torch_guard):
    monkeypatch.setattr(assembly, "LARGE_FLEET", 1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("drone-hover", {"guard": True}),
        ("quadruped-walk", {}),
        pytest.param("drone-hover", {"algo": "sac", "guide": "base", "cost": {"limit": 0.1}}, marks=LONG),
        pytest.param("drone-avoid", {"base": "base", "cost": {"limit": 0.1}}, marks=LONG),
        *(
            pytest.param(task, {"guard": True}, marks=LONG)
            for task in (
                "drone-track",
                "car-drive",
                "car-race",
                "quadruped-walk",
                "arm-reach",
                "arm-pick",
                "arm-insert",
            )
        ),
    ],
)
def test_a_fused_rollout_is_the_eager_one(task, changes, device):
    run = helpers.tiny_run(task, load_robot(find_task(task).default_robot), fuse=False, **changes)
    eager, fused = (Trainer(run, torch.device(device)).learner.collector for _ in range(2))
    for collector in (eager, fused):
        collector.env.captured = True
        collector.env.last_step.copy_(torch.arange(16) % 8 + 1)
    fused.fuse()
    wanted, found = eager.collect(8), fused.collect(8)
    assert wanted.idle.any()
    torch.testing.assert_close(found._asdict(), wanted._asdict(), atol=5e-3, rtol=5e-3)


def test_a_fused_run_resumes_exactly():
    run = helpers.tiny_run(body=load_robot("crazyflie"), guard=True)
    unbroken, resumed = helpers.trainer(run), helpers.trainer(run)
    unbroken.iterate()
    resumed.restore(unbroken.checkpoint())
    unbroken.iterate(), resumed.iterate()
    assert len(resumed.learner.collector._next_row) < 30
    torch.testing.assert_close(resumed.learner.state_dict(), unbroken.learner.state_dict(), atol=0, rtol=0)


def test_a_task_that_reads_its_numbers_says_so_and_trains_eagerly(monkeypatch, capsys):
    reward = DroneHover.reward
    monkeypatch.setattr(DroneHover, "reward", lambda *given: reward(*given) + given[2].sum().item())
    run = helpers.tiny_run()
    asked, plain = helpers.trainer(run), helpers.trainer(replace(run, settings=replace(run.settings, fuse=False)))
    assert capsys.readouterr().err.count("cannot be fused") == 1
    assert asked.iterate().statistics == plain.iterate().statistics


@pytest.mark.parametrize("parent", [DroneHover, QuadrotorWorld])
def test_a_subclass_that_promised_nothing_is_not_fused(parent, monkeypatch):
    """Its Python would not run in a replay."""
    calls, name = [], "reward" if parent is DroneHover else "step"
    child = type("Child", (parent,), {name: lambda *given: (calls.append(1), getattr(parent, name)(*given))[1]})
    load = plugins.load
    monkeypatch.setattr(plugins, "load", lambda *names: child if load(*names) is parent else load(*names))
    collector = helpers.trainer(helpers.tiny_run()).learner.collector
    collector.collect(5)
    assert len(calls) == 5


def test_a_second_thread_changes_no_weight(monkeypatch):
    states = []
    for fewest in (1, 10**9):
        monkeypatch.setattr(side_by_side, "FEWEST_SAMPLES", fewest)
        trainer = helpers.trainer(helpers.tiny_run(fuse=False))
        trainer.iterate(), trainer.iterate()
        states.append(trainer.learner.state_dict())
    torch.testing.assert_close(*states, atol=0, rtol=0)


def test_skipping_absent_members_changes_neither_outputs_nor_gradients():
    generator = torch.Generator().manual_seed(0)
    network = SetNetwork(Members(5, 3, (8, 8)), [19, 16, 2], 1.0, generator)
    features = torch.randn(WORTH_SORTING_OUT, 19, generator=generator)
    features[:, :15:3] = features[:, :15:3] > 0.5
    found = []
    for outputs in (network(features), network(features[None])[0]):
        found.append([outputs, *torch.autograd.grad(outputs.square().mean(), list(network.parameters()))])
    torch.testing.assert_close(*found)
