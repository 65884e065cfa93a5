"""Our learners in other people's environments, and Stable-Baselines3's in ours. All on the CPU, with one thread.

    python benchmarks/ecosystem.py [import] [gymnasium] [mjlab] [--seeds N] [--mjlab-python PATH]

import     Stable-Baselines3's PPO learns drone-hover under a VecNormalize, is imported, and is scored behind the guard.
gymnasium  Both libraries' PPO and SAC, at their defaults, on one world of two MuJoCo tasks, for the same steps.
           Stable-Baselines3's PPO gets a VecNormalize, as its authors advise. Scores are of deterministic episodes.
mjlab      Our PPO on mjlab's cart-pole. mjlab pins another MuJoCo, so it gets a virtual environment of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
import torch
from harness import ROOT, Benchmark, handrail

from handrail.learners import Learner

HOVER_STEPS = 2_000_000
TASKS, STEPS, EPISODES = ("InvertedDoublePendulum-v5", "Reacher-v5"), {"ppo": 100_000, "sac": 10_000}, 20
MJLAB, MJLAB_TASK, MJLAB_WORLDS, MJLAB_STEPS = "mjlab==1.6.1", "Mjlab-Cartpole-Balance", 256, 250_000
MJLAB_SCORED = 200
"""Steps of every world, which is 10 s."""


def imported(seed):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    from handrail.envs.sb3 import Sb3VecEnv

    env = VecNormalize(Sb3VecEnv("drone-hover", 256))
    options = {"n_steps": 32, "batch_size": 2048, "n_epochs": 3, "policy_kwargs": {"log_std_init": -1}}
    model = PPO("MlpPolicy", env, lambda left: 3e-3 * left, seed=seed, device="cpu", **options).learn(HOVER_STEPS)
    with tempfile.TemporaryDirectory() as folder:
        saved, statistics, policy = (Path(folder, name) for name in ("model.zip", "statistics.pkl", "policy.onnx"))
        model.save(saved)
        env.save(statistics)
        handrail("import", saved, "--vec-normalize", statistics, "--out", policy)
        return handrail("eval", policy)


def ours(env, algo, seed):
    learner = Learner(env, algo, seed=seed)
    learner.learn(STEPS[algo])
    return learner.act


def theirs(env, algo, seed):
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    vector = VecNormalize(DummyVecEnv([lambda: env]), norm_obs=algo == "ppo", norm_reward=algo == "ppo")
    model = {"ppo": PPO, "sac": SAC}[algo]("MlpPolicy", vector, seed=seed, device="cpu").learn(STEPS[algo])
    return lambda observation: model.predict(vector.normalize_obs(observation), deterministic=True)[0]


def mean_return(env, act):
    total = 0.0
    for episode in range(EPISODES):
        observation, over = env.reset(seed=1000 + episode)[0], False
        while not over:
            observation, reward, *ends, _ = env.step(act(observation))
            total, over = total + reward, any(ends)
    return total / EPISODES


def trained(train, task, algo, seed):
    import gymnasium

    env, started = gymnasium.make(task), time.process_time()
    act, seconds = train(env, algo, seed), time.process_time() - started
    env.action_space.seed(0)
    return mean_return(env, act), mean_return(env, lambda _: env.action_space.sample()), seconds


def inside_mjlab(seed):
    """Mean reward a second without noise, before and after."""
    import mjlab.tasks  # noqa: F401
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    config = load_env_cfg(MJLAB_TASK)
    config.scene.num_envs, config.seed = MJLAB_WORLDS, seed
    env = ManagerBasedRlEnv(config, device="cpu")

    def score():
        observation, total = env.reset()[0], 0.0
        for _ in range(MJLAB_SCORED):
            observation, reward, *_ = env.step(learner.act(observation))
            total += reward.mean().item()
        return total / MJLAB_SCORED / env.step_dt

    learner = Learner(env, seed=seed)
    before = score()
    learner = Learner(env, seed=seed)
    learner.learn(MJLAB_STEPS)
    return before, score()


def in_own_venv(python, seed):
    if not python:
        python = ROOT / "runs" / "benchmarks" / "mjlab" / "bin" / "python"
        venv.create(python.parents[1], with_pip=True)
        wanted = [MJLAB, f"torch=={torch.__version__.partition('+')[0]}", "-r", ROOT / "requirements-robot.txt"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
    command = [python, __file__, "--inside-mjlab", str(seed)]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("parts", nargs="*", default=["import", "gymnasium", "mjlab"])
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--mjlab-python", help="a Python that has mjlab and requirements-robot.txt already")
parser.add_argument("--inside-mjlab", type=int, help=argparse.SUPPRESS)
arguments = parser.parse_args()
torch.set_num_threads(1)
if arguments.inside_mjlab is not None:
    print(json.dumps(inside_mjlab(arguments.inside_mjlab)))
    sys.exit()
if strangers := set(arguments.parts) - set(parser.get_default("parts")):
    parser.error(f"unknown part {min(strangers)}")

bench, seeds = Benchmark("ecosystem"), range(arguments.seeds)
for seed in seeds if "import" in arguments.parts else ():
    found = bench.part(f"import {seed}", imported, seed)
    bench.row(f"Imported PPO, seed {seed}: success behind the guard", found["success_rate"], least=0.9)
    bench.row(f"Imported PPO, seed {seed}: violations", found["violation_rate"], most=0)
    bench.row(f"Imported PPO, seed {seed}: interventions", found["intervention_rate"])
for algo in STEPS if "gymnasium" in arguments.parts else ():
    for task in TASKS:
        means = {}
        for name, train in {"Handrail": ours, "Stable-Baselines3": theirs}.items():
            runs = [bench.part(f"{task} {algo} {name} {seed}", trained, train, task, algo, seed) for seed in seeds]
            means[name], random, seconds = np.mean(runs, 0)
            bench.row(f"{task}, {algo}, {name}: return", means[name])
            bench.row(f"{task}, {algo}, {name}: CPU seconds", seconds)
        share = (means["Handrail"] - random) / (means["Stable-Baselines3"] - random)
        bench.row(f"{task}, {algo}: our share of its gain on random", share, least=0.9)
for seed in seeds if "mjlab" in arguments.parts else ():
    before, after = bench.part(f"mjlab {seed}", in_own_venv, arguments.mjlab_python, seed)
    bench.row(f"{MJLAB_TASK}, seed {seed}: reward of at most 1, before", before)
    bench.row(f"{MJLAB_TASK}, seed {seed}: after", after, least=0.9)
bench.finish()
