"""Our PPO, rsl_rl's and Stable-Baselines3's on `drone-hover`, for speed.py.

All get the same world, features, reward, layers, batch, epochs, minibatches and falling learning rate. The peers log
nothing and check nothing for NaN. Each has `learn(iterations)`, and `act(features)` without noise.
"""

import contextlib
import io
import time

import gymnasium
import numpy as np
import stable_baselines3
import torch
from rsl_rl.runners import OnPolicyRunner
from stable_baselines3.common.vec_env import VecEnv
from tensordict import TensorDict

from handrail.policies.checkpoint import Run
from handrail.policies.policy import Policy
from handrail.policies.trainer import Trainer
from handrail.robots.robot_file import load_robot
from handrail.sim.fusion.fused import Fused
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.task import find_task

TRIAL_EPISODES = 512


class Hover:
    """The task as the peers want it: features out, actions in, and resets of its own."""

    def __init__(self, settings, device, fused=False, worlds=None, purpose=Purpose.TRAINING):
        self.num_envs, self.num_actions, self.device, self.cfg = worlds or settings.ppo.worlds, 4, device, None
        generator = seeded_generator(purpose, settings.seed, device=device)
        self.task = DroneHover(load_robot("crazyflie"), self.num_envs, generator)
        self.env, self.policy, self.ppo = Env(self.task), Policy(self.task, settings.policy), settings.ppo
        self.memory = torch.zeros(self.num_envs, self.policy.memory_size, device=device)
        self.action = torch.zeros(self.num_envs, 4, device=device)
        self.env.reset()
        if purpose is Purpose.TRAINING:
            self.env.stagger()
        self.features = self.policy.observe(self.env.sense(), self.memory)
        self.env.captured |= fused
        with torch.no_grad():
            self._advance = Fused(self._advance, self.num_envs, generator) if fused else self._advance

    @torch.inference_mode()
    def advance(self, action):
        self.action.copy_(action)
        return self._advance()

    def _advance(self):
        command, memory = self.policy.command(self.action, self.env.sense(), self.features, self.memory)
        step = self.env.step(command)
        change = self.policy.last_action(memory - self.memory).square().sum(-1)
        reward, ended = self.task.reward(step.truth, step.breached), step.breached | step.timed_out
        self.env.reset(ended)
        self.memory.copy_(memory.masked_fill(ended[:, None], 0.0))
        self.features.copy_(self.policy.observe(self.env.sense(), self.memory))
        return reward - self.ppo.smoothness * change, ended, step.timed_out

    def get_observations(self):
        hidden = self.task.privileged(self.env.truth(), self.env.steps)
        return TensorDict({"features": self.features.clone(), "hidden": hidden.clone()}, [self.num_envs])

    def step(self, actions):
        reward, ended, timed_out = self.advance(actions)
        return self.get_observations(), reward, ended, {"time_outs": timed_out}


class Sb3Hover(VecEnv):
    """Its critic has no inputs of its own."""

    def __init__(self, hover):
        self.hover, self.infos = hover, [{} for _ in range(hover.num_envs)]
        features = gymnasium.spaces.Box(-10, 10, (hover.policy.feature_size,))
        super().__init__(hover.num_envs, features, gymnasium.spaces.Box(-1, 1, (4,)))

    def reset(self):
        return self.hover.features.numpy().copy()

    def step_async(self, actions):
        self.actions = torch.from_numpy(actions)

    def step_wait(self):
        before, infos = self.reset(), self.infos.copy()
        reward, ended, timed_out = self.hover.advance(self.actions)
        for world in timed_out.numpy().nonzero()[0]:  # It bootstraps from the state before, as rsl_rl does.
            infos[world] = {"TimeLimit.truncated": True, "terminal_observation": before[world]}
        return self.reset(), reward.numpy().copy(), ended.numpy().copy(), infos

    def get_attr(self, *_):
        return [None] * self.hover.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def falling_rate(ppo, steps):
    return ppo.learning_rate / (1 + steps / ppo.decay_steps)


class Ours:
    def __init__(self, settings, device, task="drone-hover"):
        self.trainer = Trainer(Run(task, load_robot(find_task(task).default_robot), settings), device)
        self.act = self.trainer.policy.network

    def learn(self, iterations):
        for _ in range(iterations):
            self.trainer.iterate()


class RslRl:
    def __init__(self, settings, device, fused=False, compiled=False):
        self.ppo, self.steps, model = settings.ppo, 0, {"class_name": "MLPModel", "activation": "relu"}
        noise = {"class_name": "GaussianDistribution", "init_std": settings.policy.initial_std}
        configuration = {
            "num_steps_per_env": self.ppo.horizon,
            "check_for_nan": False,
            "torch_compile_mode": "default" if compiled else None,
            "obs_groups": {"actor": ["features"], "critic": ["features", "hidden"]},
            "actor": {**model, "hidden_dims": list(settings.policy.hidden), "distribution_cfg": noise},
            "critic": {**model, "hidden_dims": list(self.ppo.critic_hidden)},
            "algorithm": {
                "class_name": "PPO",
                "num_learning_epochs": self.ppo.epochs,
                "num_mini_batches": self.ppo.minibatches,
                "learning_rate": self.ppo.learning_rate,
                "entropy_coef": self.ppo.entropy,
                "gamma": self.ppo.gamma,
                "lam": self.ppo.gae_lambda,
                "clip_param": self.ppo.clip,
                "max_grad_norm": self.ppo.max_gradient,
                "schedule": "fixed",
                "use_clipped_value_loss": False,
            },
        }
        torch.manual_seed(settings.seed)
        torch.compiler.config.recompile_limit = 1000  # All runners in this process count towards it.
        with contextlib.redirect_stdout(io.StringIO()):
            self.runner = OnPolicyRunner(Hover(settings, device, fused), configuration, device=str(device))

    def learn(self, iterations):
        for group in self.runner.alg.optimizer.param_groups:
            group["lr"] = falling_rate(self.ppo, self.steps + iterations * self.ppo.batch / 2)
        self.runner.learn(iterations)
        self.steps += iterations * self.ppo.batch

    def act(self, features):
        return self.runner.alg.actor(TensorDict({"features": features}, [len(features)]))


class Sb3:
    def __init__(self, settings, device, fused=False):
        self.ppo, self.model = (ppo := settings.ppo), None
        layers = {"pi": list(settings.policy.hidden), "vf": list(ppo.critic_hidden)}
        spread = float(np.log(settings.policy.initial_std))
        self.model = stable_baselines3.PPO(
            "MlpPolicy",
            Sb3Hover(Hover(settings, device, fused)),
            learning_rate=lambda _: falling_rate(ppo, self.model.num_timesteps if self.model else 0),
            n_steps=ppo.horizon,
            batch_size=ppo.batch // ppo.minibatches,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            clip_range=ppo.clip,
            ent_coef=ppo.entropy,
            max_grad_norm=ppo.max_gradient,
            policy_kwargs={"net_arch": layers, "activation_fn": torch.nn.ReLU, "log_std_init": spread},
            device=device,
        )
        self.model.set_random_seed(settings.seed)

    def learn(self, iterations):
        self.model.learn(iterations * self.ppo.batch, reset_num_timesteps=False)

    def act(self, features):
        return self.model.policy.get_distribution(features).mode()


def timed(learner, iterations, device):
    started = time.perf_counter()
    learner.learn(iterations)
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


@torch.no_grad()
def success_rate(learner, settings, device):
    """On new episodes, without the guard."""
    hover = Hover(settings, device, fused=True, worlds=TRIAL_EPISODES, purpose=Purpose.EVALUATION)
    task, measures, broke = hover.task, [], False
    hover.env.last_step.add_(1)
    for _ in range(task.episode_steps):
        broke = broke | hover.advance(learner.act(hover.features))[1]
        measures.append(task.measure(hover.env.truth()))
    return float(np.mean(task.score(torch.stack(measures).cpu().numpy()).success & ~broke.cpu().numpy()))
