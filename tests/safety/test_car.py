"""The car's backup, in situations that are made by hand."""

import math

import numpy as np
import pytest
from pytest import approx

from handrail.robots.car.sight import LOOK_AHEAD, MOST_ACTORS
from handrail.safety.car.gaps import safe_gap
from handrail.safety.causes import explain
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung

from .bench import NAN, row
from .street import NOSE, TAIL, Street, car, once, other, route, signals, walker

SURE, BUMPERS = 0.8 * 9.81 * math.sqrt(1 - 0.55**2), NOSE + TAIL + 0.2 + 0.6
"""m/s², and m between the centres when the room is used up."""
ALONG, FREE = np.array(LOOK_AHEAD), ("none", 3, 0)
TAPERING = (5.25 - 0.06 * (ALONG - 10)).clip(1.75, 5.25)
"""The left edge, as it is seen from a ramp that ends."""


@pytest.mark.parametrize(("speed", "lead", "gap"), [(20, 20, 65.78125), (20, 0, 90.78125), (0, 0, 3.28125), (5, 30, 0)])
def test_the_safe_gap_with_the_textbook_values(speed, lead, gap):
    assert safe_gap(row(speed), row(lead), 1.0, 3.5, 4.0, 8.0).item() == approx(gap)


def test_at_the_safe_gap_for_its_own_response_time_the_car_may_just_keep_its_speed():
    gap = 20 * 0.6 + 20**2 / (2 * SURE) - 19.8**2 / 16
    assert once(speed=20, others=[other(BUMPERS + gap, speed=20)])[:2] == ("gap", approx(0, abs=1e-3))
    assert once(speed=20, others=[other(BUMPERS + gap + 4, speed=20)]) == FREE


def test_a_gap_that_is_too_short_is_won_back_gently_and_the_shorter_the_sooner():
    found = [once(speed=20, others=[other(BUMPERS + gap, speed=20)])[1] for gap in (14, 8, 2)]
    assert 0 > found[0] > found[1] > found[2] > -2


def test_it_brakes_beyond_comfort_only_if_a_collision_is_imminent():
    def behind(**lead):
        return once(speed=20, others=[other(BUMPERS + 10, **lead)])[1]

    assert behind(speed=17) >= -3.5
    assert behind(speed=20, acceleration=-8) < -6.5
    assert behind(speed=5) == -8


def test_for_a_standing_car_it_brakes_as_hard_as_needed_and_no_harder():
    def before(room):
        return once(speed=20, others=[other(BUMPERS + 6 + room)])[1]

    assert before(80) == 3
    assert before(400 / 7) == approx(-3.5, abs=1e-3)
    assert before(40) == approx(-5 * 1.15, abs=1e-3)


@pytest.mark.parametrize(
    "seen",
    [
        {"others": [other(NOSE + TAIL + 2)]},
        {"speed": 14, "others": [other(x, -2.3) for x in (-3, 4, 11, 18)]},
        {"speed": 25, "others": [other(x, 3.5, 25, math.pi) for x in (3, 40, 90)]},
        {"speed": 25, "others": [other(0, 3.5, 25), other(-8, 0, 30)]},
        {"speed": 20, "others": [other(1, 3.5, 20)], "road": route(left=np.where(ALONG < 20, 10, 5.25))},
        {"speed": 5, "others": [other(-5, 0.3, 9)]},
        {"speed": 10, "road": route(left=0.9, right=0.9)},
        {"speed": 14, "others": [other(10, -60, 10, math.pi / 2)]},
        {"speed": 14, "others": [other(30, -25, 10, math.pi / 2, acceleration=-2.5)]},
        {"speed": 14, "others": [other(60, -2, 10, math.pi / 2)]},
        {"speed": 14, "others": [walker(20, -3, speed=0)]},
        {"speed": 14, "line": ("green", 10)},
        {"speed": 14, "line": ("red", 10)},
        {"speed": 14, "line": ("red", 30), "changes": {"caution": {"stop_lines": False}}},
    ],
)
def test_a_good_driver_is_left_alone(seen):
    assert once((1.5, 0), **seen) == ("none", 1.5, 0)


@pytest.mark.parametrize(
    ("seen", "cause", "least", "most"),
    [
        ({"others": [other(NOSE + TAIL + 0.5)]}, "gap", -1, -1),
        ({"speed": 20, "others": [other(25, 3.2, 12, -0.1)]}, "gap", -3.5, -1),
        ({"speed": 14, "others": [other(70, 0.5, 14, math.pi)]}, "gap", -8, -4),
        ({"speed": 1, "steering_angle": 0.5, "others": [walker(3.0, 1.45, 0)]}, "gap", 0, 2),
        ({"speed": 20, "others": [other(0, 2.6, 20, -0.06)]}, "merging", -4.5, -2),
        ({"speed": 14, "others": [other(28, -20, 12, math.pi / 2)]}, "crossing", -3, -0.5),
        ({"speed": 20, "others": [other(1, 3.5, 20)], "road": route(left=TAPERING)}, "gap", -3.5, -3.5),
        ({"speed": 20, "others": [other(35, 0.8, 20, 0.1)]}, "gap", -1.5, -1.5),
        ({"speed": 8, "others": [walker(13, 2.5, 0)], "road": route(offset=-2.5, right=5)}, "gap", -6, -4),
        ({"speed": 12, "others": [walker(18, -2.5)]}, "crossing", -3.5, -1.5),
        ({"speed": 14, "line": ("red", 34)}, "stop_line", -4, -3),
        ({"speed": 14, "line": ("stop", 34)}, "stop_line", -4, -3),
        ({"speed": 30, "road": route(limit=20)}, "speed", -1.5, -1.5),
        ({"speed": 20.5, "road": route(limit=20)}, "speed", -1e-3, 1e-3),
        ({"speed": 15, "changes": {"limits": {"speed": 15}}}, "speed", 0, 0),
        ({"speed": 20, "road": route(bend=0.05 * (ALONG > 50))}, "bend", -8, -1),
        ({"speed": 15, "road": route(offset=-0.9, askew=-0.1)}, "edge", -3.5, -3.5),
    ],
)
def test_each_hazard_is_named_and_braked_for(seen, cause, least, most):
    found, acceleration, _ = once(**seen)
    assert found == cause
    assert least <= acceleration <= most


def test_a_car_that_is_over_the_edge_may_creep_back():
    _, acceleration, steering = once((1, 0), road=route(offset=-1.5, askew=-0.1))
    assert acceleration == 1
    assert steering > 0.2


def test_braking_for_a_crossing_car_builds_up_over_a_few_periods():
    street, found = Street(), []
    for tick in range(5):
        street.step(speed=14, others=[other(36 - 1.4 * tick, -32 + 1.2 * tick, 12, math.pi / 2)])
        found.append(street.acceleration)
    assert found[:3] == approx([-0.7, -1.4, -2.1], abs=0.05)


def test_the_steering_may_aim_for_the_next_lane_only_slowly_and_while_that_is_free():
    def settles_at(speed, **seen):
        """The offset from which full left lock no longer steers left."""
        return next(y for y in np.arange(0, 5, 0.1) if once((0, 1), speed=speed, road=route(y), **seen)[2] <= 0)

    assert settles_at(8) == approx(4.1, abs=0.15)
    assert settles_at(20) == approx(0.6, abs=0.15)
    assert settles_at(8, line=("green", 20)) == approx(0.6, abs=0.15)


def test_a_neighbour_narrows_the_window_on_its_own_side_only():
    beside = {"speed": 8, "others": [other(1, 2.4, 8)]}
    assert once((0, 0.04), speed=8)[0] == "none"
    assert once((0, 0.04), **beside)[::2] == ("side", approx(0.012, abs=0.005))
    assert once((0, -0.02), **beside)[0] == "none"
    assert once((0, -0.2), **beside)[0] == "lane"


def test_in_an_emergency_stop_the_policy_does_not_steer():
    assert once((3, 0.01), speed=20, others=[other(30)])[1:] == approx((-8, 0), abs=1.1e-3)


def test_an_actor_that_drops_out_of_the_list_is_kept_on_its_course_for_half_a_second():
    street = Street()
    street.step(speed=10, others=[other(20, speed=4)])
    for tick in range(1, 6):
        actors = street.view(speed=10).view.surroundings.actors
        assert actors.x[actors.valid > 0] == approx([20 - 0.6 * tick], abs=0.1)
        assert street.step((3, 0), speed=10)[1] == "gap"
    assert street.step((3, 0), speed=10)[1] == "none"


def test_an_actor_that_is_listed_again_leaves_no_ghost():
    street = Street()
    street.step(speed=10, others=[other(20, speed=4), other(9, 3.5, 10)])
    actors = street.view(speed=10, others=[other(9, 3.5, 10), other(19.4, speed=4)]).view.surroundings.actors
    assert actors.valid[0, MOST_ACTORS:].sum() == 0


@pytest.mark.parametrize(("count", "verdict"), [(2, (Rung.POLICY, "none")), (3, (Rung.HOLD, "actors_vanished"))])
def test_a_list_that_empties_at_once_is_not_believed(count, verdict):
    street = Street()
    street.step(others=[other(10 * place, 3.5) for place in range(count)])
    assert street.step(times=20) == verdict


def test_while_the_list_is_lost_the_leader_is_taken_to_brake():
    street = Street()
    street.step(speed=20, others=[other(20, speed=20)])
    assert street.step(times=3, speed=20, actors=np.full(108, NAN)) == (Rung.HOLD, "actors_lost")
    assert street.acceleration < -5


def test_blind_to_others_it_stops_short_of_a_leader_that_brakes_as_the_list_is_lost():
    street, speed, effort = Street(), 20, 0
    street.step(speed=20, others=[other(NOSE + TAIL + 25, speed=20)])
    while speed > 0:
        street.step(speed=speed, actors=np.full(108, NAN))
        effort += (street.acceleration - effort) / 2
        speed += 0.1 * effort
    assert street.x < 25 + 20**2 / 16


def test_late_signals_are_carried_forward_by_odometry():
    late = dict.fromkeys(("route", "actors", "next_stop"), 0.2)
    assert once(speed=20, others=[other(54)], ages=late) == approx(once(speed=20, others=[other(50)]))
    assert once(speed=20, line=("red", 54), ages=late) == approx(once(speed=20, line=("red", 50)))


def test_blind_it_brakes_hard_along_the_bend_that_it_last_saw():
    street, radius, angles = Street(), 50, ALONG / 50
    road = route(bend=1 / radius)
    road[:, :3] = np.stack([radius * np.sin(angles), radius * (1 - np.cos(angles)), angles], -1)
    wheel = math.atan(2.579 / radius)
    street.step((0, wheel), speed=12, yaw_rate=12 / radius, steering_angle=wheel, road=road)
    nothing = {name: NAN * value for name, value in signals().items()}
    street.step((0, wheel), 2, **nothing)
    for _ in range(15):
        assert street.step(**nothing)[0] is Rung.BLIND
        assert street.acceleration == approx(-6.8)
        assert 0.5 * wheel < street.steering < 2 * wheel


@pytest.mark.parametrize("name", [signal.name for signal in car().signals])
@pytest.mark.parametrize("poison", [NAN, math.inf])
def test_one_bad_number_in_any_signal_ends_in_braking(name, poison):
    good = signals(10, [other(60, speed=10)])[name]
    for place in {0, good.size // 2, good.size - 1}:
        street, bad = Street(), good.copy()
        bad[0, place] = poison
        street.step(speed=10)
        rung, cause = street.step((3, 0), 3, **{"speed": 10, name: bad.item() if name == "speed" else bad})
        assert (rung >= Rung.HOLD, cause, street.acceleration <= -3.5) == (True, f"{name}_lost", True)
        assert all(np.isfinite(value).all() for value in street.memory.values())


def test_a_frozen_list_is_noticed_only_while_something_in_it_should_move():
    noisy = {"perception": {"position_noise": 0.05}}
    assert Street(**noisy).step(times=6, others=[other(50, 3.5, 10, math.pi)]) == (Rung.HOLD, "actors_frozen")
    assert Street(**noisy).step(times=20, others=[other(50, 3.5)]) == (Rung.POLICY, "none")


def test_a_car_is_armed_only_on_the_road_and_pointing_along_it():
    backup = Street().guard.backup
    assert backup.misplaced(signals(road=route(5, 0.7))) == []
    assert "off the road, 2.0 m" in backup.misplaced(signals(road=route(-2)))[0]
    assert "57° from it" in backup.misplaced(signals(road=route(askew=-1)))[0]


def test_every_cause_is_put_into_words():
    assert [cause for cause in Street().guard.causes if explain(cause) == cause.replace("_", " ")] == []


def run(guard, periods, rows):
    memory, results = guard.new_memory(len(periods[0][1][rows])), []
    for heard, commands in periods:
        memory, _ = guard.admit(memory, {name: value[rows] for name, value in heard.items()})
        memory, sent, report = guard.check(memory, commands[rows])
        results.append(np.c_[sent, report.cause])
    return np.array(results)


def jumble(rng, count):
    """Signals and commands for so many cars in random traffic."""
    each = [
        signals(
            rng.uniform(8, 10),
            [other(*rng.uniform([-20, -8, 0, -3, -4], [60, 8, 15, 3, 2])) for _ in range(rng.integers(5))],
            route(*rng.uniform([-1, -0.1], [1, 0.1])),
        )
        for _ in range(count)
    ]
    heard = {name: np.concatenate([one[name] for one in each]) for name in each[0]}
    return heard, rng.uniform([-8, -0.1], [3, 0.1], (count, 2)).astype(np.float32)


def test_a_batch_gives_what_each_car_gives_alone():
    rng, guard = np.random.default_rng(0), Street().guard
    periods = [jumble(rng, 16) for _ in range(4)]
    periods[1][0]["actors"][3] = NAN
    together = run(guard, periods, slice(None))
    for one in range(16):
        assert run(guard, periods, [one])[:, 0] == approx(together[:, one], abs=1e-4)


@pytest.mark.parametrize("size", [1e-9, 1, 100, 1e5])
def test_finite_nonsense_never_makes_the_backup_fail(size):
    rng, guard = np.random.default_rng(1), Guard(car())
    periods = [jumble(rng, 50) for _ in range(3)]
    for heard, _ in periods:
        for name in heard.keys() - {"orientation"}:
            heard[name] = (size * rng.uniform(-1, 1, heard[name].shape)).astype(np.float32)
    assert guard.causes.index("backup_failed") not in run(guard, periods, slice(None))[..., 2]


@pytest.mark.parametrize(("sight", "room"), [(40, 40 - NOSE - 6.2), (500, 125 - NOSE - 6.2), (10, 5)])
def test_the_car_never_outruns_its_sight(sight, room):
    speed = max(np.roots([1 / (2 * SURE), 0.6, -room]))
    changes = {"perception": {"range": sight}}
    assert once(speed=speed, road=route(limit=70), changes=changes)[:2] == ("speed", approx(0, abs=1e-3))


def test_the_cause_follows_the_hazard_that_is_trimmed_for_and_outlasts_it_by_the_dwell():
    street = Street(period=0.05)
    situations = [{"road": route(limit=10)}, {"line": ("red", 30)}, {}]
    assert [street.step((3.0, 0.0), speed=14, **seen)[1] for seen in situations] == ["speed", "stop_line", "stop_line"]
