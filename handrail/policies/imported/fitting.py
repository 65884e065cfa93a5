"""Whether a recipe suits a robot, and the robot as the network knew it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from handrail.formats.errors import UserError
from handrail.policies.imported.recipe import Recipe
from handrail.robots.quadruped.robot import Quadruped


def misfits(recipe: Recipe, robot: Quadruped) -> list[str]:
    """Every reason why the two do not go together, or why the recipe makes no sense."""
    problems, own = [], {joint.name: joint for joint in robot.joints}
    if foreign := [name[:80] for name in recipe.joints if name not in own]:
        problems.append(f"the robot {robot.name!r} has no joint {', '.join(foreign)}")
    if twice := [name[:80] for name, count in Counter(recipe.joints).items() if count > 1]:
        problems.append(f"{', '.join(twice)} would be driven twice")
    if recipe.joints and (undriven := [name for name in own if name not in recipe.joints]):
        problems.append(f"the policy does not drive the robot's {', '.join(undriven)}")
    if recipe.joints:
        try:
            replace(robot, period=recipe.period)
        except UserError as error:
            problems.append(f"the policy's {error}")

    for name, default in zip(recipe.joints, recipe.default_pose, strict=True):
        if name in own and not own[name].range.low < default < own[name].range.high:
            problems.append(f"the default pose puts {name} at {default:g}, outside its range {list(own[name].range)}")
    for key, gains, least in (("stiffness", recipe.stiffness, 1e-9), ("damping", recipe.damping, 0.0)):
        if gains and min(gains) < least:
            problems.append(f"{recipe.joints[np.argmin(gains)]} cannot have a {key} of {min(gains):g}")
        if gains and max(gains) > (limit := getattr(robot.limits, key)):
            problems.append(
                f"the {key} of {recipe.joints[np.argmax(gains)]}, {max(gains):g}, is past the robot's limits.{key} of "
                f"{limit:g}. Raise that in a robot file, if the motors allow it"
            )

    for term in recipe.observations:
        if term.cycles and min(term.cycles) < 2 * recipe.period:
            problems.append(f"a cycle of {term.term} must last two periods or more, not {min(term.cycles):g} s")
    if recipe.history.layout == "by_time" and len({len(term.ages) for term in recipe.observations} - {0}) > 1:
        problems.append(f"a history that is laid out by time needs as many steps of every term: {recipe.breakdown()}")
    return problems


def as_trained(recipe: Recipe, robot: Quadruped) -> Quadruped:
    """`robot` with the policy's period, default pose and gains."""
    places = [recipe.joints.index(name) for name in robot.joint_names]
    joints = tuple(
        replace(joint, default=recipe.default_pose[at], stiffness=recipe.stiffness[at], damping=recipe.damping[at])
        for joint, at in zip(robot.joints, places, strict=True)
    )
    # Simulations start it at its height, which goes with the pose.
    poses = np.array([[joint.default for joint in each] for each in (robot.joints, joints)])
    level = {"joint_positions": poses, "orientation": np.tile([0.0, 0, 0, 1], (2, 1)), "position": np.zeros((2, 3))}
    before, after = robot.figure(level)[..., 2].min((1, 2))
    body = replace(robot.body, height=round(robot.body.height + float(before - after), 4))
    return replace(robot, period=recipe.period, joints=joints, body=body)
