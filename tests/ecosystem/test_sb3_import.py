"""A Stable-Baselines3 model as a policy file. Stable-Baselines3's own `predict` is the truth."""

import copy
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize

from handrail import api
from handrail.envs.sb3 import Sb3VecEnv
from handrail.formats.errors import UserError
from handrail.policies.imported.sb3_files import read_model, read_normaliser
from handrail.real.policy_file import PolicyFile

BRIEF = {PPO: {"n_steps": 8, "batch_size": 16, "n_epochs": 1}, SAC: {"buffer_size": 64}, TD3: {"buffer_size": 64}}


def saved(algo, env, path="model.zip", **options):
    """After a few steps, and with weights large enough to tell activations apart and to saturate."""
    model = algo("MlpPolicy", env, seed=0, device="cpu", **BRIEF[algo], **copy.deepcopy(options)).learn(16)
    for weight in model.policy.parameters():
        torch.nn.init.normal_(weight, 0, 1.5 / weight.shape[-1] ** 0.5)
    model.save(path)
    return model


def test_the_file_commands_what_the_model_does_and_runs_behind_the_guard(handrail):
    env = VecNormalize(Sb3VecEnv("drone-track", 2, robot="iris"), clip_obs=2.0)
    model = saved(PPO, env)
    env.save("stats.pkl")
    found = handrail.json("import", "model.zip", "--vec-normalize", "stats.pkl", "--out", "p.onnx")
    assert (found["task"], found["robot"]) == ("drone-track", "iris")

    env.training, policy = False, PolicyFile("p.onnx")
    observations, world, memory = env.reset(), env.venv._fleet.env, np.zeros((2, policy.memory_size), np.float32)
    for _ in range(15):
        command, memory = policy.step({name: value.numpy() for name, value in world.sense().items()}, memory)
        observations = env.step(model.predict(observations, deterministic=True)[0])[0]
        np.testing.assert_allclose(command, world.sent, atol=5e-3)


@pytest.mark.long
def test_a_model_that_has_learned_nothing_breaks_no_limit_behind_the_guard(handrail):
    saved(SAC, Sb3VecEnv("drone-hover", 2))
    handrail.json("import", "model.zip", "--vec-normalize", "none", "--robot", "crazyflie", "--out", "p.onnx")
    rates = [handrail.json("eval", "p.onnx", "--episodes", 8, "--guard", on)["violation_rate"] for on in ("on", "off")]
    assert rates == [0, 1]


@pytest.mark.long
@pytest.mark.parametrize("task", ["car-drive", "car-race", "arm-reach", "quadruped-walk"])
def test_a_model_for_another_kind_of_robot_imports_from_python(task, handrail):
    model = saved(PPO, env := VecMonitor(Sb3VecEnv(task, 2)))
    policy = PolicyFile(api.import_policy("model.zip", out="p.onnx")["policy"])
    observations, world, memory = env.reset(), env.venv._fleet.env, np.zeros((2, policy.memory_size), np.float32)
    for _ in range(3):
        command, memory = policy.step({name: value.numpy() for name, value in world.sense().items()}, memory)
        observations = env.step(model.predict(observations, deterministic=True)[0])[0]
        np.testing.assert_allclose(command, world.sent, atol=5e-3)


@pytest.mark.parametrize(
    ("algo", "options"),
    [
        (PPO, {"policy_kwargs": {"net_arch": []}}),
        (PPO, {"policy_kwargs": {"net_arch": {"pi": [8] * 6, "vf": [4]}, "activation_fn": torch.nn.ELU}}),
        (PPO, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        (SAC, {"policy_kwargs": {"net_arch": [8, 8]}}),
        (SAC, {"use_sde": True, "policy_kwargs": {"net_arch": [8], "clip_mean": 0.5}}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_each_kind_of_actor_is_rebuilt(algo, options, tmp_path):
    model = saved(algo, make_vec_env("handrail/drone-hover-v0", 2), tmp_path / "m.zip", **options)
    features = torch.randn(50, *model.observation_space.shape)
    found = read_model(tmp_path / "m.zip").actor(features).detach().clamp(-1, 1)
    np.testing.assert_allclose(found, model.predict(features.numpy(), deterministic=True)[0], atol=1e-5)


@pytest.mark.parametrize(("protocol", "norm_obs"), [(4, True), (5, True), (4, False)])
def test_the_statistics_are_read(protocol, norm_obs, tmp_path):
    env = VecNormalize(Sb3VecEnv("drone-hover", 4), norm_obs=norm_obs, epsilon=0.1)
    features = 30 * env.reset()
    (tmp_path / "s.pkl").write_bytes(pickle.dumps(env, protocol))
    found = read_normaliser(tmp_path / "s.pkl", features.shape[1])(torch.from_numpy(features))
    np.testing.assert_allclose(found, env.normalize_obs(features), atol=1e-5)


class Toucher:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_no_pickle_is_run(handrail):
    saved(SAC, Sb3VecEnv("drone-hover", 2), policy_kwargs={"net_arch": [8]})
    Path("stats.pkl").write_bytes(pickle.dumps(Toucher()))
    torch.save({"actor.mu.weight": Toucher()}, "policy.pth")
    with zipfile.ZipFile("model.zip") as model, zipfile.ZipFile("other.zip", "w") as other:
        other.writestr("data", model.read("data"))
        other.write("policy.pth")
    assert "VecNormalize.save" in handrail.refusal("import", "model.zip", "--vec-normalize", "stats.pkl", "--out", "p")
    assert "damaged" in handrail.refusal("import", "other.zip", "--vec-normalize", "none", "--out", "p")
    assert not Path("touched").exists()
    pickle.loads(Path("stats.pkl").read_bytes())
    assert Path("touched").exists()


def test_a_damaged_file_of_statistics_gives_nothing_but_a_message(tmp_path):
    env, rng = VecNormalize(Sb3VecEnv("drone-hover", 1)), np.random.default_rng(0)
    whole = pickle.dumps(env)
    for end in rng.integers(len(whole), size=50):
        (tmp_path / "s.pkl").write_bytes(whole[:end])
        with pytest.raises(UserError, match=r"s\.pkl"):
            read_normaliser(tmp_path / "s.pkl", env.observation_space.shape[0])


def test_mistakes_are_named_and_nothing_is_written(handrail):
    hover, small = Sb3VecEnv("drone-hover", 2), {"policy_kwargs": {"net_arch": [8]}}
    saved(PPO, hover, "plain.zip"), saved(PPO, VecNormalize(hover), "normalised.zip")
    saved(SAC, hover, "sac.zip", **small), saved(TD3, hover, "td3.zip", **small)
    saved(PPO, VecFrameStack(hover, 2), "stacked.zip")
    saved(PPO, hover, "odd.zip", policy_kwargs={"activation_fn": torch.nn.Softsign})
    VecNormalize(Sb3VecEnv("drone-track", 1)).save("track.pkl")
    Path("cut.zip").write_bytes(Path("plain.zip").read_bytes()[:-100])
    for line, message in {
        "normalised.zip": "was trained under a VecNormalize",
        "sac.zip": "does not tell whether",
        "plain.zip --vec-normalize track.pkl": "trained without a VecNormalize",
        "normalised.zip --vec-normalize track.pkl": "features, and the model takes",
        "normalised.zip --vec-normalize gone.pkl": "gone.pkl",
        "td3.zip": "PPO, A2C or SAC",
        "stacked.zip": "a wrapper other than VecNormalize",
        "odd.zip": "unknown activation 'Softsign'",
        "plain.zip --robot iris": "another robot file",
        "plain.zip --period 0.02": "do not apply",
        "cut.zip": "no whole Stable-Baselines3 model",
    }.items():
        assert message in handrail.refusal("import", *line.split(), "--out", "p.onnx")
    assert not Path("p.onnx").exists()
    assert "would replace" in handrail.refusal(
        "import", "sac.zip", "--vec-normalize", "track.pkl", "--out", "track.pkl"
    )
