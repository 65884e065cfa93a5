"""Proving that the wrapped network does what the foreign one does.

The recipe is followed a second time here, in plain numpy and for one robot, round the network in its own runtime.
"""

from collections.abc import Callable

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.metadata import MEMORY, NEXT_MEMORY
from handrail.formats.signals import Signals
from handrail.policies.imported.recipe import CLOCK, Bounds, Recipe, Term
from handrail.policies.imported.source import Source
from handrail.policies.onnx_file import ExportError
from handrail.real.policy_file import TOLERANCE
from handrail.robots.quadruped.robot import Quadruped

WORLDS, STEPS = 3, 200
RESETS = {100: 0, 130: 1}
"""At these steps, these worlds."""
CALM_STEP = 12
"""No input is enlarged until after this step. Another processor reproduces such outputs closely, so they are probes."""


class _Reference:
    """One episode of one robot."""

    def __init__(self, recipe: Recipe, robot: Quadruped, source: Source) -> None:
        self._recipe, self._names, self._network = recipe, robot.joint_names, source.episode()
        self._frames: list[list[Array]] = []
        self.last_action = np.zeros(len(recipe.joints))

    def step(self, signals: Signals) -> tuple[Array, Array, Array]:
        """The network's output, the action, and the targets in the robot's order."""
        recipe, terms = self._recipe, self._recipe.observations
        frame = [_clip(_clip(self._measure(term, signals), term.clip) * term.scale, term.clip_scaled) for term in terms]
        self._frames.insert(0, frame)
        filler = self._frames[-1] if recipe.history.fill == "first" else [np.zeros_like(part) for part in frame]
        frames = self._frames + [filler] * recipe.oldest
        table = [[frames[age][place] for age in term.ages] for place, term in enumerate(terms)]
        rows = zip(*table, strict=True) if recipe.history.layout == "by_time" else table
        output = self._network(np.concatenate([part for row in rows for part in row]))
        action = _clip(output, recipe.action.clip)
        targets = _clip(action * recipe.action.scale + recipe.action.offset, recipe.action.target_clip)
        return output, action, _reordered(targets, recipe.joints, self._names)

    def _measure(self, term: Term, signals: Signals) -> Array:
        recipe = self._recipe
        match term.term:
            case "gravity":
                x, y, z, w = signals["orientation"]
                return np.array([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1])
            case "last_action":
                return _reordered(self.last_action, recipe.joints, term.joints)
            case "joint_offsets":
                default = _reordered(np.array(recipe.default_pose), recipe.joints, term.joints)
                return _reordered(signals["joint_positions"], self._names, term.joints) - default
            case "joint_positions" | "joint_velocities":
                return _reordered(signals[term.term], self._names, term.joints)
        if term.term == CLOCK:
            angles = 2 * np.pi * (term.start + len(self._frames) * recipe.period) / np.array(term.cycles)
            moving = np.linalg.norm(signals["goal_velocity"]) >= term.still
            return moving * np.stack([np.sin(angles), np.cos(angles)], 1).ravel()
        return signals[term.term]


def trial(
    run: Callable[[Signals], Signals], memory_size: int, recipe: Recipe, robot: Quadruped, source: Source
) -> tuple[Signals, Signals]:
    """Raise unless `run` keeps to the reference, through resets and saturating inputs. Returns one step as a probe."""
    rng, memory, steps = np.random.default_rng(0), np.zeros((WORLDS, memory_size), np.float32), []
    references = [_Reference(recipe, robot, source) for _ in range(WORLDS)]
    for step in range(STEPS):
        if step in RESETS:
            memory[RESETS[step]], references[RESETS[step]] = 0, _Reference(recipe, robot, source)
        signals = _signals(rng, robot, enlarged=step > CALM_STEP and step % 10 == 5)
        found = run({**signals, MEMORY: memory})
        for world, reference in enumerate(references):
            output, action, targets = reference.step({name: value[world] for name, value in signals.items()})
            if not np.isfinite(output).all():
                raise UserError(f"the network gives actions that are not finite, at step {step} of a trial run")
            fed_back = found[NEXT_MEMORY][world, : len(action)]
            scale = max(1, abs(output).max()) * max(1, *np.abs(recipe.action.scale))
            errors = np.concatenate([fed_back - action, found["joint_targets"][world] - targets])
            if not abs(errors).max() <= TOLERANCE * scale:
                raise ExportError(
                    f"the wrapped network is {abs(errors).max():.3g} off the original at step {step} of a trial run. "
                    "Nothing was written. Does it draw random numbers, or keep a state that is not a buffer or input?"
                )
            # Without a body to steady it, the loop through the last action would magnify rounding.
            reference.last_action = fed_back
        steps.append(({**signals, MEMORY: memory}, found))
        memory = found[NEXT_MEMORY].copy()
    return steps[CALM_STEP]


def _signals(rng: np.random.Generator, robot: Quadruped, enlarged: bool) -> Signals:
    """If `enlarged`, those of the first world are a hundred times what is usual."""
    spread = np.ones((WORLDS, 1))
    spread[0] = 100 if enlarged else 1
    orientation = rng.normal(size=(WORLDS, 4)) * [0.05, 0.05, 1, 1]
    signals = {
        "joint_positions": robot.per_joint("default") + spread * rng.normal(0, 0.2, (WORLDS, len(robot.joints))),
        "joint_velocities": spread * rng.normal(0, 2, (WORLDS, len(robot.joints))),
        "orientation": orientation / np.linalg.norm(orientation, axis=1, keepdims=True),
        "angular_velocity": spread * rng.normal(0, 0.5, (WORLDS, 3)),
        "goal_velocity": spread * rng.uniform(-1, 1, (WORLDS, 3)) * (rng.random((WORLDS, 1)) > 0.2),
    }
    return {name: value.astype(np.float32) for name, value in signals.items()}


def _reordered(values: Array, names: tuple[str, ...], wanted: tuple[str, ...]) -> Array:
    by_name = dict(zip(names, values, strict=True))
    return np.array([by_name[name] for name in wanted])


def _clip(values: Array, bounds: Bounds) -> Array:
    return np.clip(values, *np.transpose(bounds)) if bounds else values
