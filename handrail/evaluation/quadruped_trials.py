"""How a quadruped's stops end, over many robots at once. `stress` shows that the logic works; these show how often."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from handrail.evaluation.subject import Subject
from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.robots.quadruped.limits import Fence
from handrail.robots.quadruped.robot import LOW, VELOCITY
from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.quadruped.legs import parts
from handrail.sim.autopilot import PATIENCE
from handrail.tasks.env import Env

FAULTS = ("stop", "policy_dies", "state_lost", "guard_dies")
"""`stop` is requested; the policy answers NaN; every measurement is NaN; the last command stays, and then damping."""
WALK_TIME, STOP_TIME = 2.0, 5.0
"""s before the fault, which strikes at any point of the next stride; and after it."""


class Trial(NamedTuple):
    """Each array holds one value a robot."""

    fell: Array
    """Whether it ever tilted past its limit."""
    distance: Array
    """m from where the fault struck to where it ended."""
    landing: Array
    """m/s; the fastest that its trunk sank, once it was nearly down."""
    load: Array
    """The largest share of a joint's torque that a command with any stiffness implied, at the measured state."""
    late: Array
    """Periods in which it was measured to have fallen, and was sent anything but damping."""
    room: Array
    """m; the least to the fence, if there is one."""
    filtered: Array
    """The share of the periods before the fault in which the guard stepped in."""


@torch.inference_mode()
def stops(subject: Subject, faults: Array, seed: int, guard: bool = True) -> Trial:
    """One robot for each index into `FAULTS`, walking at a top speed of its gait. An index of -1 has no fault."""
    robot: Any = subject.robot
    strikes = WALK_TIME + np.random.default_rng(seed).random(len(faults)) / robot.gait.frequency
    return _run(replace(subject, robot=replace(robot, sensors=())), faults, strikes, WALK_TIME + STOP_TIME, seed, guard)


@torch.inference_mode()
def at_the_fence(subject: Subject, count: int, seed: int, guard: bool = True, side: float = 4.0) -> Trial:
    """Each starts in the middle of a square with this side (m), and is told to walk out of it for 10 s."""
    robot: Any = subject.robot
    ends: Any = type(robot.fence.x)(-side / 2, side / 2)
    fence: Fence = replace(robot.fence, x=ends, y=ends)
    subject = replace(subject, robot=replace(robot, sensors=("position",), fence=fence))
    return _run(subject, np.full(count, -1), np.full(count, np.inf), 10.0, seed, guard, turning=0.0)


def _run(
    subject: Subject, faults: Array, strikes: Array, seconds: float, seed: int, guard: bool, turning: float = 1.0
) -> Trial:
    robot: Any = subject.robot
    count, off = len(faults), np.array(robot.off_command, np.float32)
    trial = Trial._make([np.zeros(count, bool), *np.zeros((4, count)), np.full(count, np.inf), np.zeros(count)])
    struck_at = np.zeros((count, 2))
    for calm, measured, sent, rung, truth in _periods(subject, faults, strikes, seconds, seed, guard, turning):
        targets, stiffness, damping = parts(sent)
        implied = stiffness * (targets - measured["joint_positions"]) - damping * measured["joint_velocities"]
        driving = stiffness.any(-1) & (calm | (faults < FAULTS.index("state_lost")))
        place, down = truth["position"][:, :2], truth["height"][:, 0] < LOW * robot.body.height
        struck_at[calm] = place[calm]
        trial.fell[:] |= ~(robot.clearance(truth) > 0)
        trial.distance[:] = np.linalg.norm(place - struck_at, axis=1)
        trial.landing[:] = np.maximum(trial.landing, -truth["linear_velocity"][:, 2] * down)
        trial.load[:] = np.maximum(trial.load, driving * abs(implied / robot.per_joint("torque")).max(-1))
        trial.late[:] += (robot.clearance(measured) < 0) & (sent != off).any(-1)
        trial.room[:] = np.minimum(trial.room, robot.fence.x.high - abs(place).max(-1))
        trial.filtered[:] += calm * (rung > Rung.POLICY) * robot.period / np.where(faults < 0, seconds, strikes)
    return trial


def _periods(
    subject: Subject, faults: Array, strikes: Array, seconds: float, seed: int, guarded: bool, turning: float
) -> Iterator[tuple[Array, Signals, Array, Array, Signals]]:
    """For each: who has had no fault yet, the measurements, what was sent, the rung, and the truth afterwards."""
    robot: Any = subject.robot
    count, off = len(faults), np.array(robot.off_command, np.float32)
    env, policy = Env(subject.make_task(count, seed)), subject.make_controller(count, seed)
    env.reset()
    guard, thoughts = Guard(robot, [VELOCITY]), np.zeros((count, policy.memory_size), np.float32)
    memory, start = guard.new_memory(count), env.truth()["position"].numpy().copy()
    told, rung = _top_speeds(robot, count, seed, turning), np.zeros(count)
    for step in range(round(seconds / robot.period)):
        since = step * robot.period - np.where(faults < 0, np.inf, strikes)
        stop, dead, blind, unguarded = (((faults == at) & (since >= 0))[:, None] for at in range(len(FAULTS)))
        measured = {name: value.numpy().copy() for name, value in env.sense().items()}
        measured |= {VELOCITY.name: told, "position": env.truth()["position"].numpy() - start}
        heard = measured | {s.name: np.where(blind, np.nan, measured[s.name]) for s in robot.signals}
        memory, admitted = guard.admit(memory, heard) if guarded else (memory, measured)
        command, thoughts = policy.step(admitted, thoughts)
        if guarded:
            # The hold before parking is cut short: nothing moves in the rest of it.
            alarms = (stop | (dead & (since[:, None] > 1.0))) & (np.array(list(ALARMS)) == "stop_requested")
            memory, command, report = guard.check(memory, np.where(dead, np.nan, command), None, alarms)
            rung = report.rung
        sent = np.where(unguarded, np.where(since[:, None] < PATIENCE, env.sent.numpy(), off), command)
        env.move(torch.from_numpy(sent))
        truth = {name: value.numpy() for name, value in env.truth().items()}
        yield since < 0, measured, sent, rung, truth | {"position": truth["position"] - start}


def _top_speeds(robot: Any, count: int, seed: int, turning: float) -> Array:
    """(count, 3) half go forward at full speed, and the others backward or sideways. The rest is drawn evenly."""
    gait, rng = robot.gait, np.random.default_rng([seed, 1])
    low = np.array([gait.forward.low, -gait.sideways, -turning * gait.turning])
    high = np.array([gait.forward.high, gait.sideways, turning * gait.turning])
    told, ways = rng.uniform(low, high, (count, 3)), rng.integers(6, size=count)
    told[ways < 3, 0], told[ways == 3, 0], told[ways == 4, 1], told[ways == 5, 1] = high[0], low[0], high[1], low[1]
    return told.astype(np.float32)
