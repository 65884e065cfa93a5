"""Many copies of one MuJoCo model behind torch tensors: the interface, and its back end for CPU threads."""

from abc import ABC, abstractmethod
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor, nn

from handrail.formats.processes import usable_cores
from handrail.sim.fusion.tape import whole

VARIED = (
    *("body_mass", "body_subtreemass", "body_inertia", "body_ipos", "body_gravcomp", "geom_friction"),
    *("actuator_gainprm", "actuator_biasprm", "jnt_actfrcrange"),
)
"""The model's fields of which each world has its own copy."""
STATE = ("qpos", "qvel", "qacc_warmstart", "mocap_pos", "xfrc_applied")
WORLDS_A_THREAD = 8
"""With fewer, waking another thread costs more than it saves."""


class Physics(nn.Module, ABC):
    """Built as `Physics(model, count, device)`. Its buffers are the simulator's own memory, not copies of it."""

    fields: dict[str, Tensor]
    """`STATE` and `VARIED` under MuJoCo's names, each (count, ...). They may be written between calls."""

    @abstractmethod
    def advance(self, controls: Tensor) -> None:
        """One time step for each row of `controls` (count, steps, actuators)."""

    @abstractmethod
    def refresh(self, mask: Tensor) -> None:
        """Bring the sensors up to date with a state that was written where `mask` (count,) is set."""

    @abstractmethod
    def sensors(self) -> Tensor:
        """(count, numbers) as they read before the last time step."""


class ThreadedPhysics(Physics):
    """`mujoco.batch`, in float64."""

    def __init__(self, model: Any, count: int, device: torch.device) -> None:
        super().__init__()
        self._batch = batch = Batch(model, count, max(1, min(usable_cores(), count // WORLDS_A_THREAD)))
        arrays = {name: batch.bind(name) for name in STATE} | {name: batch.expand(name) for name in VARIED}
        self.fields = {name: torch.from_numpy(array) for name, array in arrays.items()}
        for name, field in self.fields.items():
            self.register_buffer(name, field)
        self._readings = batch.bind("sensordata")
        self._sensors = torch.zeros(self._readings.shape)

    @whole
    def advance(self, controls: Tensor) -> None:
        batch = self._batch
        batch.warning[:] = 0
        batch.rollout(controls.shape[1], controls.numpy(), record=())
        # A world that has blown up stops where it is. It must not pass for one that stands still.
        batch.qvel[batch.warning[:, :, 1].any(1)] = np.nan
        self._sensors.numpy()[:] = self._readings

    @whole
    def refresh(self, mask: Tensor) -> None:
        if mask.any():
            self._batch.forward(mask.numpy(), mujoco.mjtStage.mjSTAGE_ACC)
            self._sensors.numpy()[:] = self._readings

    def sensors(self) -> Tensor:
        return self._sensors
