"""One run of cloning or RL, in memory."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from handrail.data_sets.filmed import Filmed
from handrail.formats.errors import UserError
from handrail.formats.text import printable
from handrail.policies.checkpoint import Run
from handrail.policies.training import Progress, Training, record_of
from handrail.policies.vla.cloning import Cloning
from handrail.policies.vla.episodes import Trial
from handrail.policies.vla.lessons import demonstrations, read_lessons
from handrail.policies.vla.options import initial
from handrail.policies.vla.policy import VlaPolicy
from handrail.policies.vla.tuning import GRPO, ChunkPPO, Tuning
from handrail.sim.cameras.graphics import graphics
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.instructed import InstructedTask
from handrail.tasks.task import find_task

POLICY, JUDGE = "policy.", "judge."
UNCHANGED = "The run ended within tuning.critic_warm_up, so the policy is still the clone. Resume it with more --steps."


class VlaTrainer(Training):
    """An iteration of RL is whole episodes, so a checkpoint needs no world."""

    learner: Cloning | Tuning

    def __init__(self, run: Run, device: torch.device, done: int | None = None) -> None:
        """`done` is the steps of a run that is resumed."""
        super().__init__(run, device)
        settings, cloning = run.settings, run.settings.algo == "bc"
        self._task = _task(run, 1 if cloning else settings.tuning.worlds, self.generator)
        self._shown: list[Filmed] = []
        if cloning and (done or 0) < settings.steps:
            self._shown, problems = demonstrations(
                settings.data, self._task, settings.vla.cameras or self._task.cameras
            )
            for problem in problems:
                print(printable(problem), file=sys.stderr)
        with graphics():  # The export needs it too, and its absence should not show only then.
            pass
        self.policy, self._fresh = VlaPolicy(self._task, settings), done is None and not settings.init
        first = initial(settings.init, run.task).tensors if settings.init and done is None else {}
        if first:
            try:
                self.policy.adopt(_under(POLICY, first))
            except (KeyError, RuntimeError) as error:
                raise UserError(f"--init {settings.init} does not fit this task and robot: {error}") from None
        self.policy.graft(settings, self.generator)
        if cloning:
            self._task.film_set(Env(self._task).world).require(self.policy.cameras)
            self.learner = Cloning(self.policy, settings.cloning, self.generator)
        else:
            trial = Trial(Env(self._task, settings.guard), self.policy, dense=settings.reward == "task")
            self.learner = (GRPO if settings.algo == "grpo" else ChunkPPO)(trial, self.policy, settings.tuning)
            if judge := _under(JUDGE, first):
                self.learner.judge.load_state_dict(judge)  # RL has changed what the policy's own reader tells.

    @contextmanager
    def prepared(self, advance: Callable[[float], None] = lambda share: None) -> Iterator[None]:
        settings = self.run.settings
        if isinstance(self.learner, Cloning) and self._shown:
            self.learner.lessons = read_lessons(
                self._shown, self._task, self.policy, settings.cloning, self._fresh, advance
            )
        yield
        if isinstance(self.learner, ChunkPPO) and self.learner.iterations <= settings.tuning.critic_warm_up:
            print(UNCHANGED, file=sys.stderr)

    def _advance(self) -> tuple[Progress, int]:
        return Progress(self.learner.iterate(), {}), int(self.learner.steps)

    def _state(self) -> dict[str, Tensor]:
        return self._own() | {POLICY + name: value for name, value in self.policy.trained().items()}

    def _load(self, tensors: dict[str, Tensor]) -> None:
        self.policy.adopt(_under(POLICY, tensors))
        self.learner.load_state_dict(self.learner.state_dict() | {name: tensors[name] for name in self._own()})

    def _own(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.learner.state_dict().items() if not name.startswith(POLICY)}

    def export(self, path: Path, notes: dict[str, Any]) -> None:
        from handrail.policies.vla import export  # Slow to import, and not needed before the end.

        run, generator = self.run, seeded_generator(Purpose.TRAINING, self.run.settings.seed)
        policy = VlaPolicy(task := _task(run, export.TRIAL_WORLDS, generator), run.settings)
        policy.graft(run.settings, generator)
        policy.adopt(self.policy.trained())
        export.export(
            policy, task, run.task, record_of(run) | {"steps": self.steps, **notes, "curve": self.curve}, path
        )


def _task(run: Run, count: int, generator: torch.Generator) -> InstructedTask:
    task = find_task(run.task)(run.robot, count, generator)
    assert isinstance(task, InstructedTask)
    return task


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
