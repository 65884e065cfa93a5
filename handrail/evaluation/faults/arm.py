"""The arm's own rows of the fault matrix, its habits, and the hardships that `stress` sweeps."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import articulated, moves, supply
from handrail.evaluation.faults.habits import Habits
from handrail.evaluation.faults.moves import change_command, change_signals, go_to, grant, reach, read, refuse
from handrail.evaluation.faults.scenario import FAULT_TIME, Ending, Scenario, carries_on, expect, parks, refuses, stands
from handrail.evaluation.margins.hardship import NOMINAL, Hardships, forces, ranged
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import NUMPY, Array
from handrail.real.events import Observation
from handrail.robots.arm.goals import TARGET
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase
from handrail.sim.articulated.world import RANGES

NOT_APPLICABLE = {
    11: "an arm's pose comes from its encoders, which are row 13",
    12: "an arm has no IMU",
    17: "an arm's base is fixed",
    18: "an arm measures no quaternion",
    19: "an arm has no range sensor",
    20: "an arm knows only the obstacles in its robot file",
}
SWING, SWING_TIME = 0.6, 8.0
"""rad by which the first joint turns either way to keep the arm in motion, and the s for there and back."""
NEEDING_A_GOAL = (
    *("goal_nan", "goal_outside", "goal_in_a_box", "policy_leans", "manual_reckless", "disarm_in_motion", "contact"),
    *("state_lost", "joint_velocities_frozen", "one_encoder_frozen", "guard_keeps_raising", "drive_fades"),
)


class ArmHabits(Habits):
    pose, pose_row, inertial = ("joint_positions", "joint_velocities"), 13, ()
    broken_start = Ending.STANDS
    # The base controller reads neither signal. Late, or sent too far, it only sways or stretches.
    harmless = ("joint_velocities_nan", "gripper_opening_*", "policy_late", "goal_outside", "guard_suspended")

    def unsuited(self, task: Any) -> dict[str, str]:
        why = "it needs a goal_position, or an arm in motion. `handrail stress base --task arm-reach` runs it"
        return {} if TARGET in task.goals else dict.fromkeys(NEEDING_A_GOAL, why)

    def stage(self, task: Any) -> None:
        """A goal for the tool swings to and fro, fastest when the fault strikes. Little can harm an arm at rest."""
        if task.goals == (TARGET,):
            times = np.arange(0, SWING_TIME, task.robot.period) - FAULT_TIME
            ends = (_default_turned(task.robot, angle) for angle in (-SWING, SWING))
            poses = (
                np.array([1 - (sine := np.sin(2 * np.pi * times / SWING_TIME)), 1 + sine]).T @ np.vstack([*ends]) / 2
            )
            path = task.tensor(_tool_at(task.robot, poses))
            task.goal = lambda step: {TARGET.name: path[step % len(path)]}

    def set_off(self, rig: Rig) -> None:
        """It is on its way already."""

    def pressing_on(self, rig: Rig, observation: Observation) -> Observation:
        robot: Any = rig.robot
        under = np.where([False, False, True], robot.site.table - 0.1, _tool_at(robot, _default_turned(robot, 0.0)))
        return observation._replace(signals=observation.signals | {"goal_position": under.astype(np.float32)})

    def starting(self, rig: Rig) -> Array:
        return not rig.standing

    def nearly_parked(self, rig: Rig) -> Array:
        return rig.standing


HABITS = ArmHabits()


def hardships(robot: Any) -> Hardships:
    gripper = {"gripper_opening": np.full(1, robot.noise.joint_positions)} if robot.gripper.joint else {}
    each = [
        articulated.delay(robot, 0.0, 0.01, 0.02, 0.04, 0.06, 0.12, 0.24),
        ranged(robot, RANGES, "mass", NOMINAL, (1.0, 1.6, 2.2, 4.0)),
        ranged(robot, RANGES, "strength", "times the joints' torque", (1.0, 0.6, 0.3, 0.15)),
        articulated.noise(robot, gripper, 1.0, 4.0, 16.0, 64.0),
        ranged(robot, RANGES, "friction", "of every contact", (1.0, 0.2, 0.05)),
        articulated.gain(robot, 1.0, 2.0, 4.0, 10.0),
        articulated.push(robot, forces(robot.per_joint("torque").max() / robot.reach, 0.1, 0.4, 1.6)),
    ]
    return Hardships(each, episodes=20)


def scenarios(robot: Any) -> Iterator[Scenario]:
    # The shared far goal lies towards a corner of the table, which is out of an arm's reach and so is refused.
    yield carries_on(8, "goal_far_away", "The goal is further than any in training", _far_goal, None)
    yield parks(13, "joint_missing", "One joint is missing from the state", _drop_a_joint, "joint_positions_lost")
    yield parks(14, "one_encoder_frozen", "One joint's reading freezes", _freeze_one, "not_following", harms=True)
    yield carries_on(14, "coarse_encoders", "The encoders have 4,096 steps a turn, and no noise", _coarsen, None)
    jump = partial(_offset, by=-np.pi)
    yield parks(15, "encoder_jumps", "One joint's reading jumps by half a turn", jump, "encoder_jumped", harms=True)
    story = "One reading is half a turn off"
    yield carries_on(15, "encoder_outlier", story, partial(jump, periods=1), "encoder_jumped")
    story = "The state drops out, and comes back displaced"
    yield parks(15, "encoder_jumps_after_a_gap", story, _jump_after_a_gap, "encoder_jumped", harms=True)
    yield refuses(15, "joints_in_degrees", "The joints are given in degrees", _in_degrees, "outside its range")
    yield parks(16, "encoder_drifts", "One joint's reading drifts", _drift, "not_following", harms=True)
    # The shared scenario ends as soon as the robot stands, and an arm does so before its watchdog has told the guard.
    story = "Commands no longer reach the robot"
    yield stands(26, "link_lost", story, _cut_link, "control_lost", harms=True)
    if robot.site.keep_out:
        yield parks(
            35, "goal_in_a_box", "The goal is inside a keep-out box", _goal_in_a_box, "goal_invalid", harms=True
        )
    yield parks(43, "drive_fades", "The first joint's drive loses its torque", _weaken, "not_following")
    yield parks(44, "contact", "The arm runs into something", _obstruct, "not_following")
    yield parks(45, "overheating", "A drive overheats", _overheat, "overheated", **supply.HEAT)
    story = "The arm is armed at the very end of a joint's range"
    yield carries_on(46, "starts_at_a_limit", story, _start_at_a_limit, "starting", parked=True)
    yield carries_on(
        46, "begins_outside", "A joint is past its allowance", _inward_only, "joint_range", prepare=_at_end
    )
    story = "The arm stands inside the robot file's table"
    yield Scenario(46, "starts_outside", story, _start_in_the_table, None, Ending.ANY, parked=True)
    if robot.gripper.joint:
        yield parks(0, "grip_kept", "The policy dies while the gripper closes", _keep_the_grip, "command_stale")


def _default_turned(robot: Any, angle: float) -> Array:
    """(1, joints) the default pose, with the first joint turned as far towards `angle` as leaves the arm clear."""
    poses = robot.per_joint("default") + np.outer(np.linspace(0, angle, 50), np.eye(len(robot.joints))[0])
    clear = robot.clearance({"joint_positions": poses}) > 0.8 * min(0.05 * robot.reach, _room_at_default(robot))
    return poses[None, max(0, np.logical_and.accumulate(clear).sum() - 1)].astype(np.float32)


def _room_at_default(robot: Any) -> float:
    return float(robot.clearance({"joint_positions": robot.per_joint("default")[None]})[0])


def _tool_at(robot: Any, positions: Array) -> Array:
    return robot.kinematics(NUMPY).pose(positions.astype(np.float32)).position


def _first(values: Array) -> Array:
    """Picks out the first joint."""
    return np.eye(values.shape[1], dtype=np.float32)[0]


def _far_goal(rig: Rig) -> None:
    go_to(rig, _tool_at(rig.robot, _default_turned(rig.robot, -2.0)))
    rig.run(5.0)


def _drop_a_joint(rig: Rig) -> None:
    change_signals(rig, ["joint_positions"], lambda _, value: value[:, 1:])


def _freeze_one(rig: Rig) -> None:
    kept = rig.truth["joint_positions"].copy()
    change_signals(rig, ["joint_positions"], lambda _, value: np.where(_first(value), kept, value))


def _coarsen(rig: Rig) -> None:
    """As a Feetech STS3215 has it, whose speed comes in 50 steps a second."""
    step = 2 * np.pi / 4096
    steps = {"joint_positions": step, "joint_velocities": 50 * step}
    change_signals(rig, steps, lambda name, _: steps[name] * np.round(rig.truth[name] / steps[name]))
    rig.run(SWING_TIME)
    go_to(rig, rig.truth["position"])
    rig.run(4.0)


def _offset(rig: Rig, by: float, periods: float = moves.FOREVER) -> None:
    change_signals(rig, ["joint_positions"], lambda _, value: value + by * _first(value), periods)


def _jump_after_a_gap(rig: Rig) -> None:
    moves.silence(rig, ["joint_positions"], rig.robot.timeouts.state_periods + 2)
    _offset(rig, -np.pi)


def _in_degrees(rig: Rig) -> None:
    change_signals(rig, ["joint_positions"], lambda _, value: np.degrees(value))


def _drift(rig: Rig) -> None:
    began, step = rig.steps, 0.25 * rig.robot.period
    change_signals(rig, ["joint_positions"], lambda _, value: value - step * (rig.steps - began) * _first(value))


def _cut_link(rig: Rig) -> None:
    rig.link_up = False
    rig.run(rig.robot.timeouts.latch + 2 * rig.moment)


def _goal_in_a_box(rig: Rig) -> None:
    robot: Any = rig.robot
    box = robot.site.keep_out[0]
    go_to(rig, np.mean([box.x, box.y, box.z], 1))


def _weaken(rig: Rig) -> None:
    world: Any = rig.env.world
    world.physics.fields["jnt_actfrcrange"][:, world.model.joint(world.motors[0].joint).id] *= 0.002


def _obstruct(rig: Rig) -> None:
    """The first joint is put back where it was, after every period, until the arm has been held for a second."""
    world: Any = rig.env.world
    joint, fields, where = world.model.joint(world.motors[0].joint), world.physics.fields, rig.truth["joint_positions"]
    held_at, advance = float(where[0, 0]), world.physics.advance

    def against_it(targets: Array) -> None:
        advance(targets)
        fields["qpos"][:, joint.qposadr[0]], fields["qvel"][:, joint.dofadr[0]] = held_at, 0.0

    world.physics.advance = against_it
    expect(rig, rig.run(1.0, lambda: rig.decision.rung >= Rung.HOLD), "a stop within a second")
    rig.run(1.0)
    world.physics.advance = advance


def _overheat(rig: Rig) -> None:
    robot: Any = rig.robot
    read(rig, "temperature", sum(robot.limits.temperature) / 2)
    rig.run(2.0)
    expect(rig, "running_hot" in rig.loop.warnings and rig.decision.rung < Rung.HOLD, "a warning first")
    read(rig, "temperature", robot.limits.temperature.high + 1)


def _at_end(rig: Rig) -> None:
    """The last joint begins half its allowance from the upper end of its range."""
    task: Any = rig.env.task
    inside, robot = task.reset, task.robot

    def reset(mask: Array, difficulty: Array) -> Any:
        start = inside(mask, difficulty)
        start["joint_positions"][:, -1] = robot.joints[-1].range.high - robot.limits.joint_allowance / 2
        return start

    task.reset = reset
    rig.env.reset()
    if not rig.setup.self_arming:
        return
    _, rest, high = np.array(robot.command_range, np.float32)
    outwards = np.where(np.arange(len(rest)) == len(robot.joints) - 1, 0.1 * high, rest)
    change_command(rig, lambda _: outwards[None])


def _inward_only(rig: Rig) -> None:
    expect(rig, not any(decision.command.any() for _, decision in rig.decisions), "no move outwards")
    rig.step()
    rig.heal()
    before = rig.robot.clearance(rig.truth)[0]
    rig.run(1.0)
    expect(rig, rig.robot.clearance(rig.truth)[0] > 2 * before, "a move inwards to be let through")


def _start_at_a_limit(rig: Rig) -> None:
    _at_end(rig)
    rig.run(1.0)
    grant(rig, "arm")
    reach(rig, Phase.ACTIVE, seconds=40.0)
    missed = abs(rig.truth["joint_positions"] - _default_turned(rig.robot, 0.0)).max()
    expect(rig, missed < 0.05, f"the default pose, which it missed by {missed:.2f} rad")


def _start_in_the_table(rig: Rig) -> None:
    robot: Any = rig.robot
    kinematics, (low, high) = robot.kinematics(NUMPY), robot.per_joint("range").T
    poses = np.random.default_rng(0).uniform(low, high, (1000, len(low))).astype(np.float32)
    lowest = poses[kinematics.gaps(kinematics.pose(poses))[:, 0].min(1).argmin()]
    change_signals(rig, ["joint_positions"], lambda *_: lowest)
    rig.run(1.0)
    refuse(rig, "arm", "the table")


def _keep_the_grip(rig: Rig) -> None:
    closing = np.eye(len(rig.robot.command_range.low))[-1] * rig.robot.command_range.low
    change_command(rig, lambda _: closing[None] / 2)
    rig.run(5.0, lambda: rig.truth["gripper_opening"] < 0.6)
    moves.silence_policy(rig)
    rig.run(1.0)
    opening, where = rig.truth["gripper_opening"].copy(), rig.truth["joint_positions"].copy()
    reach(rig, Phase.DISARMED)
    rig.run(2.0)
    expect(rig, 0.1 < opening < 0.6 and abs(rig.truth["gripper_opening"] - opening) < 0.01, "the grip to be kept")
    expect(rig, abs(rig.truth["joint_positions"] - where).max() < 0.02, "the arm to be held against gravity")
