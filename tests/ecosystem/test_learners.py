"""Our learners in foreign environments."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from handrail.formats.errors import UserError
from handrail.learners import Learner
from handrail.learners.actor import Scaler
from handrail.policies.ppo import advantages


class Echo(gymnasium.Env):
    """It pays for an action that repeats the observation. Neither is anywhere near ±1, and nor is the reward."""

    observation_space, action_space = Box(40, 60, (1, 1), np.float64), Box(0, 200, (1, 1))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.shown = 0, self.np_random.uniform(45, 55, (1, 1))
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        reward, self.steps = -10 * abs(action - 10 * (self.shown - 40)).item(), self.steps + 1
        self.shown = self.np_random.uniform(45, 55, (1, 1))
        return self.shown, reward, False, self.steps == 10, {}


@pytest.mark.parametrize(
    ("algo", "worlds", "steps", "own"),
    [("ppo", 4, 5000, {"horizon": 128, "minibatches": 4}), ("sac", 8, 3000, {"updates": 1, "batch_size": 64})],
)
def test_it_learns_in_an_environment_with_units_of_its_own(algo, worlds, steps, own):
    settings = {"policy": {"hidden": [16]}, algo: {**own, "critic_hidden": [32], "gamma": 0.3, "learning_rate": 5e-3}}
    learner = Learner(SyncVectorEnv([Echo] * worlds), algo, settings=settings)
    learner.learn(steps)
    assert steps <= learner.steps < steps + 512
    assert np.mean(learner.returns[-40:]) > np.mean(learner.returns[:40]) + 500
    np.testing.assert_allclose(learner.act(np.array([[[46.0]], [[54.0]]])), [[[60]], [[140]]], atol=12)
    assert learner.act(np.array([[50.0]])) in Echo.action_space


def test_a_seed_gives_the_same_actor_twice():
    def weights(seed):
        learner = Learner(SyncVectorEnv([Echo] * 16), seed=seed, settings={"ppo": {"horizon": 16, "epochs": 1}})
        learner.learn(1010)
        return torch.nn.utils.parameters_to_vector(learner.actor.parameters())

    assert weights(1).equal(weights(1)) and not weights(1).equal(weights(2))


def test_in_few_worlds_ppos_network_levels_off_far_from_what_it_has_seen():
    near, far, farther = Learner(Echo()).actor.network(torch.tensor([[0.1], [1e5], [1e6]])).flatten().tolist()
    assert near != pytest.approx(far) and far == pytest.approx(farther)


MOST = np.finfo(np.float32).max


@pytest.mark.parametrize(("algo", "farthest"), [("ppo", [200, 86, -4, 80, -80]), ("sac", [200, 7, -4, 1, -1])])
def test_each_action_is_scaled_by_the_bounds_that_it_has(algo, farthest):
    env = Echo()
    env.action_space = Box(np.float32([100, 5, -np.inf, -np.inf, -MOST]), np.float32([200, np.inf, -3, np.inf, MOST]))
    learner = Learner(env, algo, settings={"sac": {"capacity": 100}} if algo == "sac" else None)
    assert learner.actor.scale(torch.zeros(5)).tolist() == [150, 6, -4, 0, 0]
    assert learner.actor.scale(torch.tensor([80, 80, 0, 80, -80.0])).tolist() == farthest
    assert learner.actor.scale(torch.full((5,), -80.0))[:2].tolist() == [100, 5]


class Counter(gymnasium.Env):
    """It shows the steps of its episode. The first episode times out after three, the second fails after two."""

    observation_space, action_space, episodes = Box(0, 9, (1,)), Box(-1, 1, (1,)), 0

    def reset(self, *, seed=None, options=None):
        self.count, self.episodes = 0, self.episodes + 1
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        ends = self.episodes == 2 and self.count == 2, self.episodes == 1 and self.count == 3
        return np.float32([self.count]), 1.0, *ends, {}


class TensorCounter:
    """The same behind a tensor interface. As those do, it resets at once and overwrites its buffers."""

    num_envs, num_actions, device = 1, 1, "cpu"

    def __init__(self, style):
        self.style, self.inner, self.shown = style, Counter(), torch.zeros(1, 1)

    def sight(self):
        self.shown.fill_(self.inner.count)
        hidden = self.shown.repeat(1, 2)
        return {"lab": ({"policy": self.shown, "critic": hidden},), "legged_gym": (self.shown, hidden)}.get(
            self.style, ({"obs": self.shown, "states": hidden},)
        )

    def reset(self):
        self.inner.reset()
        return {"lab": (*self.sight(), {}), "legged_gym": self.sight()}.get(self.style, self.sight()[0])

    def step(self, actions):
        _, reward, terminated, truncated = (torch.tensor([each]) for each in (0, *self.inner.step(actions)[1:4]))
        if terminated or truncated:
            self.inner.reset()
        if self.style == "lab":
            return *self.sight(), reward, terminated, truncated, {}
        return *self.sight(), reward, (terminated | truncated).long(), {"time_outs": truncated}


# With a value of 10 × (1 + the count), no discount and a reward of 1. None marks a step that teaches nothing.
SHOWN = [43, 42, 41, None, 2, 1, None]
HIDDEN = [32, 31, None, None, 1, None, 31]


@pytest.mark.parametrize(
    ("make", "targets", "view"),
    [
        (Counter, SHOWN, 1),
        (lambda: SyncVectorEnv([Counter], autoreset_mode=AutoresetMode.SAME_STEP), HIDDEN, 1),
        *((lambda style=style: TensorCounter(style), HIDDEN, 3) for style in ("lab", "legged_gym", "IsaacGymEnvs")),
    ],
)
def test_no_value_is_taken_from_after_a_reset_and_a_failure_ends_the_sum(make, targets, view):
    learner = Learner(make())
    rollout = learner._collector.collect(7)
    views, usable = rollout.screened()
    values = 10 * (1 + views[..., -1])
    found = advantages(torch.ones(7, 1), values, rollout.failed, usable, 1.0, 1.0) + values[:-1]
    assert [value.item() if use else None for value, use in zip(found, usable, strict=True)] == targets
    assert (learner.returns, views.shape[-1]) == ([3, 2], view)


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_it_trains_behind_rsl_rls_interface_and_survives_a_world_that_is_not_finite(algo):
    from handrail.envs.rsl_rl import RslRlVecEnv

    env = RslRlVecEnv("drone-hover", 64, seed=0)
    step = env.step

    def poisoned(actions):
        groups, reward, done, extras = step(actions)
        groups["features"] = groups["features"].index_fill(0, torch.tensor(0), torch.nan)
        return groups, reward.index_fill(0, torch.tensor(1), torch.inf), done, extras

    env.step, learner = poisoned, Learner(env, algo, settings={"ppo": {"epochs": 1}} if algo == "ppo" else None)
    with pytest.warns(RuntimeWarning) as said:
        learner.learn(3000)
    assert [str(each.message).partition(" is not")[0] for each in said] == [
        "the observation of world 0",
        "the reward of world 1",
    ]
    actions = learner.act(env.get_observations())
    assert actions.shape == (64, 4) and actions.isfinite().all()


def test_the_scaler_pools_what_it_is_shown():
    rows, scaler = 50 + 0.01 * torch.randn(300, 2), Scaler(2, "cpu")
    rows[:100] += 0.05
    for part in rows.split([100, 1, 199]):
        scaler.show(part)
    np.testing.assert_allclose(scaler(rows), (rows - rows.mean(0)) / rows.std(0, correction=0), atol=2e-3)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Learner(gymnasium.make("CartPole-v1")), "must be a Box.*Discrete"),
        (lambda: Learner("Pendulum-v1"), "a str is no environment"),
        (lambda: Learner(SyncVectorEnv([Echo], autoreset_mode=AutoresetMode.DISABLED)), "DISABLED"),
        (lambda: Learner(Echo()).act(Echo().reset()), "the observation alone"),
        (lambda: Learner(gymnasium.make("Pendulum-v1")).act([0.0]), r"shape \(3,\), and this has \(1,\)"),
        (lambda: Learner(Echo(), "td3"), "Valid: ppo, sac"),
        (lambda: Learner(Echo(), settings={"sac": {}}), "unknown section 'sac'"),
        (lambda: Learner(Echo(), settings={"ppo": {"gama": 0.9}}), "Did you mean 'gamma'"),
        (lambda: Learner(Echo(), settings={"ppo": {"worlds": 8}}), "ppo.worlds applies only"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()
