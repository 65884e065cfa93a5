"""Running whole episodes in closed loop, many at a time. An episode runs to its end even after a violation."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch

from handrail.evaluation.comparison import Outcomes
from handrail.evaluation.flight import Flight
from handrail.evaluation.pool import Advance, Pool, part_of
from handrail.evaluation.portion import InPlace, Portion, has_a_row_a_world, portions
from handrail.evaluation.scorecard import Scorecard, metric
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import Array
from handrail.formats.spec.tree import Spec
from handrail.robots.robot import Controller, Robot
from handrail.safety.ladder import Rung
from handrail.tasks.env import Env
from handrail.tasks.rules import require_fit
from handrail.tasks.task import Metric

BATCH = 2000
BATCH_STEPS = 20_000_000
"""Long episodes run in smaller batches, which bounds the memory."""
RECORDED = 8
LOST = 1e3
"""What a measure counts as once it is no longer finite: bad, but it leaves means and medians defined."""


@dataclass(frozen=True)
class Episodes:
    """Each array holds one value an episode."""

    success: Array
    violated: Array
    intervention_share: Array
    least_clearance: Array
    metrics: dict[str, Metric]
    causes: Counter[str]
    """Steps in which the guard stepped in, by cause."""
    flights: list[Flight]
    """The first few episodes in full."""
    sceneries: Sequence[Array] = ()
    """What stood round each of those, as line segments (lines, 2, 3)."""
    model: Any = None
    """The `MjModel` that shows them, if their world has one."""
    near: float = Robot.near

    @property
    def outcomes(self) -> Outcomes:
        names = [f"Episode {at + 1}" for at in range(len(self.success))]
        return Outcomes(names, self.success, self.violated, self.metrics)


class Batch(NamedTuple):
    """Episodes that are drawn together. Each of its portions is a job for a `Pool`."""

    subject: Subject
    seed: tuple[int, ...]
    worlds: int
    guard: bool
    simulator: str


def run_episodes(
    subject: Subject,
    count: int,
    seed: int,
    guard: bool = True,
    simulator: str = "builtin",
    advance: Callable[[float], None] = lambda episodes: None,
    pool: Pool | None = None,
) -> Episodes:
    """The same `count` and `seed` give the same starts, crafts, wind and noise, whatever the policy and the `pool`."""
    sample, pool = subject.make_task(1, seed), pool or Pool()
    if subject.spec:
        require_fit(subject.spec, sample)
    size = max(1, min(BATCH, BATCH_STEPS // sample.episode_steps))
    batches = [Batch(subject, (seed, at), min(size, count - at), guard, simulator) for at in range(0, count, size)]
    # A policy that sees rounds otherwise in another batch, and is too slow to be run for the whole one by each worker.
    # Only a `fusable` task promises that all its state is in buffers, which are what is cut.
    workers = pool.size if sample.fusable and not sample.cameras else 1
    cuts = [portions(batch.worlds, round(workers * batch.worlds / count)) for batch in batches]
    results = pool.map(
        (partial(_run_portion, batch, rows), part_of(advance, rows.stop - rows.start))
        for batch, cut in zip(batches, cuts, strict=True)
        for rows in cut
    )
    done: list[Episodes] = []
    for batch, cut in zip(batches, cuts, strict=True):
        parts = list(filter(None, islice(results, len(cut))))
        done += parts if len(parts) == len(cut) else pool.map([(partial(_run_whole, batch), lambda share: None)])
    return _joined(done)


def _run_whole(batch: Batch, advance: Advance) -> Episodes:
    subject = batch.subject
    env = Env(subject.make_task(batch.worlds, *batch.seed), batch.guard, batch.simulator, subject.plant)
    return run_batch(env, subject.pilot(env, *batch.seed), part_of(advance, 1 / batch.worlds), subject.spec)


def _run_portion(batch: Batch, rows: slice, advance: Advance) -> Episodes | None:
    """None if the task cannot be cut: it draws during an episode, or a world's state is not a row of its buffers."""
    subject, worlds = batch.subject, rows.stop - rows.start
    if worlds == batch.worlds:
        return _run_whole(batch, advance)
    task = subject.make_task(batch.worlds, *batch.seed)
    if not has_a_row_a_world(task, subject.make_task(1, *batch.seed)):
        return None
    try:
        env = Portion(task, rows, batch.guard, batch.simulator, subject.plant)
        pilot = InPlace(subject.make_controller(batch.worlds, *batch.seed), rows, batch.worlds)
        episodes = run_batch(env, pilot, part_of(advance, 1 / worlds), subject.spec)
    except Exception:  # If sizes were not to blame, the whole batch raises it again.
        return None
    if not env.faithful:
        return None
    return replace(episodes, flights=[], sceneries=(), model=None) if rows.start else episodes


def _joined(batches: Sequence[Episodes]) -> Episodes:
    def gather(name: str) -> Array:
        return np.concatenate([getattr(batch, name) for batch in batches])

    metrics = {
        name: Metric(np.concatenate([batch.metrics[name].values for batch in batches]), each.reduce)
        for name, each in batches[0].metrics.items()
    }
    return Episodes(
        success=gather("success"),
        violated=gather("violated"),
        intervention_share=gather("intervention_share"),
        least_clearance=gather("least_clearance"),
        metrics=metrics,
        causes=sum((batch.causes for batch in batches), Counter()),
        flights=batches[0].flights,
        sceneries=batches[0].sceneries,
        model=batches[0].model,
        near=batches[0].near,
    )


@torch.inference_mode()
def run_batch(
    env: Env, controller: Controller, advance: Callable[[float], None] = lambda episodes: None, spec: Spec | None = None
) -> Episodes:
    """One new episode in each of `env`'s worlds."""
    task, robot, steps = env.task, env.task.robot, env.task.episode_steps
    env.reset()
    memory = np.zeros((task.count, controller.memory_size), np.float32)
    violated, clearance = torch.zeros(task.count, dtype=torch.bool), robot.clearance(env.truth())
    rungs, causes = np.zeros((2, steps, task.count), np.uint8)
    scorecard = Scorecard(env, spec)
    recorded, measures = min(RECORDED, task.count), []
    sceneries = [task.scenery(world) for world in range(recorded)]
    truth, named = env.truth(), ("position", *(signal.name for signal in (*robot.signals, *task.goals)))
    kept = {name: truth[name] for name in named if name in truth} | env.world.snapshot()
    shown = {name: np.zeros((steps, recorded, *value.shape[1:]), np.float32) for name, value in kept.items()}
    for index in range(steps):
        command, memory = controller.step({name: value.numpy() for name, value in env.sense().items()}, memory)
        step = env.step(torch.from_numpy(command))
        violated |= step.breached
        scorecard.add(step)
        nearest = torch.minimum(clearance, robot.clearance(step.truth).nan_to_num(-LOST))
        # Parking meets the floor on purpose.
        clearance = nearest.where(step.breached | (step.report.rung < Rung.PARK), clearance) if step.report else nearest
        measures.append(task.measure(step.truth).nan_to_num(LOST, LOST, -LOST))
        moment = step.truth | env.world.snapshot()
        for name, record in shown.items():
            record[index] = moment[name][:RECORDED]
        if step.report:
            rungs[index], causes[index] = step.report.rung, step.report.cause
        advance(task.count / steps)

    score, names = task.score(torch.stack(measures).numpy()), env.guard.causes if env.guard else ("none",)
    flights = [
        Flight(
            title=f"Episode {world + 1}",
            period=robot.period,
            truth={name: record[:, world] for name, record in shown.items()},
            rungs=rungs[:, world].copy(),
            causes=[names[cause] for cause in causes[:, world]],
            violated=bool(violated[world]),
        )
        for world in range(recorded)
    ]
    return Episodes(
        success=score.success & ~violated.numpy(),
        violated=violated.numpy(),
        intervention_share=(rungs > 0).mean(0),
        least_clearance=clearance.numpy(),
        metrics=score.metrics | {name: metric(name, values) for name, values in scorecard.figures().items()},
        causes=Counter({names[cause]: int(n) for cause, n in enumerate(np.bincount(causes[rungs > 0])) if n}),
        flights=flights,
        sceneries=sceneries,
        model=env.world.shown_model,
        near=robot.near,
    )
