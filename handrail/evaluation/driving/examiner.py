"""Marking episodes: the policy drives each, and `base` or full braking drives it again where a figure needs that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from handrail.evaluation.driving import nuplan
from handrail.evaluation.driving.course import place_on
from handrail.evaluation.driving.lineup import Episode
from handrail.evaluation.driving.marks import Marks
from handrail.evaluation.driving.referee import judge, sound_part
from handrail.evaluation.driving.runner import scene_of
from handrail.evaluation.driving.verdict import Ending, Verdict
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.roads.drive import Drive
from handrail.roads.loading import Refused
from handrail.robots.car.pursuit import Pursuit
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import route_ahead
from handrail.robots.robot import Controller

Simulator = Callable[[Subject, Sequence[Episode], bool], Iterator[tuple[int, Drive]]]
"""From a subject, episodes and whether the guard is on: each episode's place and its drive."""


class FullBraking:
    """The hardest stop, along the route."""

    memory_size = 0

    def __init__(self, robot: Car) -> None:
        self._braking, self._pursuit = robot.limits.braking, Pursuit(robot.body, NUMPY)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        steering = self._pursuit(route_ahead(signals), signals["speed"])
        return np.concatenate([np.full_like(steering, -self._braking), steering], -1), memory


class Braking(Subject):
    def make_controller(self, count: int, *seed: int) -> Controller:
        assert isinstance(self.robot, Car)
        return FullBraking(self.robot)


@dataclass(frozen=True)
class Examiner:
    subject: Subject
    simulator: Simulator
    guard: bool
    version: str

    def mark(self, episodes: Sequence[Episode], watch: Callable[[Marks, Drive], None]) -> list[Marks]:
        """`watch` sees each drive once, with its marks as they stand before the second drives."""
        marks = [self._marks(each, _refusal(each.scene)) for each in episodes if isinstance(each.scene, Refused)]
        episodes, driven = [episode for episode in episodes if not isinstance(episode.scene, Refused)], {}
        for place, drive in self.simulator(self.subject, episodes, self.guard):
            driven[place] = self._marks(episodes[place], judge(drive))
            watch(driven[place], drive)

        base = replace(self.subject, policy="base", file=None)
        unfinished = [place for place in sorted(driven) if _needs_reference(driven[place].verdict)]
        for index, drive in self._again(base, [episodes[place] for place in unfinished]):
            driven[unfinished[index]] = replace(driven[unfinished[index]], reference=_reference(drive))

        braking = Braking("full braking", None, self.subject.task, self.subject.robot)
        violated = [place for place in sorted(driven) if _unsafe(driven[place].verdict)]
        for index, drive in self._again(braking, [_until_stopped(episodes[place]) for place in violated]):
            driven[violated[index]] = replace(driven[violated[index]], unavoidable=_unsafe(judge(drive)))
        return marks + list(driven.values())

    def _again(self, subject: Subject, episodes: Sequence[Episode]) -> Iterator[tuple[int, Drive]]:
        return self.simulator(subject, episodes, False) if episodes else iter(())

    def _marks(self, episode: Episode, verdict: Verdict) -> Marks:
        scene = episode.scene
        return Marks(
            name=scene.name,
            family="unusable" if isinstance(scene, Refused) else scene.family,
            number=episode.number,
            repetition=episode.repetition,
            verdict=verdict,
            reference=verdict.gained if verdict.ending == Ending.FINISHED else verdict.way,
            version=self.version,
        )


def _refusal(refused: Refused) -> Verdict:
    return Verdict(ending=Ending.REFUSED, failure=refused.reason)


def _unsafe(verdict: Verdict) -> bool:
    return verdict.at_fault or verdict.offroad


def _needs_reference(verdict: Verdict) -> bool:
    """Nobody gains more than the whole way, and a score that is lost already is lost against any reference."""
    if verdict.void or verdict.ending == Ending.FINISHED:
        return False
    return verdict.ending == Ending.RECORDING_OVER or nuplan.multiplier(verdict) > 0


def _reference(drive: Drive) -> float:
    """m that `base` gained. If its drive broke off, that must not flatter the policy, so it is the whole way."""
    drive, scene = sound_part(drive), drive.scene
    reached = scene.finish if drive.failure else place_on(scene.route, drive.ego[:, :2], scene.start.progress)[0][-1]
    return float(min(reached, scene.finish) - scene.start.progress)


def _until_stopped(episode: Episode) -> Episode:
    """A car that stands can be at no fault. Even on ice, braking takes off half a m/s each second."""
    scene = scene_of(episode)
    return episode._replace(scene=replace(scene, duration=min(scene.duration, 2 + 2 * scene.start.speed)))
