"""Marking episodes: the policy drives each, and `base` or full braking drives it again where a figure needs that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from handrail.evaluation.driving import nuplan
from handrail.evaluation.driving.course import place_on
from handrail.evaluation.driving.lineup import Episode
from handrail.evaluation.driving.marks import Marks
from handrail.evaluation.driving.referee import judge, sound_part
from handrail.evaluation.driving.runner import batches, scene_of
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

Simulator = Callable[[Subject, Sequence[Episode], bool], Iterable[Drive]]
"""From a subject, a batch of episodes and whether the guard is on: a drive for each."""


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
    advance: Callable[[], None] = lambda: None
    """Called after each episode."""
    watch: Callable[[Marks, Drive], None] = lambda marks, drive: None
    """Shown each of the policy's drives, which are not kept."""
    unscored: dict[str, float] = field(default_factory=dict)
    """The figures of an episode that broke off, or was never driven."""

    def mark(self, episodes: Sequence[Episode]) -> Iterator[Marks]:
        for episode in episodes:
            if isinstance(episode.scene, Refused):
                self.advance()
                yield self._marks(episode, Verdict(ending=Ending.REFUSED, failure=episode.scene.reason))
        for batch in drivable(episodes, self.subject.robot.period):
            yield from self._mark_batch(batch)

    def _mark_batch(self, episodes: Sequence[Episode]) -> list[Marks]:
        drives, marks = [], []
        for episode, drive in zip(episodes, self.simulator(self.subject, episodes, self.guard), strict=True):
            drives.append(drive)
            marks.append(self._marks(episode, judge(drive), drive))
            self.advance()

        base = Subject("base", None, self.subject.task, self.subject.robot, plant=self.subject.plant)
        unfinished = {place: episodes[place] for place, each in enumerate(marks) if _needs_reference(each.verdict)}
        for place, drive in self._again(base, unfinished):
            marks[place] = replace(marks[place], reference=_reference(drive))

        braking = Braking("full braking", None, self.subject.task, self.subject.robot, plant=self.subject.plant)
        violated = {place: _until_stopped(episodes[place]) for place, each in enumerate(marks) if _unsafe(each.verdict)}
        for place, drive in self._again(braking, violated):
            marks[place] = replace(marks[place], unavoidable=_unsafe(judge(drive)))

        for each, drive in zip(marks, drives, strict=True):
            self.watch(each, drive)
        return marks

    def _again(self, subject: Subject, episodes: dict[int, Episode]) -> Iterator[tuple[int, Drive]]:
        drives = self.simulator(subject, list(episodes.values()), False) if episodes else ()
        return zip(episodes, drives, strict=True)

    def _marks(self, episode: Episode, verdict: Verdict, drive: Drive | None = None) -> Marks:
        scene = episode.scene
        return Marks(
            name=scene.name,
            family="unusable" if isinstance(scene, Refused) else scene.family,
            number=episode.number,
            repetition=episode.repetition,
            verdict=verdict,
            reference=verdict.gained if verdict.ending == Ending.FINISHED else verdict.way,
            version=self.version,
            figures=drive.figures if drive and not verdict.failure else self.unscored,
        )


def drivable(episodes: Sequence[Episode], period: float) -> Iterator[list[Episode]]:
    """Those that were not refused, in the batches that are driven together."""
    usable = [episode for episode in episodes if not isinstance(episode.scene, Refused)]
    for places in batches([scene_of(episode) for episode in usable], period):
        yield [usable[place] for place in sorted(places)]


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
