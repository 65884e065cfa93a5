"""A guard limit from outside the package: a drone must not sink so fast that it falls into its own downwash.

A limit is a key in the robot file and a column of the backup's margins, so it makes a new kind of robot from an old
one. The old kind's tasks, policies and drivers serve it. Your pyproject.toml registers it:

    [project.entry-points."handrail.robots"]
    gentle-iris = "own_limit:GENTLE_IRIS"
    [project.entry-points."handrail.backups"]
    gentle_quadrotor = "own_limit:GentleBackup"
    [project.entry-points."handrail.worlds"]
    "gentle_quadrotor.builtin" = "handrail.sim.quadrotor.world:QuadrotorWorld"

`handrail eval reckless --task drone-hover --robot gentle-iris` then attacks it. Where your package is not installed, a
robot file of this kind is refused, so the limit is never dropped in silence.
"""

from dataclasses import dataclass
from typing import ClassVar

from handrail.formats.arrays import Array, namespace
from handrail.formats.settings import Range, setting
from handrail.formats.signals import Signals
from handrail.robots.quadrotor.builtin import IRIS
from handrail.robots.quadrotor.description import GRAVITY, Fence
from handrail.robots.quadrotor.robot import Quadrotor
from handrail.safety.quadrotor.backup import QuadrotorBackup
from handrail.safety.quadrotor.estimator import Craft

REACTION = 0.3
"""s for which the craft may go on gaining speed once the backup has taken over."""


@dataclass(frozen=True, kw_only=True)
class GentleQuadrotor(Quadrotor):
    kind: ClassVar[str] = "gentle_quadrotor"

    control: str = setting("body_rates", "the margin reads the thrust", choices=("body_rates", "attitude"))
    sink_rate: float = setting(2.0, "m/s downwards, at most", least=2)

    def breached(self, truth: Signals, parking: Array) -> Array:
        """The truth, by which `eval` counts violations."""
        return super().breached(truth, parking) | (truth["linear_velocity"][:, 2] < -self.sink_rate)


class GentleBackup(QuadrotorBackup):
    """The backup itself sinks more slowly than the limit, so it need only be called in time."""

    limits: ClassVar = {**QuadrotorBackup.limits, "sink_rate": 0.1}  # m/s to regain before the policy is back

    def __init__(self, robot: GentleQuadrotor, like: Array) -> None:
        super().__init__(robot, like)
        self.sink_rate = robot.sink_rate

    def margins(self, estimate: Craft, command: Array) -> Array:
        """It runs in numpy on the robot and in torch in training, so it never branches on a value."""
        upward = estimate.lift * command[:, :1] * estimate.rotation[:, 2:, 2]
        sinking = REACTION * (GRAVITY - upward).clip(0.0, None) - estimate.velocity[:, 2:]
        return namespace(command).concatenate([super().margins(estimate, command), self.sink_rate - sinking], -1)


GENTLE_IRIS = GentleQuadrotor(name="gentle-iris", body=IRIS.body, fence=Fence(z=Range(0.0, 30.0)))
