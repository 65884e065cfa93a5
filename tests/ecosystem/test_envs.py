"""Our tasks under Gymnasium, Stable-Baselines3 and rsl_rl."""

import contextlib

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import handrail.envs  # noqa: F401
from handrail.envs.rsl_rl import RslRlVecEnv
from handrail.envs.sb3 import Sb3VecEnv
from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.task import find_task

HOVER = "handrail/drone-hover-v0"
STILL, DROP = [0.0, 0.0, 0.0, 0.0], [-1.0, 0.0, 0.0, 0.0]
SLOW = ("car-drive", "arm-pick", "arm-insert", "car-instruct")
TASKS = [pytest.param(name, marks=[pytest.mark.long] * (name in SLOW)) for name in plugins.registered("tasks")]


@pytest.fixture
def short(monkeypatch):
    """Episodes of three steps."""
    monkeypatch.setattr(DroneHover, "seconds", 0.03)


@pytest.mark.filterwarnings("error:.*WARN")
@pytest.mark.parametrize("task", TASKS)
def test_every_task_passes_gymnasiums_check_and_steps_as_a_vector(task, request):
    if find_task(task).cameras:
        request.getfixturevalue("opengl")
    with gymnasium.make(f"handrail/{task}-v0") as single:
        check_env(single.unwrapped, skip_close_check=True)
    with contextlib.closing(gymnasium.make_vec(f"handrail/{task}-v0", 2, guard=True)) as vector:
        assert vector.single_observation_space == single.observation_space
        assert vector.reset()[0] in vector.observation_space
        observations, rewards, *_ = vector.step(vector.action_space.sample())
    assert observations in vector.observation_space
    assert np.isfinite(rewards).all()


def test_an_instruction_is_its_text(opengl):
    with gymnasium.make("handrail/arm-instruct-v0") as env:
        observation = env.reset()[0]
        text = bytes(observation["instruction"]).rstrip(b"\0").decode()
        assert [text] == env.unwrapped._fleet.env.task.instructions()
        assert observation["image_wrist"].std() > 10


def test_seeds_differ_and_so_do_environments_without_one():
    env = gymnasium.make(HOVER)
    firsts = [env.reset(seed=1)[0], env.reset(seed=2)[0], *(gymnasium.make(HOVER).reset()[0] for _ in range(2))]
    assert len({first.tobytes() for first in firsts}) == 4


def test_all_three_bootstrap_a_time_out_from_the_true_last_observation(short, monkeypatch):
    actions = np.array([STILL, DROP], np.float32)
    vector, sb3, rsl = gymnasium.make_vec(HOVER, 2), Sb3VecEnv("drone-hover", 2), RslRlVecEnv("drone-hover", 2, seed=5)
    vector.reset(seed=5), sb3.seed(5), sb3.reset()
    monkeypatch.setattr(DroneHover, "seconds", 1.0)
    longer = gymnasium.make_vec(HOVER, 2)
    longer.reset(seed=5)
    monkeypatch.setattr(DroneHover, "seconds", 0.03)
    for _ in range(3):
        truth, paid, *ends, _ = longer.step(actions)
        last, rewards, terminated, truncated, _ = vector.step(actions)
        fresh, sb3_rewards, dones, infos = sb3.step(actions)
        groups, rsl_rewards, rsl_dones, extras = rsl.step(torch.from_numpy(actions))
    assert not np.any(ends) and not terminated.any()
    assert all([*truncated, *dones, *rsl_dones, *extras["time_outs"], *(i["TimeLimit.truncated"] for i in infos)])
    for found in (last, [info["terminal_observation"] for info in infos], extras["final_obs"]["features"]):
        np.testing.assert_array_equal(found, truth)
    np.testing.assert_array_equal([rewards, sb3_rewards, rsl_rewards.numpy()], [paid] * 3)

    # The features end with the last action, which a reset clears.
    first, rewards, terminated, truncated, _ = vector.step(actions)
    np.testing.assert_array_equal(truth[:, -4:], actions)
    np.testing.assert_array_equal([first, groups["features"].numpy()], [fresh] * 2)
    assert not np.any([*fresh[:, -4:].flat, *rewards, *terminated, *truncated])


def test_a_failure_in_the_last_step_is_no_time_out(short, monkeypatch):
    env = RslRlVecEnv("drone-hover", 2)
    env.episode_length_buf = torch.tensor([2, 2])
    assert env.episode_length_buf.tolist() == [2, 2]
    monkeypatch.setattr(DroneHover, "failed", lambda self, truth, breached: torch.tensor([True, False]))
    _, rewards, dones, extras = env.step(torch.zeros(2, 4))
    assert (dones.tolist(), extras["time_outs"].tolist()) == ([True, True], [False, True])
    assert rewards[0] < -4 < rewards[1]
    assert env.episode_length_buf.tolist() == [0, 0]


@pytest.mark.parametrize("guard", [False, True])
def test_a_drone_that_cuts_its_thrust_crashes_unless_it_is_guarded(guard):
    env, crashed, helped = gymnasium.make(HOVER, guard=guard), False, False
    env.reset(seed=0)
    for _ in range(150):
        *_, terminated, _, info = env.step(DROP)
        crashed, helped = crashed or terminated, helped or info["intervened"]
    assert (crashed, helped) == (not guard, guard)


def test_a_world_that_is_no_longer_finite_ends_and_gives_finite_values(monkeypatch):
    env = Sb3VecEnv("drone-hover", np.int64(2))
    monkeypatch.setattr(DroneHover, "reward", lambda self, truth, failed: torch.tensor([torch.nan, 0.5]))
    observations, rewards, dones, infos = env.step(np.array([[np.nan] * 4, STILL]))
    assert (rewards.tolist(), dones.tolist()) == ([-1, 0.5], [True, False])
    assert np.isfinite([*observations, infos[0]["terminal_observation"]]).all()


def test_rsl_rl_trains_on_it(short):
    from rsl_rl.runners import OnPolicyRunner

    model = {"class_name": "MLPModel", "hidden_dims": [8]}
    settings = {
        "num_steps_per_env": 8,
        "obs_groups": {"actor": ["features"], "critic": ["features", "privileged"]},
        "actor": {**model, "distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": model,
        "algorithm": {"class_name": "PPO", "num_learning_epochs": 1},
    }
    env = RslRlVecEnv("drone-hover", 4, guard=True, seed=0)
    runner = OnPolicyRunner(env, settings)
    before = torch.nn.utils.parameters_to_vector(runner.alg.actor.parameters())
    runner.learn(2, init_at_random_ep_len=True)
    after = torch.nn.utils.parameters_to_vector(runner.alg.actor.parameters())
    assert after.isfinite().all() and not after.equal(before)
    env.step(runner.get_inference_policy()(env.get_observations()))  # rsl_rl has stepped it in inference mode.


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Sb3VecEnv("drone-hoover", 2), "Did you mean 'drone-hover'"),
        (lambda: Sb3VecEnv("drone-hover", 0), "num_envs must be"),
        (lambda: Sb3VecEnv("drone-hover", 1, guard="off"), "True or False"),
        (lambda: Sb3VecEnv("drone-hover", 1, robot="panda"), "needs a quadrotor"),
        (lambda: Sb3VecEnv("drone-hover", 2).step(np.zeros(4)), r"shape \(2, 4\), not \(4,\)"),
        (lambda: gymnasium.make_vec(HOVER, 2).reset(options={"reset_mask": 0}), "no options"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()
