import numpy as np
import pytest
from pytest import approx

from handrail.safety.quadruped.legs import Joints

from .bench import DOUBLE, plain, row
from .kennel import DEFAULT, REST, command, folded, legs, robot

JOINTS, TORQUES = Joints(robot(), DOUBLE), np.array([23.7, 23.7, 35.55] * 4)


@pytest.mark.parametrize("share", [-0.5, 0, 0.3, 1])
def test_folding_runs_from_the_default_pose_to_the_crouch_and_ignores_the_hips(share):
    assert plain(JOINTS.folded(row(folded(share) + [0.4, 0, 0] * 4))) == approx(share)


def test_the_load_is_what_the_position_loop_would_give():
    state = legs(joint_positions=DEFAULT - 0.1, joint_velocities=[4] * 6 + [-4] * 6)
    loads = JOINTS.loads(state, row(command(DEFAULT + 0.1, 30, 2)))
    assert plain(loads) == approx(np.repeat([2, 14], 6) / TORQUES)


@pytest.mark.parametrize("share", [0.5, 1, 2])
def test_softening_meets_the_limit_keeps_the_targets_and_spares_the_other_joints(share):
    rng, joints = np.random.default_rng(0), Joints(robot(limits={"torque": share}), DOUBLE)
    for _ in range(30):
        positions, velocities, (targets, stiffness, damping) = *rng.normal(0, [[1], [9]], (2, 12)), rng.random((3, 12))
        asked = np.array([targets, 100 * stiffness, 6 * damping])
        state = legs(joint_positions=positions, joint_velocities=velocities)
        sent = joints.soften(state, asked.reshape(1, 36)).reshape(3, 12)
        before, after = (kp * (aim - positions) - kd * velocities for aim, kp, kd in (asked, sent))
        assert after == approx(before.clip(-share * TORQUES, share * TORQUES))
        assert sent[0].tolist() == targets.tolist()
        assert sent[1] / sent[2] == approx(asked[1] / asked[2])


def test_the_margins_of_a_robot_at_rest():
    expected = {"torque": 1, "height": 0.6, "support": 0.75, "effort": 1.5}
    assert plain(JOINTS.margins(legs(), row(REST))) == approx(expected)


def test_torque_is_about_the_worst_joint_and_effort_about_all():
    joints = Joints(robot(limits={"torque": 0.8, "effort": 2}), DOUBLE)
    found = plain(joints.margins(legs(), row(command(DEFAULT + np.array([0.237, 0, 0, -0.474, *[0] * 8]), 100))))
    assert (found["torque"], found["effort"], found["support"]) == approx((-1.2, 1.75, 3.75))


@pytest.mark.parametrize(
    ("fold", "aim", "margin"), [(0.5, 1, 0.1), (0.7, 1, -0.1), (0.7, 0.75, -0.05), (0.7, 0.2, 0.5)]
)
def test_a_low_robot_is_left_to_a_policy_that_pushes_it_back_up(fold, aim, margin):
    assert plain(JOINTS.margins(legs(fold=fold), row(command(folded(aim))))["height"]) == approx(margin)
