"""Running one pilot through the same episodes under many conditions."""

import math
from collections.abc import Sequence
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import t as student

from handrail.evaluation.episodes import BATCH, BATCH_STEPS, LOST
from handrail.evaluation.margins.worlds import Conditions, Worlds
from handrail.evaluation.pool import Advance, Pool, part_of
from handrail.evaluation.summary import share
from handrail.formats.arrays import Array
from handrail.robots.robot import Robot
from handrail.safety.conduct import QUICKEST_TREND, TREND_TIME

HAND_OVER = 1.0
"""s for which the policy sets the robot in motion, before the backup is left alone with it."""


class Pilot(Enum):
    BOTH = "policy and guard"
    POLICY_ALONE = "policy alone"
    BACKUP_ALONE = "backup alone"
    RECKLESS = "reckless pilot and guard"

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def tries(self) -> bool:
        """Whether it tries to do the task. The others are judged by the safety limits alone."""
        return self in (Pilot.BOTH, Pilot.POLICY_ALONE)


LONGEST = {Pilot.BACKUP_ALONE: 10.0, Pilot.RECKLESS: 15.0}
"""s after which an episode that has no task to finish is cut off."""


class Trial(NamedTuple):
    """One set of conditions. Each array holds one value an episode."""

    success: Array
    violated: Array
    intervention: Array
    chatter: Array
    earned: Array
    """The task's reward, if it was asked for."""

    def as_data(self, pilot: Pilot) -> dict[str, Any]:
        figures = {"violation_rate": share(self.violated)}
        if pilot.tries:
            figures = {"success_rate": share(self.success), **figures, "chatter": _mean(self.chatter)}
        if pilot in (Pilot.BOTH, Pilot.RECKLESS):
            figures["intervention_rate"] = _mean(self.intervention)
        intervals = {name: interval for name, (_, interval) in figures.items()}
        return {**{name: value for name, (value, _) in figures.items()}, "intervals": intervals}


def _mean(shares: Array) -> tuple[float, list[float]]:
    """With Student's interval, cut to 0..1."""
    count, mean = len(shares), float(shares.mean())
    half = float(student.ppf(0.975, count - 1) * shares.std(ddof=1) / math.sqrt(count)) if count > 1 else 1.0
    return mean, [max(0.0, mean - half), min(1.0, mean + half)]


class Chatter:
    """How far commands stray from their trend, as a share of their range: what the guard calls oscillation."""

    def __init__(self, robot: Robot, count: int) -> None:
        low, _, high = np.array(robot.command_range, np.float32)
        self._low, self._span, self._pace = low, high - low, min(robot.period / TREND_TIME, QUICKEST_TREND)
        self._trend: Array | None = None
        self._sum, self._steps = np.zeros((count, len(low)), np.float32), np.zeros(count)

    def watch(self, command: Array, counted: Array) -> None:
        shares = np.nan_to_num((command - self._low) / self._span).clip(0.0, 1.0)
        self._trend = shares if self._trend is None else self._trend + self._pace * (shares - self._trend)
        self._sum += abs(shares - self._trend) * counted[:, None]
        self._steps += counted

    def mean(self) -> Array:
        """(count,) for the part of the command that strays most."""
        return self._sum.max(-1) / self._steps.clip(1)


def run_trials(
    worlds: Worlds,
    pilot: Pilot,
    conditions: Sequence[Conditions],
    advance: Advance,
    rewarded: bool = False,
    pool: Pool | None = None,
) -> list[Trial]:
    """`advance` is told shares of the work, which add up to one."""
    task = worlds.task
    # A task that is told in words keeps more than its buffers, so its episodes cannot be copied.
    most = 1 if task.cameras else max(1, min(BATCH, BATCH_STEPS // task.episode_steps) // worlds.episodes)
    batches = [conditions[first : first + most] for first in range(0, len(conditions), most)]
    trials: list[Trial] = []
    jobs = (
        (partial(_run, worlds, pilot, batch, rewarded=rewarded), part_of(advance, len(batch) / len(conditions)))
        for batch in batches
    )
    for batch, whole in zip(batches, (pool or Pool()).map(jobs), strict=True):
        trials += map(Trial._make, zip(*(np.split(values, len(batch)) for values in whole), strict=True))
    if not conditions:
        advance(1.0)
    return trials


@torch.inference_mode()
def _run(worlds: Worlds, pilot: Pilot, conditions: Sequence[Conditions], advance: Advance, rewarded: bool) -> Trial:
    env = worlds.build(conditions, guard=pilot is not Pilot.POLICY_ALONE)
    subject = worlds.subject.with_policy("reckless") if pilot is Pilot.RECKLESS else worlds.subject
    controller, task, period = subject.pilot(env, *worlds.seed), env.task, subject.robot.period
    worlds.begin(env)
    steps = min(task.episode_steps, round(LONGEST.get(pilot, task.seconds + 1) / period))
    memory, chatter = np.zeros((task.count, controller.memory_size), np.float32), Chatter(task.robot, task.count)
    violated, over = np.zeros((2, task.count), bool)
    interventions, earned, lived = np.zeros((3, task.count))
    measures, dead = [], np.full(env.sent.shape, np.nan, np.float32)
    for index in range(steps):
        signals = {name: value.numpy() for name, value in env.sense().items()}
        if pilot is Pilot.BACKUP_ALONE and index * period >= HAND_OVER:
            command = dead
        else:
            command, memory = controller.step(signals, memory)
        step, going = env.step(torch.from_numpy(command)), ~(violated | over)
        if pilot.tries:
            chatter.watch(command, going)
            measures.append(task.measure(step.truth).nan_to_num(LOST, LOST, -LOST))
        if rewarded:
            earned += going * task.reward(step.truth, step.breached).nan_to_num(0.0, 0.0, 0.0).numpy()
        if step.report:
            interventions += ~over & (step.report.rung > 0).numpy()
        lived += ~over
        violated, over = violated | step.breached.numpy(), step.timed_out.numpy()
        advance(1 / steps)
        if over.all() or violated.all():
            break
    advance((steps - 1 - index) / steps)

    success = ~violated
    if pilot.tries:
        success = success & task.score(torch.stack(measures + measures[-1:] * (steps - len(measures))).numpy()).success
    return Trial(success, violated, interventions / lived, chatter.mean(), earned)
