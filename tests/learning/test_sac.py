"""The off-policy learner: its replay, its noise, its critics, and that it learns."""

import helpers
import numpy as np
import pytest
import torch

from handrail.policies.critics import Critics
from handrail.policies.exploration import SmoothNoise
from handrail.policies.replay import Replay, Steps
from handrail.tasks.task import find_task


def replay(rewards, length=10, failed=(), unusable=()):
    """Of one world, whose view is the number of the step."""
    made, times = Replay(length, 1, 1, 1, torch.Generator()), torch.arange(len(rewards))[:, None]
    signals = torch.tensor(rewards)[:, None, None] * torch.tensor([1.0, 10.0])
    flags = torch.isin(times, torch.tensor(failed)), ~torch.isin(times, torch.tensor(unusable))
    for row in zip(times[..., None].float(), times[..., None].float(), signals, *flags, strict=True):
        made.add(Steps(*(part[None] for part in row)))
    return made


def targets(made):
    """For each step that teaches: the return over up to 3 steps, the discount, and the step bootstrapped from."""
    sample = made.sample(200, 3, 0.5)
    assert torch.equal(sample.returns[:, 1], 10 * sample.returns[:, 0]), "the cost is summed as the reward is"
    rows = torch.cat([sample.views, sample.returns[:, :1], sample.discounts, sample.later_views], -1)
    return {int(row[0]): row[1:] for row in rows[sample.weights > 0].tolist()}


def test_n_step_returns_match_numbers_worked_by_hand():
    assert targets(replay([1, 2, 4, 8, 16])) == {
        0: [1 + 1 + 1, 0.125, 3],
        1: [2 + 2 + 2, 0.125, 4],
        2: [4 + 4, 0.25, 4],
        3: [8, 0.5, 4],
    }


@pytest.mark.parametrize(("failed", "discounts"), [((), (0.25, 0.5)), ((1,), (0, 0))], ids=["time-out", "failure"])
def test_no_return_reaches_into_the_next_episode(failed, discounts):
    found = targets(replay([1, 2, 99, 8, 16], failed=failed, unusable=(2,)))
    assert found == {0: [2, discounts[0], 2], 1: [2, discounts[1], 2], 3: [8, 0.5, 4]}


def test_a_full_ring_forgets_the_oldest_and_never_joins_its_ends():
    assert targets(replay([0, 0, 0, 0, 1, 2, 4], length=3)) == {4: [2, 0.25, 6], 5: [2, 0.5, 6]}


def test_each_critic_is_a_layer_norm_network_of_its_own():
    critics, views = Critics(3, [5, 8, 8, 2], torch.Generator()), torch.randn(4, 5, generator=torch.Generator())
    found = critics(views[:, :3], views[:, 3:])
    for member in range(3):
        values = views
        for index, (weight, bias) in enumerate(zip(critics.weights, critics.biases, strict=True)):
            values = (torch.nn.LayerNorm(8)(values).relu() if index else values) @ weight[member] + bias[member]
        torch.testing.assert_close(found[member], values)
    assert not torch.equal(found[0], found[1])
    torch.testing.assert_close(critics(views[:, :3], views[:, 3:], torch.tensor([2, 0])), found[[2, 0]])
    assert critics(views[:, :3], 1e6 * views[:, 3:]).abs().max() < 1, "an untried action has no wild value"


def test_the_noise_is_standard_normal_and_changes_only_as_the_state_does():
    source, features = SmoothNoise(4000, 2, 5, torch.Generator()), torch.ones(4000, 5)
    draws = source.draws(8)
    for scale in (0.0, 1.0, 10.0):
        assert source.at(scale * features, draws[0]).std() == pytest.approx(1, abs=0.03)
    assert torch.equal(source.at(features, draws[0]), source.at(features, draws[7]))
    assert 0 < (source.at(features, draws[0]) - source.at(1.05 * features, draws[1])).std() < 0.1
    assert (source.at(features, draws[0]) - source.at(features, source.draws(8)[0])).std() > 1.3


def test_the_actor_waits_for_the_critics():
    trainer = helpers.trainer(helpers.tiny_run(algo="sac", base="base", sac={"warm_up": 128}))
    moved = []
    for _ in range(3):
        trainer.iterate()
        moved.append(bool(trainer.policy.network[-1].weight.any()))
    assert moved == [False, False, True]


def test_a_world_that_turns_nan_never_reaches_the_weights():
    trainer = helpers.trainer(helpers.tiny_run(algo="sac"))
    trainer.learner.collector.env.world.truth["position"][5] = np.nan
    assert set(map(tuple, trainer.iterate().faults.values())) == {(5,)}
    assert [trainer.iterate().faults for _ in range(3)] == [{}] * 3
    assert all(tensor.isfinite().all() for tensor in trainer.learner.state_dict().values())


def test_it_learns_from_success_alone_what_its_base_does_not_know(monkeypatch):
    monkeypatch.setattr(find_task("drone-hover"), "seconds", 2.5)
    loaded = helpers.robot(randomisation={"mass": [1.25, 1.25], "wind": [7, 7]})
    run = helpers.tiny_run("drone-hover", loaded, 100, algo="sac", base="base", reward="success", sac=helpers.DRONE_SAC)
    before, after = (helpers.scored(make(run)).success.mean() for make in (helpers.trainer, helpers.trained))
    assert after > before + 0.2
