import math

import numpy as np
import pytest

from handrail.safety.arm.placement import Workspace, far_from_default, obstructions

from .bench import DOUBLE, NAN, plain, rows
from .reference_arm import WALL, crane

ROBOT, HOME = crane(), [0.6, 0, 0.5]
BOX = {"x": [0.2, 0.4], "y": [-0.5, -0.3], "z": [0.1, 0.3]}
WORKSPACE = Workspace(crane(site={"keep_out": [WALL, BOX], "table": 0.05}), DOUBLE)


@pytest.mark.parametrize("name", ["goal_position", "goal_object_position", "goal_hole_position"])
@pytest.mark.parametrize(
    ("point", "acceptable"),
    [
        ([0.3, 0, 0.031], True),
        ([0.3, 0, 0.029], False),
        ([1.019, 0, 0.5], True),
        ([1.021, 0, 0.5], False),
        ([0.3, -0.4, 0.2], False),
        ([0.2, -0.3, 0.2], False),
        ([0.19, -0.4, 0.2], True),
        ([0.3, -0.4, 0.31], True),
    ],
)
def test_a_goal_must_be_in_reach_above_the_table_and_out_of_the_boxes_and_is_never_moved(name, point, acceptable):
    goal = {"goal_position": HOME, "goal_object_position": HOME, "goal_object_yaw": 9.0, name: point}
    admitted, found = WORKSPACE.admit(rows(goal))
    assert (plain(admitted), plain(found)) == (goal, acceptable)


def test_the_tools_place_does_not_stand_in_for_where_a_cube_is_put():
    assert plain(WORKSPACE.admit(rows({"goal_position": HOME}))[0]) == {"goal_position": HOME}
    admitted, acceptable = WORKSPACE.admit(rows({"goal_position": HOME, "goal_object_position": [NAN] * 3}))
    assert np.isnan(admitted["goal_position"]).all() and not acceptable


@pytest.mark.parametrize(("dip", "far"), [(0.1, False), (-0.101, True)])
def test_one_joint_is_enough_to_be_far_from_the_default_pose(dip, far):
    assert far_from_default(ROBOT, np.array([0, dip, 0])) is far


def dipped(gap):
    return np.array([0, math.asin((0.49 - gap) / 0.6), 0.1])


@pytest.mark.parametrize("pose", [[0, 0, 0], [-2.019, 0, 0], [0, 0, 0.319], dipped(-0.019), dipped(0.003)])
def test_it_may_begin_wherever_the_way_to_the_default_pose_leads_no_nearer_to_a_limit(pose):
    assert obstructions(ROBOT, np.array(pose)) == []


@pytest.mark.parametrize(
    ("pose", "problems"),
    [
        ([-2.021, 0, 0], ["swing reads -2.021, outside its range [-2.0, 2.0]; check its zero, sign and unit"]),
        ([0, 1.521, 0.4], ["dip reads 1.521", "boom reads 0.400"]),
        (dipped(-0.021), ["by the robot file, the link of boom is inside the table"]),
        ([0.8, 0, 0], ["on the straight way to the default pose, the link of boom would meet keep-out box 1"]),
    ],
)
def test_what_is_in_the_way_is_named(pose, problems):
    found = obstructions(ROBOT, np.array(pose, float))
    assert len(found) == len(problems) and all(map(str.startswith, found, problems))


def test_an_arm_that_need_not_move_needs_no_free_way():
    assert obstructions(crane(limits={"start_within": 1.0}), np.array([0.8, 0, 0])) == []


@pytest.mark.parametrize(("gap", "free"), [(0.0051, True), (0.0045, False)])
def test_the_way_must_keep_the_allowance_from_the_smallest_box(gap, free):
    x, y = (0.61 + gap) * math.cos(0.37), -(0.61 + gap) * math.sin(0.37)
    speck = {"x": [x, x + 1e-4], "y": [y - 1e-4, y], "z": [0.5, 0.5001]}
    assert (obstructions(crane(site={"keep_out": [speck]}), np.array([-1.0, 0, 0])) == []) is free


@pytest.mark.parametrize(("dip", "free"), [(0.0012, True), (0.0013, False)])
def test_a_way_that_begins_too_near_may_dip_by_a_quarter_of_the_allowance(dip, free):
    """The tip passes a wall, and is nearest where the swing is -pi/2."""
    wall = {"x": [-1, 1], "y": [-1, -0.612], "z": [0, 1]}
    start = np.array([-math.pi / 2 - math.acos(1 - dip / 0.6), 0, 0])
    assert (obstructions(crane(site={"keep_out": [wall]}), start) == []) is free
