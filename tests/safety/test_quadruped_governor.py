import math

import numpy as np
import pytest
from pytest import approx

from handrail.safety.quadruped.governor import Governor

from .bench import DOUBLE, plain, row
from .kennel import legs, memory, robot, turned

FENCED = {"sensors": ["position"], "fence": {"x": [-2, 3], "y": [-4, 5], "allowance": 0.5, "lookahead": 0.8}}


def governor(**changes):
    return Governor(robot(**changes), DOUBLE)


def govern(which, wanted, told=None, halting=0, **signals):
    """What was asked, what the policy is told, and the margin. By default it has been told the same before."""
    state, ages, _, _ = legs(**signals)
    changes = which.govern(memory(told=wanted if told is None else told, halting=halting), state, ages, row(wanted))
    return plain(changes["asked"]), plain(changes["telling"]), plain(which.margin(changes, state, ages))


def test_the_velocity_is_clipped_to_the_gait():
    assert governor().clip(np.array([[9.0] * 3, [-9.0] * 3])).tolist() == [[1, 0.4, 1], [-0.6, -0.4, -1]]


@pytest.mark.parametrize("forward", [[0.5, 1], [-1, -0.5]])
def test_it_can_be_told_to_stand_whatever_its_gait(forward):
    assert plain(governor(gait={"forward": forward}).clip(row([0, 0, 0]))) == [0, 0, 0]


@pytest.mark.parametrize(
    ("gait", "top"), [({"forward": [-1, 2]}, 2), ({"forward": [-3, 2]}, 3), ({"forward": [-1, 2], "sideways": 4}, 4)]
)
def test_the_ramp_suits_the_gait(gait, top):
    which = governor(gait=gait | {"turning": 1.5}, limits={"ramp_time": 0.5})
    asked, telling, margin = govern(which, [1, -1, 1], told=[0.1, 0.2, 0.3])
    assert asked == telling == approx([0.1 + 0.04 * top, 0.2 - 0.04 * top, 0.36])
    assert margin == 1000


def test_a_halt_ramps_down_to_exactly_zero():
    assert govern(governor(), [0.5, -0.05, 0.08], halting=1)[1] == [approx(0.42), 0, 0]


def test_the_room_to_each_side():
    assert plain(governor(**FENCED).inside(row([1, 2, 9]))) == [2, 3, 3, 6]


@pytest.mark.parametrize(("quarters", "place"), [(0, [2.1, 0]), (1, [0, 4.1]), (2, [-1.1, 0]), (3, [0, -3.1])])
def test_each_side_cuts_the_speed_towards_it_and_no_other(quarters, place):
    which, pose = governor(**FENCED), {"position": [*place, 0], "orientation": turned("z", quarters * math.pi / 2)}
    assert govern(which, [1, 0, 0.3], **pose) == ([1, 0, 0.3], approx([0.5, 0, 0.3]), approx(-0.4))
    assert govern(which, [0.25, 0, 0], **pose)[1:] == ([0.25, 0, 0], approx(0.2))
    assert govern(which, [-0.6, 0, 0], **pose)[1] == [-0.6, 0, 0]


def test_the_cut_keeps_the_direction_and_allows_for_the_age_of_the_position():
    rng, which = np.random.default_rng(0), governor(**FENCED)
    for heading, forward, left, x, y in rng.uniform([-3, -0.6, -0.4, -1.5, 4], [3, 1, 0.4, -1, 4.5], (50, 5)):
        pose = {"position": [x, y, 0], "orientation": turned("z", heading)}
        telling = complex(*govern(which, [forward, left, 0], age=0.2, **pose)[1][:2])
        asked_w = complex(forward, left) * np.exp(1j * heading)
        shares = [room / speed for room, speed in ((x + 1.5, -asked_w.real), (4.5 - y, asked_w.imag)) if speed > 0]
        assert telling == approx(min([1, *shares]) * complex(forward, left))


def test_a_nose_down_robot_covers_less_ground():
    pose = {"position": [2.3, 0, 0], "orientation": turned("y", math.pi / 3)}
    assert govern(governor(**FENCED), [1, 0, 0], **pose)[1] == approx([0.5, 0, 0])


def test_within_the_allowance_it_may_only_stand_turn_or_go_inward():
    which, pose = governor(**FENCED), {"position": [2.9, 0, 0]}
    assert govern(which, [0.01, 0.4, 1], **pose)[1] == [0, 0, 1]
    assert govern(which, [0, 0, 1], **pose)[1:] == ([0, 0, 1], 1000)
    assert govern(which, [-0.5, 0.2, 0], **pose)[1] == [-0.5, 0.2, 0]
