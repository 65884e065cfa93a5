"""What answers the guard while a robot adapts: episodes in turn with the way back to their starts. It has no clock."""

from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signal, Signals, echoes
from handrail.real.adapt.ending import Ending
from handrail.real.adapt.explorer import Explorer
from handrail.real.adapt.folder import Attempt, Folder, Stage, next_entry
from handrail.real.adapt.homing import Homing
from handrail.real.events import Observation
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung

LONGEST_GAP = 2
"""Periods between two observations, past which the second is no outcome of the first."""


class _Frame(NamedTuple):
    observation: Observation
    rung: int
    """With `manual` and `ending`, this is about the command that led here."""
    manual: bool
    ending: Ending


class AdaptLoop:
    """Files are read and written by `chores`, so a slow disk only makes the robot wait at its start for longer."""

    def __init__(self, folder: Folder, robot: Robot, chores: Executor, rng: np.random.Generator) -> None:
        self._folder, self._chores, self._schedule = folder, chores, folder.schedule()
        goals = [Signal(name, values.shape[2:]) for name, values in self._schedule.signals.items()]
        self.signals = (*robot.signals, *goals, *echoes(robot.commands))
        self._steps = self._schedule.signals[goals[0].name].shape[1] - 1
        self._homing, self._explorer = (
            Homing(robot, goals),
            Explorer(folder.explorer, robot.commands, robot.period, rng),
        )
        self._last = folder.last()
        self._weights = self._last.weights if self._last else folder.weights().values
        self._entry = next_entry(self._schedule, self._last)
        self._frames: list[_Frame] | None = None
        self._saving: Future[Any] | None = None
        self._fetching: Future[Array] | None = None

    @property
    def finished(self) -> bool:
        return self._entry >= len(self._schedule.stages)

    def answer(self, observation: Observation, rung: int, manual: bool, ending: Ending) -> tuple[Array, Signals]:
        """The command, and the goal for the next period. The other arguments are about the last command sent."""
        if self._frames is not None:
            self._follow(self._frames, _Frame(observation, rung, manual, ending))
        if self._frames is not None:
            return self._explorer.step(observation.signals), self._goal(len(self._frames))

        if observation.restart:
            self._homing.restart()
        start = self._schedule.starts[min(self._entry, len(self._schedule.starts) - 1)]
        command, goal, at_rest = self._homing.step(observation.signals, start)
        if self._saving and self._saving.done():
            self._saving = self._saving.result()  # An episode that cannot be stored ends the run.
        if at_rest and not (self._saving or self.finished):
            self._fetching = self._fetching or self._chores.submit(self._next_weights)
            if self._fetching.done():
                self._weights, self._fetching, self._frames = self._fetching.result(), None, []
                self._explorer.begin(self._weights, self._schedule.stages[self._entry] == Stage.LEARNING)
                return command, self._goal(0)
        return command, goal

    def close(self) -> None:
        """Keeps what there is of a running episode."""
        self._end(self._frames or [], Ending.INTERRUPTED)
        if self._saving:
            self._saving.result()

    def _goal(self, step: int) -> Signals:
        return {name: values[self._entry, step][None] for name, values in self._schedule.signals.items()}

    def _follow(self, frames: list[_Frame], frame: _Frame) -> None:
        gap = frame.observation.number - frames[-1].observation.number if frames else 1
        if frame.rung < Rung.HOLD and 0 < gap <= LONGEST_GAP:
            frames.append(frame)
            if len(frames) > self._steps:
                self._end(frames, Ending.WHOLE)
        elif frame.ending in (Ending.HELD, Ending.TAKEN_OVER):
            # It counts even if it ended at once, so it needs a step to be stored by.
            self._end(frames + [frame] * (2 - len(frames)), frame.ending)
        else:
            self._end(frames, Ending.INTERRUPTED)

    def _end(self, frames: list[_Frame], ending: Ending) -> None:
        self._frames = None
        self._homing.restart()
        if len(frames) < 2:
            return
        manual = np.array([frame.manual for frame in frames[1:]])
        corrected = np.array([frame.rung > Rung.POLICY for frame in frames[1:]])
        ending = Ending.TAKEN_OVER if manual.any() else ending
        corrected[-1] |= ending is Ending.HELD
        repeat = int(self._last.repeat) + 1 if self._last and self._last.entry == self._entry else 0
        self._last = Attempt(
            np.array(self._entry), np.array(repeat), np.array(ending), self._weights, manual, corrected, {}
        )
        self._entry = next_entry(self._schedule, self._last)
        self._saving = self._chores.submit(self._save, self._last, frames)

    def _save(self, attempt: Attempt, frames: list[_Frame]) -> None:
        signals = {
            signal.name: np.concatenate([frame.observation.signals[signal.name] for frame in frames], dtype=np.float32)
            for signal in self.signals
        }
        self._folder.add(attempt._replace(signals=signals))

    def _next_weights(self) -> Array:
        """The tests before and after each keep one set. A learner that writes nonsense is not listened to."""
        stages = self._schedule.stages
        if stages[self._entry] == Stage.BEFORE or (self._last and stages[self._last.entry] == Stage.AFTER):
            return self._weights
        with suppress(UserError):
            if self._explorer.accepts(offered := self._folder.weights().values):
                return offered
        return self._weights
