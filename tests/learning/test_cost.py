"""Costs, their price, and that a limit is really kept."""

from types import SimpleNamespace

import helpers
import numpy as np
import pytest
import torch

from handrail.formats import plugins
from handrail.formats.training import CostSettings
from handrail.policies.lagrangian import Lagrangian
from handrail.tasks.task import find_task


def a_round(cost):
    """Each of 4 worlds has one step that costs this much, and then the idle step that ends its episode."""
    return SimpleNamespace(
        costs=torch.tensor([[cost], [99.0]]).repeat(1, 4), idle=torch.tensor([[False], [True]]).repeat(1, 4)
    )


def lagrangian(**settings):
    return Lagrangian(CostSettings(**settings), torch.device("cpu"))


def test_the_price_matches_numbers_worked_by_hand():
    # The aim is 1.8, so the error is (2.8 - 1.8) / 2 = 0.5. It rises once, and the integral grows by 0.05 a round.
    price = lagrangian(limit=2, proportional=1, integral=0.1, derivative=4)
    assert [price(a_round(2.8))["cost_price"].item() for _ in range(3)] == pytest.approx([2.55, 0.6, 0.65], abs=1e-5)
    assert price.cost == pytest.approx(2.8)


def test_a_cost_under_the_limit_is_free_and_one_far_over_winds_little_up():
    price = lagrangian(limit=1)
    assert [price(a_round(0.5))["cost_price"].item() for _ in range(3)] == [0, 0, 0]
    price(a_round(1e6))
    assert price.integral == pytest.approx(0.2)


@pytest.mark.parametrize("limit", [0.02, 1, 50])
def test_in_closed_loop_the_cost_settles_just_under_the_limit(limit):
    price, cost = lagrangian(limit=limit), 10.0 * limit
    for _ in range(200):
        cost += 0.3 * (10 * limit / (1 + 3 * price(a_round(cost))["cost_price"].item()) ** 2 - cost)
    assert cost == pytest.approx(0.9 * limit, rel=0.01)


@pytest.mark.parametrize("name", plugins.registered("tasks"))
def test_every_task_has_a_cost_that_charges_for_a_failure_and_for_danger(name):
    env = helpers.env(helpers.robot(find_task(name).default_robot), 32, task=name)
    task, (low, _, high) = env.task, map(env.task.tensor, env.task.robot.command_range)
    pilot, risks = task.robot.reckless(task.count, np.random.default_rng(0)), []
    memory = np.zeros((task.count, pilot.memory_size), np.float32)
    for _ in range(min(100, task.episode_steps)):
        command, memory = pilot.step({key: value.numpy() for key, value in env.sense().items()}, memory)
        truth = env.step(task.tensor(command).nan_to_num().clamp(low, high)).truth
        risks.append(task.risk(truth))
    assert 0 == torch.stack(risks).min() < torch.stack(risks).max() <= 1
    no, yes = (torch.full((task.count,), flag) for flag in (False, True))
    torch.testing.assert_close(task.cost(truth, yes) - task.cost(truth, no), torch.ones(task.count))


def test_closeness_to_a_cylinder_is_measured_from_the_rotors_tips():
    task = helpers.env(count=4, task="drone-avoid").task
    reach = 0.2 + 2 * np.hypot(0.0304, 0.0304)
    truth = {
        "position": task.tensor([[reach + gap, 0, 1] for gap in (-0.01, 0.075, 0.15, 0.4)]),
        "goal_cylinders": task.tensor([[0, 0, 0.2, *[reach, 0, 0] * 5]] * 4),  # Five are absent.
    }
    assert task.risk(truth).tolist() == pytest.approx([1, 0.75, 0.5, 0], abs=1e-5)
    assert task.failed(truth, torch.zeros(4, dtype=torch.bool)).tolist() == [True, False, False, False]


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_a_learner_gives_up_reward_to_keep_a_limit(algo, monkeypatch):
    """The cost is for not spinning, and the reward charges for spinning."""
    hover = find_task("drone-hover")
    monkeypatch.setattr(hover, "risk", lambda task, truth: (1 - 2 * truth["angular_velocity"][:, 2]).clamp(0, 1))
    monkeypatch.setattr(hover, "seconds", 2.5)
    residual, cost = {"hard_share": 0, "bound": 1}, {"limit": 1, "proportional": 2}
    sizes = {"ppo": {"worlds": 64, "horizon": 32}, "sac": helpers.DRONE_SAC}
    run = helpers.tiny_run(iterations=30, algo=algo, base="base", residual=residual, cost=cost, **sizes)
    before, after = (helpers.scored(make(run)).metrics["cost"] for make in (helpers.trainer, helpers.trained))
    assert after.values.mean() < 1 < before.values.mean() / 2
