"""What an evaluation is about: a policy, a task and a robot, from the words on the command line."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from handrail.formats import plugins
from handrail.formats.arrays import NUMPY, Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.formats.spec.tree import Spec
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot import Controller, Robot
from handrail.robots.robot_file import load_robot
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.instructed import InstructedTask
from handrail.tasks.task import Task, find_task

NAMED_POLICIES = ("base", "random", "reckless")


class RandomController:
    """Commands drawn evenly from the robot's range, anew at every step."""

    memory_size = 0

    def __init__(self, robot: Robot, rng: np.random.Generator) -> None:
        self._range, self._rng = robot.command_range, rng

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        low, _, high = self._range
        return self._rng.uniform(low, high, (len(memory), len(low))).astype(np.float32), memory


@dataclass(frozen=True)
class Subject:
    policy: str
    file: PolicyFile | None
    task: str
    robot: Robot
    reference: str | None = None
    columns: tuple[str, ...] = ("t", "x", "y", "z")
    scenarios: tuple[Path, ...] = ()
    spec: Spec | None = None
    """Rules to score. Their cost takes the place of the task's."""
    instructions: str = "seen"
    blind: bool = False
    """Whether a policy that sees is shown grey."""
    plant: Robot | None = None
    """The robot that is simulated, if it is not the one that the policy and the guard believe in."""

    @classmethod
    def find(
        cls, policy: str, task: str | None = None, robot: str | None = None, control: str | None = None
    ) -> "Subject":
        """`policy` is a path, `zoo:TASK` or one of `NAMED_POLICIES`."""
        file = None if policy in NAMED_POLICIES else PolicyFile(policy)
        if file:
            task, body = task or file.metadata.task, file.simulated_robot(robot)
        elif task:
            body = load_robot(robot or find_task(task).default_robot)
        else:
            raise UserError(f"the policy {policy!r} needs --task. Valid: {', '.join(plugins.registered('tasks'))}")
        body = replace(body, control=control) if control else body
        if file:
            file.require_fit(body, find_task(task).goals)
        return cls(policy, file, task, body)

    def with_plant(self, source: str | None) -> "Subject":
        """`source` is a robot file that says how the simulated robot really is."""
        if source is None:
            return self
        plant, robot = load_robot(source), self.robot
        if (plant.kind, plant.period, plant.signals) != (robot.kind, robot.period, robot.signals):
            raise UserError(f"--plant {source}: its kind, period and signals must be those of {robot.name!r}")
        if len({getattr(getattr(each, "body", None), "mass", None) for each in (plant, robot)}) > 1:
            # Commands are accelerations, so such a robot would be one that is tuned for its new mass.
            raise UserError(f"--plant {source}: body.mass must stay that of {robot.name!r}. Change randomisation.mass")
        return replace(self, plant=replace(plant, control=robot.control))

    def with_policy(self, policy: str) -> "Subject":
        """Another policy, for the same task and robot."""
        file = None if policy in NAMED_POLICIES else PolicyFile(policy)
        if file:
            file.require_fit(self.robot, find_task(self.task).goals)
        return replace(self, policy=policy, file=file)

    def setup(self, simulator: str, guard: bool, seed: int) -> dict[str, Any]:
        """The keys with which every summary begins."""
        names = {"policy": self.policy, "task": self.task, "robot": self.robot.name}
        told = {"instructions": self.instructions, "blank_images": self.blind} if find_task(self.task).cameras else {}
        names |= {"plant": self.plant.name} if self.plant else {}
        return {**names, "sim": simulator, "guard": guard, "seed": seed, **told}

    def notes(self) -> list[str]:
        notes = [f"The simulated robot is that of --plant, {self.plant.name!r}."] if self.plant else []
        if self.file and self.file.metadata.robot != self.robot.name:
            notes.append(f"The policy was trained for another robot, {self.file.metadata.robot!r}.")
        return notes

    def make_task(self, count: int, *seed: int) -> Task:
        task = find_task(self.task)(self.robot, count, seeded_generator(Purpose.EVALUATION, *seed))
        if self.reference is not None:
            task.follow(self.reference, self.columns)
        if self.scenarios:
            task.load_scenarios(self.scenarios)
        if isinstance(task, InstructedTask):
            if not self.file and (self.blind or self.instructions in ("unseen-wording", "other-object")):
                raise UserError(f"--instructions and --blank-images: the policy {self.policy} neither reads nor sees")
            task.tell(self.instructions)
        elif self.instructions != "seen" or self.blind:
            raise UserError(f"--instructions and --blank-images do not apply to the task {self.task}")
        return task

    def pilot(self, env: Env, *seed: int) -> Controller:
        """As `make_controller`, also for those that must look at the world itself."""
        if isinstance(env.task, InstructedTask):
            if self.policy == "base":
                return env.task.demonstrator()
            if self.file and self.file.metadata.horizon:
                from handrail.evaluation.chunk_pilot import ChunkPilot  # It imports MuJoCo and scipy, which are slow.

                return ChunkPilot(self.file, env, self.blind)
        return self.make_controller(env.task.count, *seed)

    def make_controller(self, count: int, *seed: int) -> Controller:
        if self.file:
            self.file.require_steps()
            return self.file
        if self.policy == "base":
            return self.robot.base(NUMPY)
        rng = np.random.default_rng(seed)
        return self.robot.reckless(count, rng) if self.policy == "reckless" else RandomController(self.robot, rng)
