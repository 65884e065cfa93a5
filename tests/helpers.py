"""Small builders that several test files share. Torch is imported on use, so the robot half's tests need none."""

from dataclasses import replace

import pytest

from handrail.formats.settings import parse
from handrail.formats.training import TrainSettings
from handrail.robots.robot_file import load_robot

TINY = {"policy": {"hidden": [16]}, "ppo": {"worlds": 16, "horizon": 8, "minibatches": 2, "critic_hidden": [16]}}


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


def tiny_run(task="drone-hover", body=None, iterations=4, **changes):
    from handrail.policies.checkpoint import Run

    settings = parse(TrainSettings, changes, parse(TrainSettings, TINY))
    return Run(task, body or robot(), replace(settings, steps=iterations * settings.learner.batch))
