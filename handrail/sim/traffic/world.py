"""The built-in car world: torch owns the memory, and the Warp kernel works on it in place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import warp as wp
from torch import Tensor, nn

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals, split
from handrail.roads.scene import Scene
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import SIGHT
from handrail.sim.fleet import Fleet
from handrail.sim.traffic import kernels, state, tables
from handrail.sim.traffic.packing import pack
from handrail.sim.traffic.perception import Sensors
from handrail.sim.warp_launch import BoundKernel
from handrail.sim.world import World

OUTCOME = tuple(Signal(name, (1,)) for name in state.Outcome.vars)  # type: ignore[attr-defined]


class TrafficWorld(World):
    """Each world drives one of the scenes that were loaded. A scene that has ended stands still until its reset.

    `start` holds `scene`, a place among those scenes, and `speed`; each is (count, 1). docs/traffic.md lists `truth`.
    """

    fusable = True
    draws = Fleet.draws
    usual_episodes: int | None = None
    most_worlds: int | None = None
    """For a slower simulator: the generated scenes that `eval` drives unless told, and how many side by side."""

    @classmethod
    def require(cls, robot: Car, scenes: Sequence[Scene]) -> None:
        """Raise a `UserError` if this simulator is not installed, or cannot drive that car or those scenes."""

    def __init__(self, robot: Car, count: int, device: torch.device) -> None:
        super().__init__()
        self._robot, self._count, self._device = robot, count, device
        self.fleet = Fleet(robot, count, device)
        self.outcomes = nn.Buffer(self._zeros(len(OUTCOME)))
        self.truth = {**self.fleet.truth, **split(self.outcomes, OUTCOME)}
        self.measured = dict(self.fleet.measured)
        self._sights = [self._sight("true", self.truth), self._sight("measured", self.measured)]

        self._command, self._speeds, self._draws = self._zeros(2), self._zeros(), self._zeros(self.draws)
        self._scenes, self._seeds = self._zeros(dtype=torch.int32), self._zeros(dtype=torch.int32)
        self._mask = self._zeros(dtype=torch.bool)
        self._kernels: list[BoundKernel] = []
        self.failures: dict[int, str] = {}
        """The worlds whose drive another simulator could not carry on, each with the reason. They have ended."""

    def load(self, scenes: Sequence[Scene]) -> None:
        """Call this once, before the first reset. The scenes are no part of `state_dict`."""
        if not scenes:
            raise ValueError("a traffic world needs at least one scene")
        seats = 1 + max(len(scene.actors) for scene in scenes)
        arguments = [self.fleet.model, self.fleet.arrays, _sensors(self._robot), self._tables(pack(scenes))]
        arguments += [self._state(seats), *self._sights, self._inputs(seats)]
        self._kernels = [
            BoundKernel(kernels.advance, self._count, [*arguments, resetting], self._device)
            for resetting in (False, True)
        ]
        self.truth["everyone"] = self.get_buffer("everyone")[:, 1:]
        self.truth["ended"].fill_(1.0)  # So a world that was never reset is never stepped.

    def snapshot(self) -> Signals:
        return {"scene": self.get_buffer("trips")[:, 0, 0]}

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        self._mask.copy_(mask)
        self._scenes.copy_(start["scene"][:, 0])
        self._speeds.copy_(start["speed"][:, 0])
        self._draws.copy_(draws)
        self._seeds.copy_(seeds)
        self._launch(resetting=True)

    def step(self, command: Tensor) -> None:
        self._command.copy_(command)
        self._launch(resetting=False)

    def _launch(self, resetting: bool) -> None:
        if not self._kernels:
            raise RuntimeError("load scenes into a traffic world before resetting or stepping it")
        self._kernels[resetting]()

    def _zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(self._count, *shape, dtype=dtype, device=self._device)

    def _sight(self, prefix: str, signals: Signals) -> Any:
        sight = state.Sight()
        for signal in SIGHT:
            signals[signal.name] = self._zeros(signal.size)
            self.register_buffer(f"{prefix}_{signal.name}", signals[signal.name])
            _bind(sight, signal.name, signals[signal.name])
        return sight

    def _tables(self, packed: dict[str, Array]) -> Any:
        bound = tables.Tables()
        for name, rows in packed.items():
            words = torch.from_numpy(np.frombuffer(np.ascontiguousarray(rows).data, np.int32)).to(self._device)
            self.register_buffer(f"table_{name}", words, persistent=False)
            _bind(bound, name, words)
        return bound

    def _state(self, seats: int) -> Any:
        bound = state.State()
        bound.seats, bound.memory = seats, math.ceil(self._robot.longest_delay / self._robot.period) + 1
        rows = {
            "bodies": seats,
            "minds": seats,
            "legs": seats * state.LEGS,
            "glimpses": seats * bound.memory,
            "trips": 1,
        }
        for name, count in rows.items():
            self.register_buffer(name, self._zeros(count, _row_bytes(bound, name) // 4, dtype=torch.int32))
        self.register_buffer("everyone", self._zeros(seats, 5))
        for name in (*rows, "everyone", "outcomes"):
            _bind(bound, name, self.get_buffer(name))
        return bound

    def _inputs(self, seats: int) -> Any:
        inputs = kernels.Inputs()
        _bind(inputs, "commands", self._command)
        for name in ("mask", "scenes", "speeds", "draws", "seeds"):
            setattr(inputs, name, wp.from_torch(getattr(self, f"_{name}")))
        return inputs


def _row_type(struct: Any, name: str) -> Any:
    return struct._cls.vars[name].type.dtype


def _row_bytes(struct: Any, name: str) -> int:
    return wp.types.type_size_in_bytes(_row_type(struct, name))


def _bind(struct: Any, name: str, tensor: Tensor) -> None:
    """Let the array `name` of a struct see all of `tensor` as one run of rows."""
    rows, device = tensor.nbytes // _row_bytes(struct, name), wp.device_from_torch(tensor.device)
    setattr(struct, name, wp.array(ptr=tensor.data_ptr(), dtype=_row_type(struct, name), shape=rows, device=device))


def _sensors(robot: Car) -> Any:
    perception, sensors = robot.perception, Sensors()
    sensors.range, sensors.dropout = perception.range, perception.dropout
    sensors.noise = wp.vec4(
        perception.position_noise, perception.heading_noise, perception.speed_noise, perception.acceleration_noise
    )
    return sensors
