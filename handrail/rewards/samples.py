"""Frames from running episodes, to calibrate a reward on and to check it against."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.errors import UserError
from handrail.formats.reward_file import RewardSettings
from handrail.formats.signals import Signals
from handrail.rewards.student import state_of
from handrail.robots.robot import Controller, Robot
from handrail.sim.cameras.shot import Look, Shot
from handrail.tasks.camera_crew import CameraCrew
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.task import Task

WORLDS, STREAM = 104, 2
WHIM, LINGER = 2.0, 0.5
"""s for which a wanderer keeps an action on average, and for which an episode goes on succeeding before the next."""


class Samples(NamedTuple):
    shots: list[Shot]
    states: Tensor
    """(frames, features) what the student reads."""
    truth: Signals
    """The robot's signals and goals, exactly, with the task's `reward` and `succeeding`. For checks alone."""


class Wanderer:
    """It shows good moments and bad. A third of the robots act at random, and the rest stray more or less from base."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self._task, self._rng, self._base = task, rng, task.robot.base(NUMPY)
        self.memory_size, self._actions = self._base.memory_size, torch.zeros(task.count, task.action_size)
        self._free = torch.arange(task.count)[:, None] % 3 == 0
        self._reach = torch.tensor(rng.uniform(size=(task.count, 1)), dtype=torch.float32).masked_fill(self._free, 1.0)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        task, (command, memory) = self._task, self._base.step(signals, memory)
        anew = torch.from_numpy(self._rng.uniform(size=(task.count, 1)) < task.robot.period / WHIM)
        drawn = torch.from_numpy(self._rng.uniform(-1, 1, self._actions.shape)).float()
        self._actions = torch.where(anew, self._reach * drawn, self._actions)
        inputs = {name: torch.from_numpy(signals[name]) for name in task.inputs}
        own, idle = task.act(self._actions, inputs), task.act(0 * self._actions, inputs)
        low, _, high = task.robot.command_range
        return torch.where(self._free, own, torch.from_numpy(command) + own - idle).numpy().clip(low, high), memory


@torch.no_grad()
def take_samples(
    kind: type[Task], robot: Robot, settings: RewardSettings, count: int, seed: int, pilot: Controller | None = None
) -> tuple[Samples, CameraCrew]:
    """`count` frames, spread evenly over one episode's time, in random order. The same arguments give the same."""
    rng, env = (
        np.random.default_rng([STREAM, seed]),
        Env(kind(robot, WORLDS, seeded_generator(Purpose.TRAINING, seed, STREAM))),
    )
    task, crew = env.task, CameraCrew(env, settings.cameras)
    pilot = pilot or Wanderer(task, rng)
    names = [signal.name for signal in (*robot.signals, *task.goals, *robot.simulated_signals)]
    times, worlds = rng.integers(task.episode_steps, size=count), rng.integers(WORLDS, size=count)
    memory, succeeded = np.zeros((WORLDS, pilot.memory_size), np.float32), torch.zeros(WORLDS)
    shots, rows = list[Shot](), list[Signals]()
    env.reset()
    for time in range(task.episode_steps):
        command, memory = pilot.step({name: value.numpy() for name, value in env.sense().items()}, memory)
        step = env.step(torch.from_numpy(command))
        failed, succeeding = task.failed(step.truth, step.breached), torch.zeros_like(step.breached)
        with suppress(UserError):  # A task need not say when it is succeeding.
            succeeding = task.succeeding(step.truth)
        known = {name: step.truth[name] for name in names}
        known |= {"reward": task.reward(step.truth, 0 * failed), "succeeding": succeeding}
        if chosen := worlds[times == time].tolist():
            rows.append({name: value[chosen] for name, value in (known | {"state": state_of(env)}).items()})
            looks = [Look(int(each), settings.labels.variety) for each in rng.integers(2**31, size=len(chosen))]
            shots += map(crew.shoot, crew.states(chosen), looks)
        succeeded += robot.period * succeeding
        over = step.timed_out | (failed & settings.failures_end) | (succeeded > LINGER)
        env.reset(over)
        memory, succeeded = memory * ~over.numpy()[:, None], succeeded * ~over
    return _shuffled(shots, rows, rng.permutation(count).tolist()), crew


def _shuffled(shots: Sequence[Shot], rows: Sequence[Signals], order: list[int]) -> Samples:
    truth = {name: torch.cat([row[name] for row in rows])[order] for name in rows[0]}
    return Samples([shots[at] for at in order], truth.pop("state"), truth)
