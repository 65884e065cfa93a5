"""What the twins of arms and quadrupeds share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from handrail.evaluation.twins.running import as_drawn, follow, quiet, tensor
from handrail.evaluation.twins.twin import Channel, Parameter, Twin, Values
from handrail.evaluation.twins.windows import Windows
from handrail.formats.arrays import Array
from handrail.formats.settings import Range
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Stretch
from handrail.robots.articulated.robot import Articulated
from handrail.sim.articulated.world import RANGES, ArticulatedWorld

FARTHEST_CENTRE = 0.15
"""m by which the heaviest link's centre of mass is looked for, to each side."""
CENTRE = ("centre_x", "centre_y")


class ArticulatedTwin(Twin, ABC):
    longest_delay = 0.2

    def __init__(self, robot: Articulated, stretches: Sequence[Stretch]) -> None:
        super().__init__(robot, stretches)
        ranges: dict[str, Any] = as_drawn(*RANGES) | {"delay": Range(0.0, self.longest_delay)}
        plain = quiet(robot, **ranges, push=0.0, centre_of_mass=FARTHEST_CENTRE)
        self._world = cache(lambda count: self.make_world(plain, count))

    @abstractmethod
    def make_world(self, robot: Any, count: int) -> ArticulatedWorld: ...

    @abstractmethod
    def place(self, world: Any, windows: Windows, draws: Sequence[Array | float]) -> None:
        """Begin each window's episode."""

    @property
    def parameters(self) -> Sequence[Parameter]:
        quick, heavy = "joints that are shaken", "--mass, joint_torques, or poses that differ more"
        shift, bounds = self.robot.randomisation.centre_of_mass, Range(-FARTHEST_CENTRE, FARTHEST_CENTRE)
        return (
            self.delay(self._world(1).substep),
            self.randomised("stiffness", "", "times the position loops'", (0.1, 4), quick),
            self.randomised("damping", "", "times the position loops'", (0.1, 4), quick),
            self.randomised("mass", "", "times each link's", (0.25, 4), heavy),
            self.randomised("strength", "", "times each joint's torque", (0.05, 2), "motors at their limit")._replace(
                ceiling=True
            ),
            self.randomised("friction", "", "of its contacts", (0.05, 3), "a contact that slips")._replace(
                ceiling=True
            ),
            *(Parameter(name, "m", "of the heaviest link's mass", Range(-shift, shift), bounds) for name in CENTRE),
        )

    @property
    def channels(self) -> Sequence[Channel]:
        names = [name for name in ("joint_velocities", "joint_positions", "joint_torques") if name in self.signals]
        cause, joints = self.robot.commands[0].name, self.robot.joint_names
        return [Channel(name, name, joints, slice(len(joints)), cause, free=1) for name in names]

    @property
    def nominal_mass(self) -> float:
        model = self._world(1).model
        root = model.body_rootid[model.joint(self.robot.joints[0].name).bodyid[0]]
        return float(model.body_mass[model.body_rootid == root].sum())

    def simulate(self, values: Values, windows: Windows) -> Signals:
        world = self._world(len(windows))
        drawn = dict(values) | {"delay": values["delay"] / self.longest_delay}
        centre = [0.5 + 0.5 * values.get(name, 0.0) / FARTHEST_CENTRE for name in CENTRE]
        self.place(world, windows, [*(drawn.get(name, 1.0) for name in RANGES), *centre])
        earlier = tensor(np.concatenate([windows.earlier[:, :1], windows.earlier], 1)).unbind(1)
        queue = torch.cat([world.spread(before, command) for before, command in pairwise(earlier)], 1)
        world.under_way.copy_(queue[:, -world.under_way.shape[1] :])
        world.command.copy_(earlier[-1])
        return follow(
            world, windows.commands, lambda truth: {c.name: truth[c.signal][:, c.columns] for c in self.channels}
        )

    def joints_at_start(self, windows: Windows) -> Signals:
        """Within their ranges and speeds, or the simulator would begin by throwing them back."""
        (low, high), speeds = self.robot.per_joint("range").T, 2 * self.robot.per_joint("speed")
        return {
            "joint_positions": windows.start["joint_positions"].clip(low, high),
            "joint_velocities": windows.start["joint_velocities"].clip(-speeds, speeds),
        }
