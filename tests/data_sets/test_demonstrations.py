"""From recorded commands back to the features and actions of a policy."""

from dataclasses import replace
from pathlib import Path

import helpers
import numpy as np
import pytest
import torch
from made_up import ARM, DRONE, LAYOUT, ours, theirs

from handrail.data_sets.episode import Layout
from handrail.evaluation.recording import record_batch
from handrail.formats.errors import UserError
from handrail.formats.training import PolicySettings
from handrail.policies.bases import make_base
from handrail.policies.demonstrations import demonstrations
from handrail.policies.inverse import explain, unlimited
from handrail.policies.objective import SUCCESS_PAY
from handrail.policies.policy import Policy
from handrail.policies.replay import Replay
from handrail.policies.residual import Residual
from handrail.tasks.task import Score, find_task

STORED = Path(__file__).parents[1] / "stored"
SETTINGS, FRAMES = PolicySettings(hidden=(8,), history=2), 8


class Witness:
    """Drives with random actions through a policy's own stages, and keeps what a learner would have stored."""

    def __init__(self, policy):
        self.policy, self.memory_size, self.views, self.actions = policy, policy.memory_size, [], []
        self.generator = torch.Generator().manual_seed(0)

    def step(self, signals, memory):
        policy, memory = self.policy, torch.tensor(memory)
        signals = policy.consult({name: torch.tensor(values) for name, values in signals.items()}, memory)
        self.views.append(policy.observe(signals, memory))
        raw = 0.7 * torch.randn(len(memory), policy.action_size, generator=self.generator)
        self.actions.append(policy.limit(raw))
        return [part.numpy() for part in policy.command(raw, signals, self.views[-1], memory)]


@pytest.fixture
def drive(monkeypatch):
    def drive(name="drone-hover", residual=False, squashed=True):
        kind = find_task(name)
        robot = helpers.robot(kind.default_robot)
        monkeypatch.setattr(kind, "episode_steps", FRAMES)
        monkeypatch.setattr(kind, "score", lambda _, measures: Score(np.ones(2, bool), {}))
        env = helpers.env(robot, 2, task=name)
        env.difficulty.fill_(0.1)  # Or the base saturates, and then many actions give the same command.
        task = env.task
        if residual:
            policy = Residual(task, SETTINGS, make_base(task, "base", None), 0.2, squashed)
        else:
            policy = Policy(task, SETTINGS, squashed)
        witness = Witness(policy)
        return task, policy, witness, record_batch(env, witness)

    return drive


def shortened(episode, frames):
    return replace(
        episode,
        signals={name: values[: frames + 1] for name, values in episode.signals.items()},
        outcomes={name: values[:frames] for name, values in episode.outcomes.items()},
        **{name: getattr(episode, name)[:frames] for name in ("commands", "manual", "corrected")},
    )


@pytest.mark.parametrize(
    ("name", "residual", "squashed"),
    [
        ("drone-hover", False, True),
        ("drone-hover", False, False),
        ("drone-hover", True, True),
        helpers.long("quadruped-walk", False, True),
    ],
)
def test_the_steps_are_those_that_the_policy_itself_would_have_stored(drive, tmp_path, name, residual, squashed):
    task, policy, witness, (first, second) = drive(name, residual, squashed)
    folder = ours(tmp_path, [shortened(first, 5), second], layout=Layout.of(task.robot, task.goals, name))
    steps = demonstrations([folder], task, policy, "task", constrained=True)
    assert steps.usable.tolist() == [[True]] * 5 + [[False]] + [[True]] * FRAMES + [[False]]
    views, actions, usable = torch.stack(witness.views), torch.stack(witness.actions), steps.usable
    torch.testing.assert_close(steps.views[:-1, 0], torch.cat([views[:6, 0], views[:, 1]]), atol=5e-3, rtol=0)
    torch.testing.assert_close(steps.actions[usable], torch.cat([actions[:5, 0], actions[:, 1]]), atol=5e-3, rtol=0)
    np.testing.assert_array_equal(steps.signals[6:-1, 0].T, [second.outcomes["reward"], second.outcomes["cost"]])


@pytest.mark.parametrize("name", ["arm-reach", helpers.long("arm-insert"), helpers.long("car-drive")])
def test_commands_behind_a_rate_limit_are_given_again_by_the_actions_found(drive, name):
    task, policy, _, _ = drive(name)
    env = helpers.env(task.robot, 32, task=name)
    signals, memory = env.sense(), torch.zeros(32, policy.memory_size)

    def command(actions):
        return policy.command(unlimited(policy, actions), signals, policy.observe(signals, memory), memory)[0]

    wanted = command(env.task.uniform(policy.action_size))
    found = explain(policy, task.robot, wanted, signals, memory)
    assert found.explained.all()
    errors = (command(found.actions) - wanted).abs().amax(-1) / wanted.abs().max()
    assert (errors.median() < 0.002, errors.max() < 0.1) == (True, True)
    assert not explain(policy, task.robot, wanted + 5, signals, memory).explained.any()


def test_the_echo_of_each_command_reaches_the_next_step(drive, tmp_path):
    task, policy, _, episodes = drive("arm-reach")
    folder = ours(tmp_path, episodes, layout=Layout.of(ARM, task.goals, "arm-reach"))
    assert demonstrations([folder], task, policy, "task").usable.sum() == 2 * FRAMES


def test_steps_that_teach_nothing_are_unusable_and_a_failure_ends_the_return(drive, tmp_path):
    task, policy, _, (episode, _) = drive(residual=True)
    episode.commands[2, 1] += 3
    episode.outcomes.update(success=np.arange(FRAMES) == 4, failed=np.arange(FRAMES) == 5, cost=np.ones(FRAMES))
    said = []
    steps = demonstrations([ours(tmp_path, [episode])], task, policy, "success", report=said.append)
    assert steps.usable[:, 0].tolist() == [1, 1, 0, 1, 1, 1, 0, 0, 0]
    assert steps.actions[2, 0, 1] == pytest.approx(0.2, abs=1e-5), "the residual's bound"
    assert ("5 steps" in said[0], "other 3" in said[0]) == (True, True)
    np.testing.assert_allclose(steps.signals[:, 0].T, [SUCCESS_PAY * (np.arange(9) == 4), np.zeros(9)])

    replay = Replay(*steps.usable.shape, policy.feature_size, policy.action_size, torch.Generator().manual_seed(0))
    replay.add(steps)
    sample = replay.sample(200, 3, 0.5)
    pairs = torch.stack([sample.returns[:, 0] / SUCCESS_PAY, sample.discounts[:, 0]], -1)[sample.weights > 0]
    assert set(map(tuple, pairs.tolist())) == {(0, 0.25), (0, 0.5), (0.5, 0), (1, 0), (0, 0)}


def test_a_log_gives_the_same_steps_as_the_data_set_made_from_it():
    task = helpers.env().task
    policy = Policy(task, SETTINGS, True)
    steps = demonstrations([STORED / "log-1/flight.mcap", STORED / "data-set-1"], task, policy, "task")
    assert (len(steps.usable), steps.usable.sum() >= 2 * 21, steps.signals[0, 0, 0] < 0) == (2 * 28, True, True)
    torch.testing.assert_close([part[:28] for part in steps], [part[28:] for part in steps])


def test_another_tasks_rewards_are_not_used(drive, tmp_path):
    task, policy, _, (episode, _) = drive()
    false = replace(episode, outcomes=episode.outcomes | {"reward": np.full(FRAMES, 7.0)})
    steps = demonstrations([ours(tmp_path, [false], layout=replace(LAYOUT, task="drone-track"))], task, policy, "task")
    np.testing.assert_allclose(steps.signals[:-1, 0, 0], episode.outcomes["reward"], atol=3e-3)


def test_what_cannot_be_learned_from_is_refused(drive, tmp_path, monkeypatch):
    task, policy, _, (episode, _) = drive(residual=True)
    far = ours(tmp_path / "far", [replace(episode, commands=episode.commands + 4)])
    state = [label for signal in DRONE.signals for label in LAYOUT.labels(signal)]
    features = {"observation.state": (state, np.ones((7, 13))), "action": (None, np.ones((7, 4)))}
    monkeypatch.setattr(type(task), "reward", lambda _, truth, failed: truth["hidden"])
    for path, message in (
        (far, "none of its steps can be used.* residual.bound"),
        (theirs(tmp_path / "theirs", "v2.1", features, 100), "lacks goal_position.*action lacks thrust"),
        (STORED / "log-1/flight.mcap", "no reward for this task.* needs hidden.*Try --reward success"),
    ):
        with pytest.raises(UserError, match=message):
            demonstrations([path], task, policy, "task")
