import itertools
import math

import numpy as np
import pytest

from handrail.robots.arm.builtin import PANDA
from handrail.safety.arm.sweep import Sweep, curvatures, levers

from .bench import DOUBLE, row
from .reference_arm import WALL, centres, crane, true_gaps

ZERO, LEAVING = [0.0, 0.0, 0.0], 1e-6
ROBOT = crane()


def margins(start, travel=ZERO, blur=ZERO, stray=ZERO, robot=ROBOT):
    found = Sweep(robot, DOUBLE).margins(
        row(start), np.array([[ZERO, blur, np.divide(blur, -2)]]), row(stray)[:, None], row(travel)[:, None]
    )
    return dict(zip(("ends", "table", "boxes"), found[0, 0].tolist(), strict=False))


def dip_for(gap):
    """At which the tip's sphere is so many m above the table, with the boom out by 0.1 m."""
    return math.asin((0.49 - gap) / 0.6)


def test_levers_and_curvatures_by_hand():
    assert levers(ROBOT) == pytest.approx(np.array([[0.9, 0.25], [0.8, 0.15], [1, 0]]))
    assert curvatures(ROBOT)[:, :, 0] == pytest.approx(np.array([[0.9, 0.8, 1], [0.8, 0.8, 1], [1, 1, 0]]))


def test_the_pandas_levers_and_curvatures_bound_the_true_derivatives():
    poses, step = np.random.default_rng(0).uniform(*PANDA.per_joint("range").T, (50, 7)), 1e-4 * np.eye(7)
    kinematics, first, second = PANDA.kinematics(poses), levers(PANDA), curvatures(PANDA)

    def change(at, by):
        return (kinematics.centres(kinematics.pose(at + by)) - kinematics.centres(kinematics.pose(at))) / 1e-4

    for one, other in itertools.combinations_with_replacement(range(7), 2):
        moved = change(poses, step[one])
        assert (np.linalg.norm(moved, axis=1) <= first[one] + 1e-6).all()
        bent = (change(poses + step[other], step[one]) - moved) / 1e-4
        assert (np.linalg.norm(bent, axis=1) <= second[one, other] + 1e-4).all()


def test_at_rest_the_margins_are_the_gaps_less_the_allowances():
    assert margins(ZERO) == pytest.approx({"ends": 0.08, "table": 0.445, "boxes": 0.245})
    assert margins([0, 0, 0.25], robot=crane(site={"keep_out": [], "table": 0.1})) == pytest.approx(
        {"ends": 0.03, "table": 0.345}
    )


def test_the_nearest_of_several_boxes_counts_also_by_its_corner():
    corner = {"x": [0.63, 1.0], "y": [-1.0, -0.04], "z": [0.62, 1.0]}
    for boxes in ([corner, WALL], [WALL, corner]):
        assert margins(ZERO, robot=crane(site={"keep_out": boxes}))["boxes"] == pytest.approx(0.13 - 0.015)


def test_a_move_counts_its_end_its_bow_its_blur_and_its_stray():
    start, travel, blur, stray = np.array([-1, 0.6, 0.1]), np.array([-0.1, 0.2, 0]), [0, -0.01, 0], [0.001, 0.002, 0]
    smear = abs(centres(*start + blur)[0] - centres(*start)[0])[2]
    bow = (0.9 * 0.05**2 + 2 * 0.8 * 0.05 * 0.1 + 0.8 * 0.1**2) / 8
    expected = centres(*start + travel)[0][2] - 0.015 - smear - bow - (0.9 * 0.001 + 0.8 * 0.002)
    assert margins(start, travel, blur, stray)["table"] == pytest.approx(expected)


def test_blur_counts_towards_a_box_on_either_side():
    for sign in (1, -1):
        robot = crane(site={"keep_out": [WALL | {"x": [0.5, 2], "y": sorted([0.3 * sign, 0.4 * sign])}]})
        assert margins(ZERO, blur=[0.1, 0, 0], robot=robot)["boxes"] == pytest.approx(0.285 - 0.6 * math.sin(0.1))


def test_a_thin_wall_between_two_poses_is_seen():
    start, travel = np.array([0.4, 0, 0]), np.array([0.5, 0, 0])
    assert min(margins(start + share * travel)["boxes"] for share in (0, 0.5, 1)) > 0.01
    assert margins(start, travel)["boxes"] < -0.015


def test_depth_inside_a_box_counts():
    robot = crane(site={"keep_out": [{"x": [0.7, 2], "y": [-1, 1], "z": [0, 1]}]})
    assert margins([0, 0, 0.15], [0, 0, 0.05], robot=robot)["boxes"] == pytest.approx(-0.115)


@pytest.mark.parametrize("robot", [ROBOT, PANDA], ids=["crane", "panda"])
def test_no_margin_is_larger_than_the_truth_and_short_moves_lose_little(robot):
    rng, joints = np.random.default_rng(1), len(robot.joints)
    starts = rng.uniform(*robot.per_joint("range").T / 1.5, (40, joints))
    starts = starts[robot.clearance({"joint_positions": starts}) > 0.01]
    travels = (
        rng.uniform(-1, 1, (len(starts), 2, joints)) * np.array([[0.005], [0.6]]) / (1 + 5 * robot.per_joint("slides"))
    )
    found = Sweep(robot, DOUBLE).margins(starts, 0 * starts[:, None], 0 * travels, travels)[:, :, 1:] + 0.005
    truth = np.array(
        [[true_gaps(robot, start, move) for move in moves] for start, moves in zip(starts, travels, strict=True)]
    )
    assert len(starts) > 15 and (found <= truth + 1e-12).all() and (found > truth - 0.002)[:, 0].all()


@pytest.mark.parametrize(
    ("start", "travel", "expected"),
    [
        (1.9, 0.05, 0.03 - 0.003),
        (-1.9, -0.05, 0.03 - 0.003),
        (1.99, 0.001, -0.014),
        (-1.99, -0.001, -0.014),
        *((side * 1.99, -side * inwards, LEAVING) for side in (1, -1) for inwards in (0, 0.001)),
    ],
)
def test_a_joint_stays_off_its_ends_and_may_always_leave_them(start, travel, expected):
    found = margins([start, 0, 0.1], [travel, 0, 0], blur=[-0.002, 0, 0], stray=[0.001, 0, 0])
    assert found["ends"] == pytest.approx(expected)


def test_a_sphere_that_is_too_near_may_stay_or_leave_and_no_more():
    near = [-1, dip_for(0.002), 0.1]
    assert margins(near)["table"] == margins(near, [0, -0.01, 0])["table"] == LEAVING
    assert margins(near, [0, 0.0001, 0])["table"] < -0.003


@pytest.mark.parametrize(("stray", "allowed"), [(0.0012, True), (0.0013, False)])
def test_it_may_seem_to_dip_by_a_quarter_of_the_allowance_on_its_way_out(stray, allowed):
    assert (margins([-1, dip_for(0.002), 0.1], [0, -0.001, 0], stray=[0, 0, stray])["table"] > 0) == allowed


def test_it_may_not_leave_through_the_wall():
    near = math.asin((0.3 - 0.012) / 0.6)
    assert margins([near, 0, 0], [-0.01, 0, 0])["boxes"] > 0 > margins([near, 0, 0], [0.2, 0, 0])["boxes"]
