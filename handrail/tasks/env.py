"""A task in its world, with or without the guard. One period is `sense`, the policy, then `step`."""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals, echoes, split
from handrail.robots.robot import Robot
from handrail.safety.guard import Guard, Report
from handrail.safety.ladder import Rung
from handrail.sim.world import make_world
from handrail.tasks.small_fleet import LARGE_FLEET, SmallFleetGuard
from handrail.tasks.task import Task


class Purpose(IntEnum):
    """Each has its own random streams, so no seed makes an evaluation repeat episodes from training."""

    TRAINING = 0
    EVALUATION = 1


def seeded_generator(purpose: Purpose, *seed: int, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(int(np.random.SeedSequence([purpose, *seed]).generate_state(1)[0]))


class Step(NamedTuple):
    truth: Signals
    """The world's truth and the goal. Views that the next step overwrites."""
    breached: Tensor
    timed_out: Tensor
    report: Report | None


def _guard_for(task: Task, like: Tensor) -> Guard | SmallFleetGuard:
    robot = replace(task.robot, sensors=())  # No world has a battery or any of the other optional sensors.
    if task.device.type == "cpu" and task.count < LARGE_FLEET:
        return SmallFleetGuard(Guard(robot, task.goals))
    return Guard(robot, task.goals, like)


class Env(nn.Module):
    """Nothing resets by itself, so after an episode's last step `sense` still gives its true last observation."""

    def __init__(self, task: Task, guard: bool = False, simulator: str = "builtin", plant: Robot | None = None) -> None:
        """`plant` is the robot that is simulated, if it is not the one that the task and the guard believe in."""
        super().__init__()
        robot: Robot = task.robot
        count, device = task.count, task.device
        self.task, self.world = task, make_world(plant or robot, count, device, simulator)
        task.furnish(self.world)
        self.captured = device.type == "cuda"
        """Whether steps may be replayed from a graph. If not, a reset of no robot is skipped."""
        self.steps = nn.Buffer(torch.zeros(count, dtype=torch.int64, device=device))
        self.last_step = nn.Buffer(torch.full_like(self.steps, task.episode_steps))
        self.difficulty = nn.Buffer(torch.ones((), device=device))
        self._rest = torch.tensor(robot.command_range.rest, device=device)
        self.sent = nn.Buffer(self._rest.repeat(count, 1))
        self._echoes = split(self.sent, echoes(robot.commands))
        self._not_parking = torch.zeros(count, dtype=torch.bool, device=device)

        self.guard = _guard_for(task, self._rest) if guard else None
        self._guard_memory = self.guard.new_memory(count) if self.guard else {}
        for name, value in self._guard_memory.items():
            self.register_buffer(f"guard_{name}", value)
        self._admitted = self._guard_memory
        self.revisit: nn.Module | None = None
        """It is shown the mask, starts and draws of every reset, and gives the starts and draws to use."""

    def reset(self, mask: Tensor | None = None, parked: bool = False) -> None:
        """Begin new episodes where `mask` (count,) is set, or everywhere. `parked` is for the CPU only."""
        mask = ~self._not_parking if mask is None else mask
        if not self.captured and not mask.any():
            return
        start, draws, seeds = self.draw(mask)
        if self.revisit:
            start, draws = self.revisit(mask, start, draws)
        if parked:
            standing = self.task.robot.standing({name: value.numpy() for name, value in start.items()})
            start = {name: torch.from_numpy(value) for name, value in standing.items()}
        self.begin(mask, start, draws, seeds)

    def draw(self, mask: Tensor) -> tuple[Signals, Tensor, Tensor]:
        """New goals where `mask` is set, and the other arguments of `World.reset`."""
        task = self.task
        draws = 0.5 + 0.5 * self.difficulty * task.uniform(self.world.draws)
        seeds = torch.randint(2**31 - 1, mask.shape, generator=task.generator, device=task.device)
        return task.reset(mask, self.difficulty), draws, seeds

    def begin(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        self.world.reset(mask, start, draws, seeds)
        self.steps.masked_fill_(mask, 0)
        self.last_step.masked_fill_(mask, self.task.episode_steps)
        self.sent.copy_(torch.where(mask[:, None], self._rest, self.sent))
        for value in self._guard_memory.values():
            value.masked_fill_(mask[:, None], 0.0)

    def stagger(self) -> None:
        """Cut the running episodes to random lengths, so that a rollout holds every phase of an episode."""
        self.last_step.random_(1, self.task.episode_steps + 1, generator=self.task.generator)

    def sense(self) -> Signals:
        """What the policy may see now. Calling it again before `step` changes nothing."""
        signals = {**self.world.measured, **self.task.goal(self.steps), **self._echoes}
        if self.guard:
            self._admitted, signals = self.guard.admit(self._guard_memory, signals)
        return signals

    def truth(self) -> Signals:
        return {**self.world.truth, **self.task.goal(self.steps)}

    def step(self, command: Tensor) -> Step:
        command = command.float()  # In numpy, a controller slips into float64 as soon as it scales a boolean.
        report, parking = None, self._not_parking
        if self.guard:
            memory, command, report = self.guard.check(self._admitted, command)
            torch._foreach_copy_(list(self._guard_memory.values()), [memory[name] for name in self._guard_memory])
            parking = report.rung >= Rung.PARK
        self.move(command)
        truth = self.truth()
        over = self.task.over(truth, self.steps >= self.last_step)
        return Step(truth, self.task.robot.breached(truth, parking), over, report)

    def move(self, command: Tensor) -> None:
        """The world's part of a step alone, for a caller that guards and judges the robot itself."""
        self.sent.copy_(command)
        self.world.step(command)
        self.steps.add_(1)
