"""The driver. It sends positions only: whatever becomes of this process, the last one leaves the arm standing."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.drivers.common import MOST_SAMPLES, SILENT_PERIODS, Pace, seconds_since
from handrail.real.drivers.driver import Driver, Link, Qos
from handrail.real.drivers.geometry import unknown
from handrail.real.drivers.ros2_control.controller import ForwardController
from handrail.real.drivers.ros2_control.joint_states import FIELDS, Differences, pick
from handrail.real.drivers.ros2_control.motion import Leash, Motion
from handrail.real.drivers.ros2_control.settings import Ros2ControlSettings
from handrail.real.drivers.state_source import stamp_of
from handrail.real.events import SECOND
from handrail.robots.arm.robot import REST_SPEED, Arm
from handrail.robots.robot import Robot

STALL_TIME, GRIPPER_TIME = 0.5, 0.5
"""s for which the leash may be taut before the driver lets go, and for which the gripper's position is believed."""
SQUEEZE, SAME_GRIP = 0.25, 0.02
"""Shares of the stroke: by which the gripper's set-point may lead it, and within which it has not moved."""


class Ros2ControlDriver(Driver[Ros2ControlSettings]):
    """Vectors hold the arm's joints, and then the gripper's if it is driven."""

    settings_type, carries = Ros2ControlSettings, ("arm/joint_rates",)
    robot: Arm

    def __init__(self, link: Link, robot: Arm, settings: Ros2ControlSettings) -> None:
        super().__init__(link, robot, settings := settings.resolved(robot))
        self._count, self._stroke = len(robot.joints), robot.gripper.open - robot.gripper.closed
        self._names = names = (*settings.joints, *filter(None, [settings.gripper_joint]))
        shared = self._count if settings.gripper_controller else len(names)
        arm = ForwardController(link, settings.full_name(settings.controller), names[:shared], settings.order)
        self._controllers = [(arm, slice(shared))]
        if settings.gripper_controller:
            node, order = settings.full_name(settings.gripper_controller), names[shared:] * bool(settings.order)
            self._controllers.append((ForwardController(link, node, names[shared:], order), slice(shared, None)))

        self._topic, self._sampling = settings.full_name(settings.state), Pace(link, robot.period / MOST_SAMPLES)
        self._differences, self._leash = Differences(), Leash(settings.leash, settings.lag)
        self._measured, self._velocities = unknown(len(names)), unknown(self._count)
        self._arm_time = self._gripper_time = self._commanded_at = self._stepped_at = -math.inf
        self._heard: list[str] = []
        self._motion: Motion | None = None
        """While set-points are being sent."""
        self._engaged, self._taut_since = False, math.inf
        self._grip = math.nan, math.nan
        """The gripper's position and set-point when the driver last let go."""
        kind = link.interface("sensor_msgs/msg/JointState")
        link.subscribe(kind, self._topic, self._on_state, Qos(depth=4, shared=True))
        link.every(1 / settings.rate, self._on_timer)

    @classmethod
    def guarded(cls, robot: Robot, settings: Ros2ControlSettings) -> Robot:
        """Whatever lag the driver puts up with, the guard's margins must count on."""
        assert isinstance(robot, Arm)
        return replace(robot, limits=replace(robot.limits, lag=max(robot.limits.lag, settings.resolved(robot).lag)))

    @property
    def in_control(self) -> bool:
        return self._engaged

    @property
    def finished(self) -> bool:
        return self._motion is None

    def problems(self) -> list[tuple[str, str]]:
        for controller, _ in self._controllers:
            controller.ask()
        found = [("controller", controller.problem) for controller, _ in self._controllers if controller.problem]
        missing = [name for name, value in zip(self._names, self._measured, strict=True) if not math.isfinite(value)]
        if missing and self._heard:
            has = ", ".join(self._heard)[:400]
            found.append(("joints", f"{self._topic} gives no position for {', '.join(missing)}. It names {has}"))
        return found

    def engage(self) -> None:
        self._commanded_at = self.link.monotonic()
        fresh = seconds_since(self.link, self._arm_time) < self.robot.timeouts.state_periods * self.robot.period
        resting = (abs(self._velocities) < REST_SPEED).all()
        if self._motion is None and fresh and resting and not self.problems():
            self._motion, self._engaged, self._stepped_at = self._motion_from_here(), True, self._commanded_at
            self._leash, self._taut_since = Leash(self.settings.leash, self.settings.lag), math.inf
            for controller, _ in self._controllers:
                controller.in_use = True

    def send(self, command: Signals) -> None:
        self._commanded_at = self.link.monotonic()
        if self._motion and self._engaged and self._taut_since == math.inf:
            self._advance(self._motion)
            grip = self._stroke * command["gripper_rate"][0] if self.settings.gripper_joint else ()
            self._motion.aim(np.append(command["joint_rates"][0], grip))

    def power_off(self) -> None:
        """An arm keeps its power, or it would fall. It brakes along its path, stands, and keeps its grip."""
        self._engaged = False
        if self._motion:
            self._motion.brake()

    kill = hand_back = power_off

    def _motion_from_here(self) -> Motion:
        start, robot, gripper = self._measured.copy(), self.robot, self.robot.gripper
        ends, accelerations = robot.per_joint("range"), robot.per_joint("acceleration")
        if self.settings.gripper_joint:
            ends = np.vstack([ends, sorted((gripper.closed, gripper.open))])
            accelerations = np.append(accelerations, np.inf)
            if abs(start[-1] - self._grip[0]) < SAME_GRIP * abs(self._stroke):  # Or it would drop what it holds.
                start[-1] = self._grip[1]
        return Motion(start, ends, accelerations, robot.period)

    def _advance(self, motion: Motion) -> None:
        """Time that was lost in a stall is not made up: that would be a jump. After a long one the arm stands."""
        now, longest = self.link.monotonic(), max(2 / self.settings.rate, self.robot.period / 4)
        before, gap = motion.positions[-1], (now - self._stepped_at) / SECOND
        if gap > SILENT_PERIODS * self.robot.period:
            motion.halt()
        motion.advance(min(gap, longest))
        self._stepped_at = now
        if self.settings.gripper_joint:
            at, lead = self._measured[-1], SQUEEZE * abs(self._stroke)
            low, high = (min(before, at - lead), max(before, at + lead)) if math.isfinite(at) else (before, before)
            motion.positions[-1] = min(max(motion.positions[-1], low), high)

    def _on_timer(self) -> None:
        if not (motion := self._motion):
            return
        if seconds_since(self.link, self._commanded_at) > SILENT_PERIODS * self.robot.period:
            motion.brake()
        self._advance(motion)
        positions = motion.positions.tolist()
        for controller, part in self._controllers:
            controller.send(positions[part])
        if motion.resting and not self._engaged:
            self._motion, self._grip = None, (self._measured[-1], positions[-1])
            for controller, _ in self._controllers:
                controller.in_use = False

    def _on_state(self, message: Any) -> None:
        """The gripper's state may come in messages of its own."""
        names, gripper = message.name, self.settings.gripper_joint
        of_the_arm = any(name in names for name in self.settings.joints)
        if of_the_arm or self._arm_time == -math.inf:
            self._heard = names
        due = of_the_arm and self._sampling.due()
        if gripper in names and (due or not of_the_arm):
            self._measured[-1], self._gripper_time = pick(message, "position", [gripper])[0], self.link.monotonic()
        if due:
            self._read_the_arm(message)

    def _read_the_arm(self, message: Any) -> None:
        now, stamp = self.link.monotonic(), stamp_of(message)
        positions, velocities, efforts = (pick(message, field, self.settings.joints) for field in FIELDS)
        estimates = self._differences.step(stamp or now, positions)
        self._measured[: self._count], self._arm_time = positions, now
        self._velocities = np.where(np.isfinite(velocities), velocities, estimates)
        signals = {"joint_positions": positions[None], "joint_velocities": self._velocities[None]}
        if self.settings.effort == "torque" and (abs(efforts) > 0).any():  # Without a sensor, they are NaN or zero.
            signals["joint_torques"] = efforts[None]
        if self.settings.gripper_joint:
            if seconds_since(self.link, self._gripper_time) > GRIPPER_TIME:
                self._measured[-1] = math.nan
            signals["gripper_opening"] = (self._measured[None, -1:] - self.robot.gripper.closed) / self._stroke
        elif self.robot.gripper.joint:
            signals["gripper_opening"] = np.ones((1, 1))
        if self._motion and np.isfinite(positions).all():
            self._mind_the_leash(self._motion, now, positions)
        self.link.report(self._topic, signals, stamp if self.settings.wall_stamps else None)

    def _mind_the_leash(self, motion: Motion, now: int, positions: Array) -> None:
        if not self._leash.taut(now, motion.positions[: self._count], positions).any():
            self._taut_since = math.inf
            return
        motion.brake()
        self._taut_since = min(self._taut_since, now)
        if seconds_since(self.link, self._taut_since) > STALL_TIME and motion.resting:
            # It is blocked or stopped, or its controller is not active. It must not spring when that ends.
            motion.positions, self._engaged = np.append(positions, motion.positions[self._count :]), False
