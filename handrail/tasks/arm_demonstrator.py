"""A script that shows how `arm-instruct` is done. It knows where everything is."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from handrail.formats.arrays import Array, shorten
from handrail.formats.signals import Signals
from handrail.robots.arm.goals import GRASP_HEIGHT

if TYPE_CHECKING:
    from handrail.tasks.arm_instruct import ArmInstruct

GAIN, SPEED = 3.0, 0.22
"""1/s and m/s."""
LIFT, RUN_UP, PUSH = 0.08, 0.05, 0.085
"""m: the height of travel; how far behind an object a push begins; and how far it goes."""


class ArmDemonstrator:
    memory_size = 2
    """The s since it reached the object, and whether that is down on its mat."""

    def __init__(self, task: "ArmInstruct") -> None:
        self._task = task

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        task, truth, (since, down) = self._task, self._task.world_truth, torch.from_numpy(memory).split(1, -1)
        verb, thing, origin, mat = task.wanted(truth)
        pushes, places, tool, ahead = verb[:, None] == 0, verb[:, None] == 2, truth["position"], task.axes[0]
        handle = thing + GRASP_HEIGHT * task.up - pushes * RUN_UP * ahead
        since = (since + task.robot.period) * ((since > 0) | ((handle - tool).norm(dim=-1, keepdim=True) < 0.01))
        working = torch.where(pushes, since > 0, since > 0.65 / task.robot.gripper.speed)
        resting = mat * task.level + origin * task.up
        released = (down > 0) | (places & working & ((resting - thing).norm(dim=-1, keepdim=True) < 0.012))

        left = ((origin - thing) @ ahead + PUSH).clamp(0, 0.04)[:, None]
        push = handle + (RUN_UP - 0.03 + left) * ahead - tool
        carry = torch.where(places, self._from_above(resting - thing), origin + LIFT * task.up - thing)
        way = torch.where(working, torch.where(pushes, push, carry), self._from_above(handle - tool))
        grip = 1.0 - 2.0 * (pushes | ((since > 0) & ~released))

        given = {name: torch.from_numpy(signals[name]) for name in ("joint_positions", "last_joint_rates")}
        pose, velocity = task.kinematics.pose(given["joint_positions"]), shorten(GAIN * way * ~released, SPEED)
        rates = task.servo.pointing_down(given["joint_positions"], pose, velocity, task.squaring(pose))
        return task.send(rates, given, grip).numpy(), torch.cat([since, released], -1).numpy()

    def _from_above(self, way: Tensor) -> Tensor:
        """Down a funnel."""
        return way + (3 * (way[:, :2].norm(dim=-1, keepdim=True) - 0.01)).clamp(0, LIFT) * self._task.up
