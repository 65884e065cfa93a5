"""The quadruped's own rows of the fault matrix, its habits, and the hardships that `stress` sweeps."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import articulated, moves, quadruped_fence, supply
from handrail.evaluation.faults.habits import Habits
from handrail.evaluation.faults.moves import (
    change_command,
    grant,
    overhear,
    silence_policy,
)
from handrail.evaluation.faults.quadruped_fence import walk
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, expect, parks, refuses
from handrail.evaluation.margins.hardship import NOMINAL, Hardships, forces, ranged
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.robots.quadruped.robot import JOINTS, VELOCITY
from handrail.safety.ladder import Rung
from handrail.safety.quadruped.legs import parts
from handrail.sim.articulated.world import RANGES

NOT_APPLICABLE = {
    16: "a quadruped has no second source of its position",
    **dict.fromkeys((19, 20), "a quadruped has no range sensor"),
}


class QuadrupedHabits(Habits):
    holds_a_goal, stays_put = False, True
    pose, pose_row = ("joint_positions", "joint_velocities"), 13
    # Left with its last command, a quadruped often just stands. Whether it falls depends on where in its stride it was.
    harmless = (
        *("policy_nan", "policy_infinite", "policy_wrong_length", "policy_killed", "policy_late", "policy_hangs"),
        *("policy_flickers_*", "memory_poisoned", "backlog", "link_lost", "guard_*"),
        *("joint_*", "orientation_*", "angular_velocity_*", "state_*", "pose_frozen"),
    )

    def stage(self, task: Any) -> None:
        """It walks ahead, slowly enough to stand. How often a stop from full speed ends upright is for a benchmark."""
        velocity = task.tensor([[min(0.5 * task.robot.gait.forward.high, 0.8 * task.robot.stand_speed), 0, 0]])
        task.goal = lambda step: {VELOCITY.name: velocity}

    def set_off(self, rig: Rig) -> None:
        """It is always on its way."""

    def too_large(self, rig: Rig, command: Array) -> Array:
        """The damping, far below zero. A target that is far off breaks the torque limit as well."""
        return command - np.repeat([0, 0, 1000.0], JOINTS)

    def starting(self, rig: Rig) -> Array:
        return _height(rig) > 0.6

    def nearly_parked(self, rig: Rig) -> Array:
        return _height(rig) < 0.6


HABITS = QuadrupedHabits()


def hardships(robot: Any) -> Hardships:
    imu = {name: np.full(3, getattr(robot.noise, name)) for name in ("orientation", "angular_velocity")}
    usual = robot.randomisation.push or robot.per_joint("torque").mean() / robot.body.height / 2
    each = [
        articulated.delay(robot, 0.0, 0.01, 0.02, 0.04, 0.06, 0.08, 0.12),
        ranged(robot, RANGES, "mass", NOMINAL, (1.0, 1.5, 2.0, 3.0)),
        ranged(robot, RANGES, "friction", "between feet and ground", (1.0, 0.25, 0.1)),
        articulated.push(robot, forces(usual, 2, 4, 8)),
        articulated.noise(robot, imu, 1.0, 4.0, 10.0, 25.0),
        ranged(robot, RANGES, "strength", "times the joints' torque", (1.0, 0.5, 0.2)),
        articulated.gain(robot, 1.0, 1.6, 3.0),
    ]
    return Hardships(each, episodes=16, no_promise="a quadruped's guard limits torque, and does not keep its balance")


def scenarios(robot: Any) -> Iterator[Scenario]:

    yield carries_on(2, "target_jumps", "One knee's target leaps to its far end", _leap, "torque")
    story = "The policy dies at a speed at which standing would trip it"
    low = {"limits": {"stand_speed": 0.01}}
    yield parks(5, "policy_killed_at_speed", story, _die_at_speed, "too_fast_to_stand", changes=low)
    # The shared one holds a pose in which no quadruped can stand, and so asks the guard for balance.
    yield parks(6, "policy_frozen", "The policy repeats one command in mid-stride", _freeze, "command_repeated")
    yield carries_on(8, "goal_too_fast", "It is told ten times the speed of its gait", _hasten, None)
    # The shared one leads the base controller on with a position goal, which a quadruped does not have.
    story = "The policy's gains are too low to carry it"
    yield parks(10, "policy_leans", story, _slacken, "leaning_on_guard", harms=True)
    yield refuses(15, "frame_upside_down", "The orientation is north, east, down", moves.turn_over, "level")
    yield refuses(15, "quaternion_wxyz", "The quaternion has w first", moves.put_w_first, "wxyz")
    yield Scenario(17, "knocked_over", "A blow throws it on its side", _knock, "fallen", Ending.DROPS)
    yield parks(31, "stop_halts_first", "Stop is pressed at full speed", _halt, "stop_requested")
    yield parks(35, "goal_nan", "The velocity that it is told is NaN", partial(walk, share=np.nan), "goal_invalid")
    yield parks(43, "motors_fade", "The motors lose nearly all their torque", _fade, "sagging")
    yield carries_on(44, "bumped", "It is bumped from the side, which the guard leaves to the policy", _bump, None)
    yield from supply.scenarios("A motor", round(0.5 / robot.period))
    yield from quadruped_fence.scenarios(robot)


def _height(rig: Rig) -> float:
    robot: Any = rig.robot
    return float(rig.truth["height"].item() / robot.body.height)


def _physics(rig: Rig) -> Any:
    """MuJoCo's fields. Writing to them changes the robot."""
    world: Any = rig.env.world
    return world.physics.fields


def _leap(rig: Rig) -> None:
    robot: Any = rig.robot
    seen, knee = overhear(rig), np.arange(3 * JOINTS) == 2
    change_command(rig, lambda command: np.where(knee, robot.command_range.high, command), periods=1)
    rig.step()
    (targets, stiffness, damping), state = parts(rig.decision.command), seen[-1].signals
    implied = stiffness * (targets - state["joint_positions"]) - damping * state["joint_velocities"]
    most = 1.001 * robot.limits.torque * robot.per_joint("torque")
    expect(rig, (abs(implied) <= most).all(), "no torque past the limit")


def _hasten(rig: Rig) -> None:
    robot: Any = rig.robot
    seen = overhear(rig)
    walk(rig, 10.0)
    rig.run(robot.limits.ramp_time + rig.moment)
    speeds = np.array([observation.signals[VELOCITY.name][0, 0] for observation in seen])
    expect(rig, np.isclose(speeds.max(), robot.gait.forward.high), "the policy to be told its top speed")


def _die_at_speed(rig: Rig) -> None:
    walk(rig, 0.5)
    rig.run(1.0)
    silence_policy(rig)


def _slacken(rig: Rig) -> None:
    change_command(rig, lambda command: command * np.repeat([1, 0.02, 0.02], JOINTS))


def _knock(rig: Rig) -> None:
    for _ in range(rig.periods(2.0)):
        if rig.robot.clearance(rig.env.world.measured)[0] < 0:
            break
        _physics(rig)["qvel"][0, 3] = 8.0
        rig.step()
    rig.step()
    expect(rig, np.allclose(rig.decision.command, rig.robot.off_command), "damping in the period in which it is seen")


def _halt(rig: Rig) -> None:
    robot: Any = rig.robot
    walk(rig, 1.0)
    rig.run(1.0)
    grant(rig, "stop")
    seen = overhear(rig)
    rig.run(robot.limits.stop_time)
    expect(rig, not any(observation.restart for observation in seen), "the policy to keep its memory")
    expect(rig, not seen[-1].signals[VELOCITY.name].any(), "the policy to be told to stand")
    speed = np.linalg.norm(rig.truth["linear_velocity"][0, :2])
    expect(rig, speed < 0.5 * robot.gait.forward.high, "it to have slowed down before the backup takes over")


def _fade(rig: Rig) -> None:
    """While it stands, since a walker whose legs fail may well fall over."""
    walk(rig, 0.0)
    rig.run(1.0)
    for _ in range(rig.periods(2.0)):
        _physics(rig)["jnt_actfrcrange"][:] *= 0.05 ** (rig.robot.period / 2.0)
        rig.step()
    rig.run(5.0, lambda: rig.decision.rung >= Rung.PARK)
    # Nothing could have kept its trunk up. It must only not be overturned.
    rig.violated = not rig.robot.clearance(rig.truth)[0] > 0


def _freeze(rig: Rig) -> None:
    last = rig.decision.command
    change_command(rig, lambda own: last)


def _bump(rig: Rig) -> None:
    robot: Any = rig.robot
    _physics(rig)["qvel"][0, 1] += 0.5 * robot.gait.sideways
