"""Tasks that are given in words and seen through cameras. The policy plans in chunks, and is told no object's place."""

import itertools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, unknown
from handrail.formats.signals import Signals
from handrail.formats.training import TrainSettings
from handrail.robots.robot import Controller, Robot
from handrail.tasks.task import Metric, Score, Task

if TYPE_CHECKING:
    from handrail.sim.cameras.shot import Look

LOOKS = 1 << 20
"""Each episode has one of so many lights, colourings and mountings of its cameras."""
SCRIPTS = ("seen", "unseen-wording", "unseen-combination", "other-object")
"""What `eval` may tell a policy. Training and recording use only the first."""


class Chunking(NamedTuple):
    """In periods. A chunk begins with the `delay` commands that the last one had promised for that time."""

    delay: int
    """That inference may take."""
    actions: int
    hold: int
    """For which each action lasts."""

    @property
    def stride(self) -> int:
        """From one chunk to the next."""
        return self.actions * self.hold

    @property
    def horizon(self) -> int:
        return self.delay + self.stride

    def under_way(self, memory: Tensor, rest: Tensor) -> Tensor:
        """(batch, delay, size) the promised commands. The memory holds them less the command for `rest`."""
        return memory.unflatten(1, (self.delay, -1)) + rest

    def memory_for(self, commands: Tensor, rest: Tensor) -> Tensor:
        """The memory that promises the last `delay` of `commands` (batch, steps, size)."""
        return (commands[:, commands.shape[1] - self.delay :] - rest).flatten(1).nan_to_num(0.0, 0.0, 0.0)


class Wish(NamedTuple):
    """What an instruction means, however it is worded."""

    verb: str
    things: tuple[str, ...] = ()
    seen: bool = True


class Wordings(NamedTuple):
    seen: tuple[str, ...]
    unseen: tuple[str, ...]


def sentences_for(wish: Wish, phrases: Mapping[str, Wordings], seen: bool) -> list[str]:
    """`phrases` has the frames of each verb, with `{}` for its things, and the names of each thing."""
    frames, *names = (phrases[key].seen if seen else phrases[key].unseen for key in (wish.verb, *wish.things))
    return [frame.format(*chosen) for frame in frames for chosen in itertools.product(*names)]


class InstructedTask(Task):
    """An episode is over once its wish has been met for `settle` s. Draw only with `uniform`, so that groups work."""

    train_settings = TrainSettings(algo="bc")
    chunking: ClassVar[Chunking]
    wishes: ClassVar[tuple[Wish, ...]]
    phrases: ClassVar[Mapping[str, Wordings]]
    settle: ClassVar[float]

    def __init__(self, robot: Robot, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self.group = 1
        """So many worlds in a row get the same wish, wording and start."""
        self.wish, self.sentence, self.look, self.kept = (
            nn.Buffer(torch.zeros(count, dtype=torch.int64, device=self.device)) for _ in range(4)
        )
        self.done = nn.Buffer(torch.zeros(count, dtype=torch.bool, device=self.device))
        self._needed = max(1, round(self.settle / robot.period))
        self.tell("seen")

    @classmethod
    def defaults(cls, algo: str, residual: bool) -> TrainSettings:
        return cls.train_settings.for_vla(algo)

    def tell(self, script: str) -> None:
        """All but `unseen-combination` leave each episode's wish and start as they were."""
        if script not in SCRIPTS:
            raise unknown("instructions", script, SCRIPTS)
        if script == "unseen-combination" and all(wish.seen for wish in self.wishes):
            raise UserError("--instructions: this task has no unseen combinations")
        told = [self._another(wish) if script == "other-object" else wish for wish in self.wishes]
        each = [sentences_for(wish, self.phrases, script != "unseen-wording") for wish in told]
        self.sentences: Sequence[str] = [sentence for sentences in each for sentence in sentences]
        self._wordings = self.tensor([len(sentences) for sentences in each]).long()
        self._first = self._wordings.cumsum(0) - self._wordings
        self.chances = self.tensor([wish.seen != (script == "unseen-combination") for wish in self.wishes])
        """Of each wish, in any unit. A curriculum changes them."""

    def _another(self, wish: Wish) -> Wish:
        """The next seen wish that differs only in its first thing, or else in anything."""
        at = self.wishes.index(wish)
        others = [each for each in (*self.wishes[at + 1 :], *self.wishes[:at]) if each.seen]
        alike = [each for each in others if each.verb == wish.verb and each.things[1:] == wish.things[1:]]
        return (alike or others)[0]

    def instructions(self) -> list[str]:
        return [self.sentences[at] for at in self.sentence.tolist()]

    def looks(self) -> list["Look"]:
        from handrail.sim.cameras.shot import Look

        return [Look(seed) for seed in self.look.tolist()]

    def uniform(self, *shape: int) -> Tensor:
        return super().uniform(*shape)[:: self.group].repeat_interleave(self.group, 0)[: self.count]

    def below(self, ends: Tensor | int) -> Tensor:
        """(count,) whole numbers, drawn evenly from 0 up to each end."""
        return ((self.uniform() + 1) / 2 * (ends - 1e-3)).long()

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        ends = self.chances.cumsum(0)
        wish = torch.searchsorted(ends, (self.uniform() + 1) / 2 * (1 - 1e-6) * ends[-1], right=True)
        self.wish.copy_(torch.where(mask, wish, self.wish))
        self.sentence.copy_(torch.where(mask, self._first[wish] + self.below(self._wordings[wish]), self.sentence))
        self.look.copy_(torch.where(mask, self.below(LOOKS), self.look))
        self.kept.masked_fill_(mask, 0)
        self.done.masked_fill_(mask, False)
        return self.arrange(mask)

    def over(self, truth: Signals, timed_out: Tensor) -> Tensor:
        self.kept.copy_((self.kept + 1) * self.succeeding(truth))
        self.done.logical_or_(self.kept >= self._needed)
        return timed_out | self.done

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        """1 for being done and -1 for failing. A whole episode without `progress` costs 1 as well."""
        return (self.progress(truth) - 1) / self.episode_steps + self.done.float() - breached.float()

    def measure(self, truth: Signals) -> Tensor:
        return torch.stack([self.done, self.wish], -1).float()

    def score(self, measures: Array) -> Score:
        done, verbs = measures[-1, :, 0] > 0, np.array([wish.verb for wish in self.wishes])
        own = verbs[measures[-1, :, 1].astype(int)]
        rates = {f"{verb}_rate": np.where(own == verb, done, np.nan) for verb in dict.fromkeys(verbs.tolist())}
        return Score(done, {name: Metric(values, _known_mean) for name, values in rates.items()})

    @abstractmethod
    def arrange(self, mask: Tensor) -> Signals:
        """As `reset`, once each world has its `wish`."""

    @abstractmethod
    def progress(self, truth: Signals) -> Tensor:
        """(count,) 0 to 1."""

    @abstractmethod
    def demonstrator(self) -> Controller:
        """This task's `base`. It reads the truth of the task's own worlds, so it exists only in simulation."""

    # These go into the policy file. `under_way` (batch, delay, size) is sent before a chunk's own commands.

    @abstractmethod
    def observe(self, signals: Signals, under_way: Tensor) -> Tensor:
        """(batch, features) the robot's own state, scaled to about ±1."""

    @abstractmethod
    def plan(self, actions: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        """(batch, stride, size) the commands for `actions` (batch, actions, action_size) between -1 and 1."""

    @abstractmethod
    def actions_of(self, commands: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        """About the inverse of `plan`, for cloning."""


def _known_mean(values: Array, axis: int) -> Array:
    """Of the episodes that had the verb; 0 if none had."""
    return np.nansum(values, axis) / np.isfinite(values).sum(axis).clip(1)
