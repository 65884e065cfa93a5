"""Driving scenes side by side in the traffic world, and keeping a `Drive` of each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from handrail.evaluation.driving.crew import Crew
from handrail.evaluation.driving.lineup import Episode
from handrail.evaluation.scorecard import Scorecard
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.roads.drive import Drive
from handrail.roads.scene import Scene
from handrail.robots.car.robot import Car
from handrail.robots.vehicle.robot import heading_of
from handrail.sim.traffic.world import TrafficWorld
from handrail.tasks.car_drive import CarDrive
from handrail.tasks.env import Env

MOST_WORLDS, MOST_BYTES = 520, 300 << 20
"""In one batch, and in its record."""
ACTOR_BYTES = 20


def drive_episodes(
    subject: Subject, episodes: Sequence[Episode], seed: int, guard: bool, simulator: str = "builtin"
) -> list[Drive]:
    """The drives of one of `batches`. One that crashes is halved until only the episodes to blame have failed."""
    try:
        return drive_batch(subject, episodes, seed, guard, simulator)
    except Exception as error:  # Whatever a scene or a policy raises must not cost the others their scores.
        if len(episodes) == 1:
            return [broken(subject, scene_of(episodes[0]), error)]
    halves = episodes[: len(episodes) // 2], episodes[len(episodes) // 2 :]
    return [drive for half in halves for drive in drive_episodes(subject, half, seed, guard, simulator)]


def batches(scenes: Sequence[Scene], period: float) -> Iterator[list[int]]:
    """Places in `scenes`. A batch runs until its last drive ends, so scenes of like duration go together."""
    batch: list[int] = []
    actors = 1
    for place in sorted(range(len(scenes)), key=lambda place: scenes[place].duration):
        scene = scenes[place]
        needed = (len(batch) + 1) * (scene.duration / period) * max(actors, len(scene.actors)) * ACTOR_BYTES
        if batch and (len(batch) == MOST_WORLDS or needed > MOST_BYTES):
            yield batch
            batch, actors = [], 1
        batch.append(place)
        actors = max(actors, len(scene.actors))
    if batch:
        yield batch


def begin(subject: Subject, episodes: Sequence[Episode], seed: int, simulator: str = "builtin") -> Env:
    """One world for each episode, at its start."""
    task = replace(subject, scenarios=()).make_task(len(episodes), seed)
    assert isinstance(task, CarDrive)
    task.use([scene_of(episode) for episode in episodes])
    env = Env(task, simulator=simulator, plant=subject.plant)
    env.reset()
    # Once more, with draws that are each episode's own, so that it is the same in any batch.
    rngs, everywhere = [episode.rng(seed) for episode in episodes], torch.ones(task.count, dtype=torch.bool)
    draws = torch.from_numpy(np.array([rng.random(env.world.draws, np.float32) for rng in rngs]))
    seeds = torch.tensor([int(rng.integers(2**31 - 1)) for rng in rngs])
    env.world.reset(everywhere, task.reset(everywhere, env.difficulty), draws, seeds)
    return env


@torch.inference_mode()
def drive_batch(subject: Subject, episodes: Sequence[Episode], seed: int, guard: bool, simulator: str) -> list[Drive]:
    env, count, period = begin(subject, episodes, seed, simulator), len(episodes), subject.robot.period
    controller = subject.make_controller(count, seed, episodes[0].number, episodes[0].repetition)
    crew, record = Crew(subject.robot, controller, count, guard), Record(env.truth(), env.task.episode_steps + 1)
    commands, failures, scorecard = env.sent.clone(), {}, Scorecard(env, subject.spec)
    for row in range(record.capacity - 1):
        live = crew.live
        command, report = crew.step({name: value.numpy() for name, value in env.sense().items()})
        commands.numpy()[live], sound = command, np.isfinite(command).all(-1)
        step = env.step(commands)
        record.add(row + 1, live, step.truth)
        scorecard.add(step)
        if report:
            record.guard[:, live, row] = report.rung, report.cause
        for world in live[~sound].tolist():
            failures[world] = f"the policy gave no finite command after {row * period:.1f} s"
        crew.keep(sound & ~step.timed_out.numpy()[live] & np.isfinite(record.ego[live, row + 1]).all(-1))
        if not len(crew.live):
            break

    assert isinstance(env.world, TrafficWorld)
    drives, figures, failures = [], scorecard.figures(), env.world.failures | failures
    for world, episode in enumerate(episodes):
        scene, rows = scene_of(episode), record.rows[world]
        ego, actors = record.ego[world, :rows], record.actors[world, :rows, : len(scene.actors)]
        drive = _drive(subject, scene, ego, actors, failures.get(world))
        drive = replace(drive, figures={name: values[world].item() for name, values in figures.items()})
        if crew.guard:
            # No command follows the last row.
            rungs, causes = record.guard[:, world, np.arange(rows).clip(None, rows - 2)]
            drive = replace(drive, rungs=rungs, causes=tuple(crew.guard.causes[cause] for cause in causes.tolist()))
        drives.append(drive)
    return drives


class Record:
    """The truth of a batch. Each world has room for the longest drive, and `rows` of it are filled."""

    def __init__(self, start: Signals, capacity: int) -> None:
        count, actors, columns = start["everyone"].shape
        self.capacity, self.rows = capacity, np.zeros(count, int)
        self.ego = np.zeros((count, capacity, 4), np.float32)
        self.actors = np.zeros((count, capacity, actors, columns), np.float32)
        self.guard = np.zeros((2, count, capacity), np.uint8)
        """The rung and the cause."""
        self.add(0, np.arange(count), start)

    def add(self, row: int, worlds: Array, truth: Signals) -> None:
        position, orientation, speed = (truth[name].numpy()[worlds] for name in ("position", "orientation", "speed"))
        self.ego[worlds, row] = np.concatenate([position[:, :2], heading_of(orientation), speed], -1)
        self.actors[worlds, row] = truth["everyone"].numpy()[worlds]
        self.rows[worlds] = row + 1


def scene_of(episode: Episode) -> Scene:
    assert isinstance(episode.scene, Scene)
    return episode.scene


def broken(subject: Subject, scene: Scene, error: Exception) -> Drive:
    nobody = np.zeros((0, len(scene.actors), 5))
    return _drive(subject, scene, np.zeros((0, 4)), nobody, f"{type(error).__name__}: {str(error)[:300]}")


def _drive(subject: Subject, scene: Scene, ego: Array, actors: Array, failure: str | None) -> Drive:
    robot = subject.robot
    assert isinstance(robot, Car)
    return Drive(
        scene=scene,
        period=robot.period,
        size=(robot.body.length, robot.body.width),
        ego=ego,
        actors=actors,
        actor_sizes=np.array([(actor.length, actor.width) for actor in scene.actors]).reshape(-1, 2),
        actor_kinds=tuple(actor.kind for actor in scene.actors),
        failure=failure,
    )
