"""Small builders that several test files share. Torch is imported on use, so the robot half's tests need none."""

from dataclasses import replace

import pytest

from handrail.formats.settings import parse
from handrail.formats.training import TrainSettings
from handrail.robots.robot_file import load_robot

TINY = {
    "policy": {"hidden": [16]},
    "ppo": {"worlds": 16, "horizon": 8, "minibatches": 2, "critic_hidden": [16]},
    "sac": {"worlds": 16, "horizon": 4, "batch_size": 32, "capacity": 2000, "warm_up": 100, "critic_hidden": [16]},
    "residual": {"trials": 16},
}
DRONE_SAC = {
    **{"worlds": 64, "horizon": 24, "batch_size": 128, "updates": 1},
    **{"capacity": 100_000, "warm_up": 10_000, "n_step": 20, "gamma": 0.99},
}
"""The least with which the off-policy learner gets anywhere on a drone."""


def long(*values, **more):
    """A case that is left to `make test-long`."""
    return pytest.param(*values, marks=pytest.mark.long, **more)


def robot(name="crazyflie", **changes):
    """A built-in robot with some keys changed, as in a robot file."""
    base = load_robot(name)
    return parse(type(base), changes, base)


def env(body=None, count=1, guard=False, task="drone-hover", seed=0, simulator="builtin"):
    from handrail.tasks.env import Env, Purpose, seeded_generator
    from handrail.tasks.task import find_task

    made = Env(find_task(task)(body or robot(), count, seeded_generator(Purpose.EVALUATION, seed)), guard, simulator)
    made.reset()
    return made


def at_corners(env):
    """Every parameter at one end of its range."""
    import torch

    reset = env.world.reset
    env.world.reset = lambda mask, start, draws, seeds: reset(
        mask, start, torch.cat([draws[:, :7].round(), draws[:, 7:]], 1), seeds
    )
    return env


def tiny_run(task="drone-hover", body=None, iterations=4, files=None, **changes):
    from handrail.policies.checkpoint import Run

    settings = parse(TrainSettings, changes, parse(TrainSettings, TINY))
    return Run(task, body or robot(), replace(settings, steps=iterations * settings.learner.batch), files or {})


def trainer(run):
    import torch

    from handrail.policies.trainer import Trainer

    return Trainer(run, torch.device("cpu"))


def trained(run):
    made = trainer(run)
    while made.steps < run.settings.steps:
        made.iterate()
    return made


def scored(trainer, count=100):
    """Episodes of the trainer's policy without its noise, and without the wait for an export."""
    import torch

    from handrail.evaluation.episodes import run_batch

    class Greedy:
        memory_size = trainer.policy.memory_size

        def step(self, signals, memory):
            outputs = trainer.policy({k: torch.from_numpy(v) for k, v in signals.items()}, torch.from_numpy(memory))
            return [output.numpy() for output in outputs]

    return run_batch(env(trainer.run.robot, count, task=trainer.run.task), Greedy())
