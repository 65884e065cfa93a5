"""Filling the folder before the robot moves, and taking the policy out of it afterwards."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from handrail.data_sets.episode import Episode
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.files import write_atomically
from handrail.formats.spec.tree import Spec, Window
from handrail.policies.adapt.explorer import explorer_content, unflattened
from handrail.policies.adapt.learner import Learner
from handrail.policies.checkpoint import Run
from handrail.policies.residual import Residual
from handrail.policies.trainer import export_run
from handrail.real.adapt.folder import Folder, Schedule, Stage
from handrail.real.adapt.homing import POSITION
from handrail.safety.rules.clauses import conjuncts, is_invariant
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.hindsight import Hindsight
from handrail.tasks.task import find_task


def require_adaptable(run: Run) -> None:
    kind = find_task(run.task)
    if run.settings.learns_reward:
        raise UserError("a reward file cannot be used on a robot: its student reads the simulator's state")
    if POSITION not in [goal.name for goal in kind.goals]:
        raise UserError(f"{run.task} cannot be learned on a robot: with no {POSITION}, base cannot return to a start")
    env = Env(kind(run.robot, 1, torch.Generator()))
    env.reset()
    signals, flags = {name: value.repeat(2, 1).numpy() for name, value in env.sense().items()}, np.zeros(1, bool)
    sent, hindsight = env.sent.numpy(), Hindsight(kind, run.robot)
    hindsight.judge([Episode(signals=signals, commands=sent, previous=sent[0], manual=flags, corrected=flags)])
    paid = "success" if run.settings.reward == "success" else "reward"
    if why := hindsight.unknown.get(paid):
        raise UserError(f"{run.task} cannot be learned on a robot: its {paid} cannot be told there, since {why}")


def require_untimed(spec: Spec) -> None:
    """The guard knows nothing of episodes: its rules' clock starts when the robot is armed."""
    for formula in (part for rule in spec.rules for part in conjuncts(rule.formula)):
        if isinstance(formula, Window) and is_invariant(formula) and formula.span[1:] != (0, math.inf):
            raise formula.span.place.error(
                "adapt cannot enforce a rule for only a part of each episode, since the guard counts time from "
                "arming. Leave out this interval"
            )


def prepare(run: Run, folder: Folder) -> None:
    """The learner's checkpoint comes last, so a folder that has one is complete."""
    learner = Learner(run)
    assert isinstance(learner.policy, Residual)
    folder.write_schedule(_schedule(run))
    export_run(run, learner.policy, folder.start_policy, {"steps": 0})
    write_atomically(folder.explorer, explorer_content(learner.policy, learner.task))
    learner.publish(folder)


def export_weights(run: Run, weights: Array, path: Path, notes: dict[str, Any]) -> None:
    policy = Learner(run).policy
    policy.load_state_dict(unflattened(policy, torch.from_numpy(weights)))
    export_run(run, policy, path, notes)


def _schedule(run: Run) -> Schedule:
    settings = run.settings.adapt
    tests = _episodes(run, Purpose.EVALUATION, settings.tests)
    parts = [tests, _episodes(run, Purpose.TRAINING, settings.episodes), tests]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in tests}
    return Schedule(np.repeat(list(Stage), [len(part["start"]) for part in parts]), joined.pop("start"), joined)


def _episodes(run: Run, purpose: Purpose, count: int) -> dict[str, Array]:
    """The task's own starts and goals. Nothing is simulated."""
    env = Env(find_task(run.task)(run.robot, count, seeded_generator(purpose, run.settings.seed)))
    env.reset()
    goals = [env.task.goal(env.steps + step) for step in range(env.task.episode_steps + 1)]
    stacked = {name: torch.stack([goal[name] for goal in goals], 1).numpy() for name in goals[0]}
    return {"start": env.truth()["position"].numpy().copy(), **stacked}
