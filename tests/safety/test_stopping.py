import math
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from handrail.safety.quadrotor.estimator import Estimator
from handrail.safety.quadrotor.stopping import HAND_BACK, StoppingModel

from . import reference
from .bench import DOUBLE, HOVER, G, craft, pitched, plain, robot, row


def model(body):
    return StoppingModel(body, DOUBLE, Estimator(body, DOUBLE))


MODEL = model(robot())


def margins(command=HOVER, stopping=MODEL, **changes):
    return dict(zip(HAND_BACK, plain(stopping.margins(craft(**changes), row(command))), strict=True))


@pytest.mark.parametrize("changes", [{}, {"limits": {"tilt": 1.0}, "fence": {"x": [-1, 5], "z": [0.5, 6]}}])
def test_it_equals_the_scalar_reference(changes):
    body, rng = robot(**changes), np.random.default_rng(0)
    stopping = model(body)
    for _ in range(100):
        turn, ringing, command = rng.normal([0, 0, 0, 1], [0.7, 0.7, 1, 0]), rng.uniform(0, 3), rng.normal(HOVER, 2)
        state = {
            **{
                name: rng.normal(0, 1.5, 3).tolist()
                for name in ("position", "velocity", "rates_b", "sent_rates", "drag")
            },
            **{"rotation": reference.matrix(*turn / np.linalg.norm(turn)), "push": rng.normal(size=2).tolist()},
            **{"age": rng.uniform(0, 0.04), "lift": rng.uniform(0.8, 1.3), "thrust": rng.uniform(5, 16)},
        }
        expected = reference.margins(body, SimpleNamespace(**state), ringing, command.tolist())
        assert margins(command, stopping, remembered={"ringing": ringing}, **state) == approx(expected)


def test_a_craft_at_rest_has_the_whole_of_each_limit_less_the_allowance():
    # In the 0.154 s before the thrust answers, 2.5 m/s² of doubt make 0.385 m/s and 0.030 m. Easing off adds 0.019 m.
    expected = {"spin": 1, "speed": 3, "tilt": 0.873, "ceiling": 0.801, "floor": 2.801, "fence": 0.85}
    assert margins(position=[1, -2, 3]) == approx(expected, abs=1e-3)


def test_the_stop_from_two_metres_a_second():
    # 0.239 s to react, then 5.72 - 0.86 m/s² of braking, then 0.078 m for each m/s to ease off.
    stop = 2 * 0.2386 + 2**2 / (2 * 4.858) + 2 * 0.0778
    assert margins(velocity=[2, 0, 0])["fence"] == approx(3 - 0.15 - stop, abs=1e-3)


def test_the_four_walls_are_alike():
    ways = [(1, 0), (-1, 0), (0, 1), (0, -1)]
    first, *others = (margins(position=[x, y, 2], velocity=[x, y, 0], rates_b=[-y, x, 0]) for x, y in ways)
    assert others == [approx(first)] * 3


@pytest.mark.parametrize(
    ("limit", "worse"),
    [
        ("fence", lambda share: {"velocity": [1 + share, 0, 0]}),
        ("fence", lambda share: {"rotation": pitched(share / 2)}),
        ("fence", lambda share: {"rates_b": [0, share, 0]}),
        ("fence", lambda share: {"command": [G, 0, share, 0]}),
        ("fence", lambda share: {"push": [share, 0]}),
        ("fence", lambda share: {"age": share / 25}),
        ("fence", lambda share: {"remembered": {"ringing": 1.4 + share}}),
        ("floor", lambda share: {"command": [G - share, 0, 0, 0]}),
        ("floor", lambda share: {"rates_b": [share, 0, 0]}),
        ("ceiling", lambda share: {"lift": 1 + share / 4}),
    ],
)
def test_whatever_makes_a_stop_longer_leaves_less_room(limit, worse):
    rooms = [margins(**{"velocity": [1, 0, 0], **worse(share)})[limit] for share in (0, 0.3, 0.6, 1)]
    assert (np.diff(rooms) < 0).all()


@pytest.mark.parametrize(("up", "tilt"), [(1 + 1e-9, 0), (-1 - 1e-9, math.pi), (0, math.pi / 2)])
def test_a_rotation_that_is_not_quite_one_still_has_a_tilt(up, tilt):
    assert margins(rotation=np.diag([1, 1, up]))["tilt"] == approx(0.873 - tilt)


@pytest.mark.parametrize(
    ("point", "speed", "room"),
    [
        ([3, 4, 2], 0, 4.7),
        ([-3, 4, 2], 0, 4.7),
        ([3, 0, 2], 2, 2.7 - 1.044),
        ([-3, 0, 2], 2, 2.7),
        ([1, 0, 2], 2, -0.3),
    ],
)
def test_the_room_to_a_point_shrinks_only_by_the_travel_towards_it(point, speed, room):
    assert plain(MODEL.room_to(craft(velocity=[speed, 0, 0]), row(point))) == approx(room, abs=1e-3)


@pytest.mark.parametrize(
    ("rates", "intervening", "before", "after"),
    [([3, 4, 9], True, 1, 2.5), ([90, 0, 0], True, 0, 4), ([3, 4, 0], False, 0, 0), ([1, 0, 0], True, 1.12, 1.11)],
    ids=["in rate limits, without yaw", "capped", "not the policy's own spin", "fades over 8 turn times, 1.12 s"],
)
def test_ringing_is_the_fading_peak_of_the_spin(rates, intervening, before, after):
    assert plain(MODEL.ringing(craft({"ringing": before}, rates_b=rates), row(intervening))) == approx(after)
