"""The back end for a GPU: MuJoCo Warp, in float32. It also runs on the CPU, slowly."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import mujoco_warp
import torch
import warp as wp
from torch import Tensor

from handrail.sim.articulated.physics import STATE, VARIED, Physics
from handrail.sim.fusion.tape import whole
from handrail.sim.warp_launch import start_warp, stream_for

CONTACTS, CONSTRAINTS = 48, 256
"""For each world. A quadruped on its belly, with the maker's shapes, has about half as many."""


class WarpPhysics(Physics):
    def __init__(self, model: Any, count: int, device: torch.device) -> None:
        super().__init__()
        start_warp()
        self._device, model = device, copy.copy(model)
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)  # It never resets, and refuses the flag.
        with self._scope():
            self._model = mujoco_warp.put_model(model, batch_sizes=dict.fromkeys(VARIED, count))
            self._data = mujoco_warp.make_data(model, nworld=count, nconmax=CONTACTS, njmax=CONSTRAINTS)
        overflows = mujoco_warp.OverflowType
        self._model.opt.warn_overflow &= ~int(overflows.ITERATIONS | overflows.LS_ITERATIONS)
        sources = dict.fromkeys(STATE, self._data) | dict.fromkeys(VARIED, self._model)
        self.fields = {name: _tensor(getattr(source, name), device) for name, source in sources.items()}
        for name, field in self.fields.items():
            self.register_buffer(name, field)
        self._controls, self._sensors = _tensor(self._data.ctrl, device), _tensor(self._data.sensordata, device)
        self._graphs: dict[str, Any] = {}

    @whole
    def advance(self, controls: Tensor) -> None:
        for row in controls.unbind(1):
            self._controls.copy_(row)
            self._run(mujoco_warp.step)

    @whole
    def refresh(self, mask: Tensor) -> None:
        before = self._sensors.clone()
        self._run(_locate)
        self._sensors.copy_(torch.where(mask[:, None], self._sensors, before))

    def _run(self, stage: Callable[[Any, Any], None]) -> None:
        """On a GPU, its hundreds of kernels are launched once from Python, and from then on as a graph."""
        name = stage.__name__
        with self._scope():
            if name in self._graphs:
                wp.capture_launch(self._graphs[name])
                return
            stage(self._model, self._data)
        if self._device.type == "cuda":
            # Torch's default stream cannot be captured.
            with wp.ScopedStream(wp.Stream(wp.device_from_torch(self._device))), wp.ScopedCapture() as capture:
                stage(self._model, self._data)
            self._graphs[name] = capture.graph

    def sensors(self) -> Tensor:
        return self._sensors

    @contextmanager
    def _scope(self) -> Iterator[None]:
        """On torch's stream, which keeps the two libraries' work in order."""
        stream = stream_for(self._device) if self._device.type == "cuda" else None
        with wp.ScopedDevice(wp.device_from_torch(self._device)), wp.ScopedStream(stream, sync_enter=False):
            yield


def _locate(model: Any, data: Any) -> None:
    mujoco_warp.kinematics(model, data)
    mujoco_warp.sensor_pos(model, data)


def _tensor(array: Any, device: torch.device) -> Tensor:
    """A model without mocap bodies has an empty array, which has no memory to share."""
    return wp.to_torch(array) if array.size else torch.zeros(*array.shape, 3, device=device)
