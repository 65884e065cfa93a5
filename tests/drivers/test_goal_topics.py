"""Goals in stock messages, and the figures of a simulated walk."""

import math

import numpy as np
import pytest

from handrail.real.drivers.geometry import from_angles, product
from handrail.ros_nodes.walk import Walk


def topics(*goals):
    from handrail.ros_nodes.goal_topics import goal_topics

    return {topic.name: topic for topic in goal_topics(goals)}


@pytest.mark.ros
def test_only_a_policy_that_is_told_a_bodys_velocity_hears_cmd_vel():
    assert topics("goal_position", "goal_velocity", "goal_acceleration").keys() == {"goal_pose"}
    assert topics("goal_hole_position").keys() == {"hole_pose"}
    stamped = topics("goal_velocity")["cmd_vel_stamped"]
    message = stamped.kind()
    message.twist.linear.x, message.twist.linear.y, message.twist.linear.z, message.twist.angular.z = 1.0, 2.0, 3.0, 4.0
    assert stamped.signals(message)["goal_velocity"].tolist() == [[1, 2, 4]]


@pytest.mark.ros
@pytest.mark.parametrize("quarters", [(0, 0), (1, 0), (2, 0), (0, 1), (0, -1), (1, 1)])
def test_a_cube_has_its_yaw_whichever_face_is_up(quarters):
    topic = topics("goal_position", "goal_object_position", "goal_object_yaw")["object_pose"]
    message = topic.kind()
    turn = product(from_angles(0, 0, 0.4), from_angles(*(math.pi / 2 * np.array(quarters)), 0)).tolist()
    message.pose.position.y, message.pose.orientation = (
        0.2,
        type(message.pose.orientation)(**dict(zip("xyzw", turn, strict=True))),
    )
    signals = topic.signals(message)
    assert signals["goal_object_position"].tolist() == [[0, 0.2, 0]]
    assert math.remainder(signals["goal_object_yaw"].item(), math.pi / 2) == pytest.approx(0.4)


def test_a_walk_round_a_circle_has_its_speed_its_turn_and_its_chord():
    walk = Walk()
    for time in np.arange(0, 6.001, 0.02):
        angle = 0.8 * min(time, 5)  # At 0.4 m/s on a radius of 0.5 m, and then it is parked.
        truth = {"time": [time], "position": [math.sin(angle) / 2, -math.cos(angle) / 2, 0.3], "foot_heights": [0] * 4}
        truth |= {"orientation": from_angles(0, 0.1, angle)}
        walk.add({name: np.array([values]) for name, values in truth.items()}, counts=time < 5.001)
    found = walk.as_data()
    assert [found["seconds"], found["distance"], *found["velocity"]] == pytest.approx(
        [5, math.sin(2), 0.4, 0, 0.8], abs=1e-3
    )
    assert not walk.velocity.any()


@pytest.mark.parametrize(
    ("policy", "forward", "words"), [("drone-track", 1, "that walks"), ("drone-track", "nan", "±10")]
)
def test_a_velocity_that_cannot_be_followed_is_refused(policy, forward, words, handrail):
    assert words in handrail.refusal("launch", f"zoo:{policy}", "--driver", "sim", "--velocity", forward, 0, 0)
