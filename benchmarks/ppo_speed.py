"""Steps a second of our PPO, rsl_rl's and Stable-Baselines3's on `drone-hover`, on the CPU.

All three get the same world, features, reward, layers, batch, epochs and minibatches. They take turns in one
process, so that a slow spell of the machine hits each alike, and each counts at the better of one and two threads.
The peers log nothing and check nothing for NaN, and Stable-Baselines3's critic is spared the privileged inputs.
"""

import contextlib
import io
import time

import gymnasium
import numpy as np
import stable_baselines3
import torch
from harness import Benchmark
from rsl_rl.runners import OnPolicyRunner
from stable_baselines3.common.vec_env import VecEnv
from tensordict import TensorDict

from handrail.policies.checkpoint import Run
from handrail.policies.policy import Policy
from handrail.policies.trainer import Trainer
from handrail.robots.robot_file import load_robot
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.env import Env, Purpose, seeded_generator

SETTINGS = DroneHover.train_settings
PPO, HIDDEN = SETTINGS.ppo, list(SETTINGS.policy.hidden)
ROUNDS, ITERATIONS = 8, 20


class Hover:
    """The task as the peers want it: features out, actions in, and resets of its own."""

    def __init__(self):
        self.task = DroneHover(load_robot("crazyflie"), PPO.worlds, seeded_generator(Purpose.TRAINING, 0))
        self.env, self.policy = Env(self.task), Policy(self.task, SETTINGS.policy)
        self.memory = torch.zeros(PPO.worlds, self.policy.memory_size)
        self.env.reset()
        self.env.stagger()
        self.observe()

    def observe(self):
        self.signals = self.env.sense()
        self.features = self.policy.observe(self.signals, self.memory)

    @torch.inference_mode()
    def advance(self, action):
        command, memory = self.policy.command(action, self.signals, self.features, self.memory)
        step = self.env.step(command)
        change = self.policy.last_action(memory - self.memory).square().sum(-1)
        reward, ended = self.task.reward(step.truth, step.breached), step.breached | step.timed_out
        self.env.reset(ended)
        self.memory = memory.masked_fill(ended[:, None], 0.0)
        self.observe()
        return reward - PPO.smoothness * change, ended, step.timed_out


class RslHover(Hover):
    num_envs, num_actions, device, cfg = PPO.worlds, 4, "cpu", None

    def get_observations(self):
        hidden = self.task.privileged(self.env.truth(), self.env.steps).clone()
        return TensorDict({"features": self.features, "hidden": hidden}, [PPO.worlds])

    def step(self, actions):
        reward, ended, timed_out = self.advance(actions)
        return self.get_observations(), reward, ended, {"time_outs": timed_out}


class Sb3Hover(VecEnv):
    def __init__(self):
        self.hover, self.infos = Hover(), [{} for _ in range(PPO.worlds)]
        features = gymnasium.spaces.Box(-10, 10, (self.hover.policy.feature_size,))
        super().__init__(PPO.worlds, features, gymnasium.spaces.Box(-1, 1, (4,)))

    def reset(self):
        return self.hover.features.numpy()

    def step_async(self, actions):
        self.actions = torch.from_numpy(actions)

    def step_wait(self):
        reward, ended, _ = self.hover.advance(self.actions)
        return self.hover.features.numpy(), reward.numpy(), ended.numpy(), self.infos

    def get_attr(self, *_):
        return [None] * PPO.worlds

    close = set_attr = env_method = env_is_wrapped = get_attr


def ours():
    trainer = Trainer(Run("drone-hover", load_robot("crazyflie"), SETTINGS), torch.device("cpu"))
    return lambda iterations: [trainer.iterate() for _ in range(iterations)]


def rsl_rl():
    model = {"class_name": "MLPModel", "activation": "relu"}
    noise = {"class_name": "GaussianDistribution", "init_std": SETTINGS.policy.initial_std}
    settings = {
        "num_steps_per_env": PPO.horizon,
        "check_for_nan": False,
        "obs_groups": {"actor": ["features"], "critic": ["features", "hidden"]},
        "actor": {**model, "hidden_dims": HIDDEN, "distribution_cfg": noise},
        "critic": {**model, "hidden_dims": list(PPO.critic_hidden)},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": PPO.epochs,
            "num_mini_batches": PPO.minibatches,
            "learning_rate": PPO.learning_rate,
            "entropy_coef": PPO.entropy,
            "schedule": "fixed",
            "use_clipped_value_loss": False,
        },
    }
    with contextlib.redirect_stdout(io.StringIO()):
        return OnPolicyRunner(RslHover(), settings).learn


def sb3():
    layers = {"net_arch": {"pi": HIDDEN, "vf": list(PPO.critic_hidden)}, "activation_fn": torch.nn.ReLU}
    model = stable_baselines3.PPO(
        "MlpPolicy",
        Sb3Hover(),
        learning_rate=PPO.learning_rate,
        n_steps=PPO.horizon,
        batch_size=PPO.batch // PPO.minibatches,
        n_epochs=PPO.epochs,
        policy_kwargs={**layers, "log_std_init": float(np.log(SETTINGS.policy.initial_std))},
        device="cpu",
    )
    return lambda iterations: model.learn(iterations * PPO.batch, reset_num_timesteps=False)


def measure():
    learners = {"Handrail": ours(), "rsl_rl": rsl_rl(), "Stable-Baselines3": sb3()}
    rates = {name: {1: [], 2: []} for name in learners}
    for _ in range(ROUNDS):
        for threads in (1, 2):
            torch.set_num_threads(threads)
            for name, learn in learners.items():
                started = time.perf_counter()
                learn(ITERATIONS)
                rates[name][threads].append(ITERATIONS * PPO.batch / (time.perf_counter() - started))
    return {name: [float(np.median(rounds)) for rounds in found.values()] for name, found in rates.items()}


bench = Benchmark("ppo_speed")
rates = bench.part("rates", measure)
for name, (one, two) in rates.items():
    bench.row(f"{name}: steps a second on one thread", one)
    bench.row(f"{name}: steps a second on two threads", two)
ours_rate, *peers = (max(pair) for pair in rates.values())
bench.row("Handrail over the faster peer", ours_rate / max(peers), least=1.3)
bench.finish()
