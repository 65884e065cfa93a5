"""Running episodes in the simulator and keeping every frame, for a data set."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import torch

from handrail.data_sets.episode import Episode
from handrail.evaluation.episodes import LOST
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.robots.robot import Controller
from handrail.safety.ladder import Rung
from handrail.sim.cameras.shot import Look
from handrail.tasks.camera_crew import CameraCrew
from handrail.tasks.env import Env

BATCH, BATCH_NUMBERS = 100, 25_000_000
"""Episodes that run side by side. They finish together, so an interruption loses no more than these."""
STREAM = 1
"""It joins the seed, so that no policy is ever scored on an episode that it was shown."""
VARIETY = 1.0
"""Of light, colour and camera pose, from one episode to the next."""


def simulate(
    subject: Subject,
    count: int,
    seed: int,
    guard: bool,
    simulator: str,
    advance: Callable[[float], None],
    cameras: Sequence[str] = (),
) -> Iterator[list[Episode]]:
    """Batches of new episodes without end, sized to make up `count` with little to spare."""
    task = subject.make_task(1, seed)
    numbers = task.episode_steps * sum(signal.size for signal in (*subject.robot.signals, *task.goals))
    batches = -(-count // max(1, min(BATCH, BATCH_NUMBERS // numbers)))
    size, first = -(-count // batches), 0
    while True:
        env = Env(subject.make_task(size, seed, first, STREAM), guard, simulator)
        yield record_batch(env, subject.pilot(env, seed, first, STREAM), advance, cameras)
        first += size


@torch.inference_mode()
def record_batch(
    env: Env,
    controller: Controller,
    advance: Callable[[float], None] = lambda episodes: None,
    cameras: Sequence[str] = (),
) -> list[Episode]:
    """One new episode from each world. As in training it ends at a failure, and it is scored as in `eval`."""
    task, steps = env.task, env.task.episode_steps
    env.reset()
    memory, previous = np.zeros((task.count, controller.memory_size), np.float32), env.sent[0].numpy().copy()
    seen, done, measures = [_copied(env.sense())], list[Signals](), []
    running, lengths = np.ones(task.count, bool), np.zeros(task.count, int)
    lost, crew, states = ~running, CameraCrew(env, cameras) if cameras else None, []
    while running.any() and len(done) < steps:
        states.append(crew.states(range(task.count)) if crew else [])
        command, memory = controller.step(seen[-1], memory)
        step = env.step(torch.from_numpy(command))
        truth, failed = step.truth, task.failed(step.truth, step.breached)
        row = {"failed": failed, "reward": task.reward(truth, failed), "cost": task.cost(truth, failed)}
        with suppress(UserError):  # A task need not say when it is succeeding.
            row["success"] = task.succeeding(truth) & ~failed
        corrected = step.report.rung > Rung.POLICY if step.report else torch.zeros_like(failed)
        done.append(_copied({**row, "command": env.sent, "corrected": corrected}))
        seen.append(_copied(env.sense()))
        measures.append(task.measure(truth).nan_to_num(LOST, LOST, -LOST))

        # A world whose numbers are no longer finite ends before that frame.
        sound = _finite(done[-1]) & _finite(seen[-1])
        lengths += running & sound
        lost |= running & (done[-1]["failed"] | ~sound)
        running &= ~lost & ~step.timed_out.numpy()
        advance(task.count / steps)

    success = ~lost if lost.all() else ~lost & task.score(torch.stack(measures).numpy()).success
    names = [signal.name for signal in (*task.robot.signals, *task.goals)]
    signals = {name: np.stack([row[name] for row in seen], 1) for name in names}
    outcomes = {name: np.stack([row[name] for row in done], 1) for name in done[0]}
    commands, corrections = outcomes.pop("command"), outcomes.pop("corrected")
    instructions = task.instructions()
    looks = [
        Look(seed, VARIETY)
        for seed in np.random.default_rng(task.generator.initial_seed()).integers(2**31, size=task.count)
    ]
    return [
        Episode(
            signals={name: values[world, : length + 1] for name, values in signals.items()},
            commands=commands[world, :length],
            previous=previous,
            outcomes={name: values[world, :length] for name, values in outcomes.items()},
            manual=np.zeros(length, bool),
            corrected=corrections[world, :length],
            success=bool(success[world]),
            instruction=instructions[world],
            film=partial(crew.film, [row[world] for row in states[:length]], looks[world]) if crew else None,
        )
        for world, length in enumerate(lengths)
        if length
    ]


def _copied(signals: Signals) -> Signals:
    return {name: values.numpy().copy() for name, values in signals.items()}


def _finite(signals: Signals) -> Array:
    return np.all([np.isfinite(values).reshape(len(values), -1).all(1) for values in signals.values()], 0)
