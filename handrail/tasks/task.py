"""What a task must say. docs/adding-a-task.md walks through one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats import plugins
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, unknown
from handrail.formats.signals import Signal, Signals, echoes
from handrail.formats.training import TrainSettings
from handrail.robots.robot import Robot
from handrail.sim.world import World

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

OFF_POLICY_STEPS, RESIDUAL_STEPS = 400_000, 4_000_000


class Metric(NamedTuple):
    """One value for each episode, and how they are summed up: `reduce(values, axis=-1)`."""

    values: Array
    """NaN where it does not apply."""
    reduce: Callable[..., Any] = np.mean

    @property
    def known(self) -> bool:
        return not np.isnan(self.values).all()


class Score(NamedTuple):
    success: Array
    """(episodes,) An episode with a violation is counted as failed whatever this says."""
    metrics: dict[str, Metric]


class Members(NamedTuple):
    """The first features are a set: `most` members with `features` each, the first of which is 1, or 0 if absent."""

    most: int
    features: int
    hidden: tuple[int, ...]
    """The widths of the network that every member goes through."""


class Task(nn.Module, ABC):
    """`count` copies of one task.

    Keep state in buffers, change them in place, and never branch on a tensor's values: that is what makes
    checkpoints, CUDA graphs and export work without further code.
    """

    summary: ClassVar[str]
    default_robot: ClassVar[str]
    train_settings: ClassVar[TrainSettings] = TrainSettings()
    """What `handrail train` uses unless told otherwise."""
    fusable: ClassVar[bool] = False
    """That a step is the same operations every time, with all state in buffers. A subclass must promise this anew."""
    inputs: ClassVar[tuple[str, ...]]
    """The signals and goals that the actor reads; they become the inputs of the policy file."""
    goals: ClassVar[tuple[Signal, ...]] = ()
    cameras: ClassVar[tuple[str, ...]] = ()
    """Those that its policy sees through."""
    members: ClassVar[Members | None] = None
    berth: ClassVar[float] = 0.5
    """m from a safety limit at which the `risk` begins."""
    seconds: float
    """The length of an episode."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.fusable = vars(cls).get("fusable", False)

    def __init__(self, robot: Robot, count: int, generator: torch.Generator) -> None:
        super().__init__()
        self.robot, self.count, self.generator, self.device = robot, count, generator, generator.device
        self.notes: list[str] = []
        """What a user should know in order to read this task's scores."""
        expected = plugins.load("robots", self.default_robot).kind
        if expected not in robot.kinds:
            raise UserError(f"this task needs a {expected}, and {robot.name!r} is a {robot.kind}")
        available = {signal.name: signal for signal in (*robot.signals, *self.goals, *echoes(robot.commands))}
        for name in self.inputs:
            if name not in available:
                raise UserError(
                    f"the actor may read only what the robot can measure: {unknown('input', name, available)}. "
                    "Give it to the critic alone, in `privileged`, or let the actor infer it from `policy.history`"
                )
        self.input_signals = tuple(available[name] for name in self.inputs)
        low, self._rest, high = (torch.tensor(values, device=self.device) for values in robot.command_range)
        self._above, self._below = high - self._rest, self._rest - low

    @classmethod
    def defaults(cls, algo: str, residual: bool) -> TrainSettings:
        """`train_settings`, suited to the learner. An off-policy one, or a base, needs far fewer steps."""
        most = OFF_POLICY_STEPS if algo == "sac" else RESIDUAL_STEPS if residual else math.inf
        return replace(cls.train_settings, steps=int(min(cls.train_settings.steps, most)))

    @property
    def episode_steps(self) -> int:
        return math.ceil(self.seconds / self.robot.period - 1e-6)

    @property
    def action_size(self) -> int:
        """How many numbers the network puts out. A task that changes this also overrides `act`."""
        return len(self._rest)

    def tensor(self, values: object) -> Tensor:
        return torch.tensor(np.array(values), dtype=torch.float32, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        """(count, *shape) between -1 and 1, from the run's own generator."""
        return torch.empty(self.count, *shape, device=self.device).uniform_(-1, 1, generator=self.generator)

    def follow(self, reference: str, columns: tuple[str, ...]) -> None:
        """Use the user's file of waypoints instead of generated goals."""
        raise UserError("--reference: this task follows no path")

    def load_scenarios(self, paths: Sequence[Path]) -> None:
        """Use the user's files instead of generated surroundings. It is called before `furnish`."""
        raise UserError("--scenarios: this task takes none")

    def instructions(self) -> list[str]:
        """What each world is to do now, in words."""
        return [self.summary] * self.count

    def scenery(self, world: int) -> Array:
        """What to draw round this world's robot, as line segments (lines, 2, 3)."""
        return self.robot.boundary()

    def film_set(self, world: World) -> "FilmSet":
        """Its cameras and what they see, once it is furnished. Imports wait until here, since few runs need them."""
        from handrail.sim.cameras.sketch import Sketch

        return Sketch(self.robot)

    # The episode.

    def furnish(self, world: World) -> None:
        """Give a new world what it lacks until it has a task, such as roads."""

    @abstractmethod
    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        """Draw new goals where `mask` is set, and return a start for every robot. `difficulty` is 0 to 1."""

    def goal(self, step: Tensor) -> Signals:
        """The `goals` at each robot's `step` (count,) of its episode."""
        return {}

    def failed(self, truth: Signals, breached: Tensor) -> Tensor:
        """(count,) where a training episode ends with nothing more to earn."""
        return breached

    def over(self, truth: Signals, timed_out: Tensor) -> Tensor:
        """(count,) where an episode ends although it could have gone on, as when a route is complete."""
        return timed_out

    # The policy's fixed stages. These go into the policy file, so they may use nothing but their arguments.

    def error(self, signals: Signals) -> Tensor:
        """(batch, k) what the policy's memory integrates over time. The integral is cut to ±1."""
        return signals[self.inputs[0]][:, :0]

    def integrate(self, integral: Tensor, signals: Signals) -> Tensor:
        """The next `integral`, for a task that keeps something else there, such as the phase of a stride."""
        return torch.add(integral, self.error(signals), alpha=self.robot.period).clamp(-1, 1)

    @abstractmethod
    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        """(batch, features) from the `inputs`, scaled to about ±1."""

    def prior(self, signals: Signals, integral: Tensor) -> Tensor | None:
        """(batch, action_size) what is added to every action, so that the network need only learn to correct it."""
        return None

    def command(self, action: Tensor) -> Tensor:
        """The command for an action between -1 and 1. Zero leaves the nominal robot at rest."""
        return torch.addcmul(self._rest, action, torch.where(action > 0, self._above, self._below))

    def act(self, action: Tensor, signals: Signals) -> Tensor:
        """As `command`, for a task whose actions mean something only beside the `inputs`."""
        return self.command(action)

    def advice(self, command: Tensor, signals: Signals) -> Tensor:
        """(batch, k) how a residual sees its base's command. It learns best if this is near the action for it."""
        return 2 * (command - self._rest) / (self._above + self._below)

    # Learning and scoring, from the world's truth and the goal.

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        """(count, k) what the critic sees besides the actor's features, at each robot's `step` of its episode."""
        return truth["hidden"]

    @abstractmethod
    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        """(count,) for the step that led here. `breached` is what `failed` gave, and ends the episode."""

    def succeeding(self, truth: Signals) -> Tensor:
        """(count,) where the robot is now as the task wants it. Under `--reward success` nothing else is paid for."""
        raise UserError("--reward success: this task does not define `succeeding`")

    def risk(self, truth: Signals) -> Tensor:
        """(count,) 0 to 1: how close the robot is to harm. By default, that is to a safety limit."""
        return (1 - self.robot.clearance(truth) / self.berth).clamp(0, 1)

    def cost(self, truth: Signals, failed: Tensor) -> Tensor:
        """(count,) what `--cost-limit` bounds, summed over an episode: the s at full risk, and 1 for a failure."""
        return self.robot.period * self.risk(truth) + failed

    @abstractmethod
    def measure(self, truth: Signals) -> Tensor:
        """(count, ...) what `score` needs from each step."""

    @abstractmethod
    def score(self, measures: Array) -> Score:
        """Judge whole episodes from `measures` (steps, count, ...), in numpy."""


def find_task(name: str) -> type[Task]:
    return plugins.load("tasks", name)
