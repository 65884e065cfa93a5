"""A classical controller in a policy's place, so that it can be exported and launched like one."""

from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.policies.bases import ClassicalBase
from handrail.robots.robot import Controller
from handrail.tasks.task import Task


class Routine(nn.Module):
    def __init__(self, task: Task, controller: Controller) -> None:
        super().__init__()
        self._base = ClassicalBase(task, controller)
        self.inputs, self.memory_size = self._base.inputs, self._base.memory_size

    def consult(self, signals: Signals, memory: Tensor) -> Signals:
        return signals

    def decide(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        command, after = self._base.step(signals, memory)
        return command, after.nan_to_num(0.0, 0.0, 0.0)
