import cmath
import math

import numpy as np
import pytest
from pytest import approx

from handrail.robots.car.sight import LOOK_AHEAD
from handrail.safety.car.tracking import MEMORY, Tracker
from handrail.safety.vehicle.estimator import Estimator, Motion

from .bench import DOUBLE, plain, rows
from .street import car, other, route

CAR = car(caution={"others_braking": 6.5})
ESTIMATOR = Estimator(CAR)
TRACKER = Tracker(CAR, DOUBLE, ESTIMATOR)
GIVEN_UP, LOST = ESTIMATOR.youth(0.0), 0.25
FRESH = dict.fromkeys(("position", "orientation", "route", "actors", "next_stop"), 0)
AHEAD = np.array(LOOK_AHEAD)
CROWD = [other(10), other(20, 3), other(-15, -3)]


def moment(others=(), road=None, ages=(), speed=0, yaw_rate=0, jumped=False):
    """The motion, the signals and their ages."""
    actors = np.zeros((12, 9))
    actors[: len(others)] = np.reshape(others, (-1, 9))
    state = {"route": np.ravel(route() if road is None else road), "actors": actors.ravel()}
    motion = {"speed": speed, "yaw_rate": yaw_rate, "effort": 0, "jumped": jumped}
    return rows(motion), rows(state | {"next_stop": [40, 1, 0, 0, 0, 0]}), rows(FRESH | dict(ages))


def follow(*moments):
    """The surroundings after these periods, from a new memory."""
    memory = {name: np.zeros((len(moments[0][0]["speed"]), size)) for name, size in MEMORY.items()}
    for motion, state, ages in moments:
        fields = dict.fromkeys(Motion._fields) | motion | {"memory": memory | {"yaw_rate": motion["yaw_rate"]}}
        seen = TRACKER.follow(Motion(**fields), state, ages)
        memory = seen.memory
    return seen


def table(columns):
    return np.stack(columns, -1)[0]


def tracked(seen):
    return table(seen.actors)[seen.actors.valid[0] != 0]


def seen_after(place, seconds, speed, yaw_rate):
    """`place` (x + 1j * y) as the car sees it after so many s round the point that is abreast of its rear axle."""
    pivot = -CAR.body.rear_axle + 1j * speed / yaw_rate
    return pivot + (place - pivot) * cmath.exp(-1j * yaw_rate * seconds)


def test_fresh_signals_pass_unchanged():
    others = [other(8 * at - 30, at - 4, at, 0.1 * at, 1 - at, (4 + at, 2 + at), at % 2) for at in range(12)]
    road = route(0.4, 0.1, 5 + AHEAD % 2, 2 + AHEAD % 3, 30 - AHEAD % 7, AHEAD / 1000)
    seen = follow(moment(others, road, speed=12, yaw_rate=0.2))
    assert np.allclose(table(seen.route), road) and np.allclose(tracked(seen), others)
    assert table(seen.stop).tolist() == [[40, 1, 0, 0, 0, 0]]


def test_a_late_stop_line_is_nearer_by_the_way_since():
    assert plain(follow(moment(speed=15, ages={"next_stop": 0.2})).stop.distance) == approx(37)


@pytest.mark.parametrize("age", [GIVEN_UP, LOST])
def test_a_lost_stop_line_goes_on_coming_nearer(age):
    seen = follow(moment(speed=15), *[moment(speed=15, ages={"next_stop": age})] * 10)
    assert table(seen.stop).tolist() == [approx([25, 1, 0, 0, 0, 0])]


@pytest.mark.parametrize("periods", [0, 1, 12])
def test_a_late_or_lost_route_starts_abreast_of_the_car_and_runs_straight_past_its_end(periods):
    road = route(0.4, 0.3, 5 + AHEAD % 2, 2 + AHEAD % 3, 30 - AHEAD % 7, AHEAD / 1000)
    late, lost = (moment(road=road, speed=20, ages={"route": age}) for age in (0.15, LOST))
    found, way = table(follow(late, *[lost] * periods).route), 3 + 2 * periods
    assert np.allclose(found[:, :3], route(0.4 + way * math.sin(0.3), 0.3)[:, :3])
    for column in range(3, 7):
        assert np.allclose(found[:, column], np.interp(AHEAD + way * math.cos(0.3), AHEAD, road[:, column]))


def test_a_lost_bend_stays_where_it_is_and_as_round_as_it_was():
    def bend(along):
        return 80j * (1 - np.exp(1j * along / 80))

    road, driving = route(), {"speed": 10, "yaw_rate": 0.2}
    road[:, :3] = np.transpose([bend(AHEAD).real, bend(AHEAD).imag, AHEAD / 80])
    found = follow(moment(road=road, **driving), *[moment(ages={"route": LOST}, **driving)] * 10).route
    fine = np.arange(0, 20, 0.005)
    along = fine[abs(seen_after(bend(fine), 1, **driving)).argmin()] + AHEAD[:8]
    assert (found.x + 1j * found.y)[0, :8] == approx(seen_after(bend(along), 1, **driving), abs=0.04)
    assert found.heading[0, :8] == approx(along / 80 - 0.2, abs=1e-3)


def test_a_route_that_starts_ahead_of_the_car_is_not_drawn_back():
    road = route()
    road[:, 0] += 2
    assert np.allclose(table(follow(moment(road=road)).route), road)


def test_a_new_route_owes_nothing_to_the_way_since_the_last():
    driving = {"speed": 10, "yaw_rate": 0.2}
    seen = follow(moment(**driving), moment(ages={"route": 0.1}, **driving), moment(road=route(1), **driving))
    assert np.allclose(table(seen.route), route(1))


@pytest.mark.parametrize(
    ("doubt", "route_taken", "list_taken"),
    [
        ({"ages": {"position": 0.24, "orientation": 0.24, "route": 0.04, "actors": 0.04}}, True, True),
        ({"ages": {"route": 0.1}}, False, True),
        ({"ages": {"actors": 0.1}}, True, False),
        ({"ages": {"position": GIVEN_UP}}, False, False),
        ({"ages": {"orientation": GIVEN_UP}}, False, False),
        ({"jumped": True}, False, False),
    ],
)
def test_a_signal_is_taken_only_if_it_is_new_and_the_pose_is_believed(doubt, route_taken, list_taken):
    seen = follow(moment([other(20)], route(left=4)), moment([other(20.5)], route(left=6), **doubt))
    assert (seen.route.left[0, 0], tracked(seen)[0, 1]) == (6 if route_taken else 4, 20.5 if list_taken else 20)


@pytest.mark.parametrize("ages", [[0.2], [0.1, 0.2], [0, 0.1, 0.2]])
def test_a_late_list_is_brought_up_to_date_by_everybody_s_motion(ages):
    driving, cyclist = {"speed": 12, "yaw_rate": 0.3}, other(25, -6, 5, 2, -3, (1.7, 0.6), 1)
    seen = follow(*(moment([cyclist], ages={"actors": age}, **driving) for age in ages))
    place = seen_after(25 - 6j + (5 * 0.2 - 3 * 0.2**2 / 2) * cmath.exp(2j), 0.2, **driving)
    assert tracked(seen).tolist() == [approx([1, place.real, place.imag, 1.94, 4.4, -3, 1.7, 0.6, 1], abs=1e-3)]


@pytest.mark.parametrize(("speed", "acceleration", "later"), [(0.5, -8, 0), (0, -8, 0), (0, 2, 0.4), (-2, 0, -2)])
def test_braking_brings_an_actor_to_rest_and_does_not_reverse_it(speed, acceleration, later):
    seen = follow(moment([other(20, speed=speed, acceleration=acceleration)], ages={"actors": 0.2}))
    assert tracked(seen)[0, 4] == approx(later)


@pytest.mark.parametrize(("age", "acceleration"), [(0.24, 1), (GIVEN_UP, -6.5)])
def test_without_the_list_everybody_is_taken_to_brake_hard(age, acceleration):
    others = [other(20, acceleration=1)]
    assert tracked(follow(moment(others), moment(others, ages={"actors": age})))[0, 5] == acceleration


@pytest.mark.parametrize(
    ("speed", "acceleration", "then"),
    [(13, 0, [13 - 0.45 * 6.5, -6.5]), (13, -9, [13 - 0.2 * 9, -9]), (1, 0, [0, -6.5]), (-2, 0, [-2, -6.5])],
)
def test_without_the_list_everybody_has_been_braking_since_it_was_last_heard(speed, acceleration, then):
    listed = moment([other(30, speed=speed, acceleration=acceleration)])
    assert tracked(follow(listed, *[moment(ages={"actors": LOST})] * 2))[0, 4:6] == approx(then)


def test_a_list_at_half_the_rate_keeps_a_dropped_actor_hardly_longer():
    slow = [moment([other(30)]), *[moment(ages={"actors": 0.1}), moment()] * 4]
    assert [len(tracked(follow(*slow[:end]))) for end in (7, 9)] == [1, 0]


def test_a_crowd_stays_vanished_between_slow_lists_until_the_list_is_lost():
    moments = [moment(CROWD), moment(), moment(ages={"actors": 0.1}), moment(ages={"actors": GIVEN_UP})]
    assert [plain(follow(*moments[:end]).vanished) for end in (2, 3, 4)] == [True, True, False]


def test_an_actor_that_is_dropped_is_kept_on_its_course_for_half_a_second():
    listed, dropped = moment([other(30, 2, speed=4)], speed=10), moment(speed=10)
    for periods in range(1, 6):
        assert tracked(follow(listed, *[dropped] * periods)).tolist() == [approx(other(30 - 0.6 * periods, 2, speed=4))]
    assert not tracked(follow(listed, *[dropped] * 6)).size


def test_an_actor_that_is_listed_again_is_there_once_and_has_its_half_second_anew():
    listed, dropped = moment([other(30)]), moment()
    assert len(tracked(follow(listed, dropped, dropped, listed))) == 1
    assert len(tracked(follow(listed, dropped, dropped, listed, *[dropped] * 5))) == 1


def test_the_nearest_four_that_are_dropped_are_kept_beside_a_full_list():
    near, far = [other(-9), other(7, 7), other(0, -11), other(12, 1)], [other(-13), other(9, 9), other(1, 14)]
    full = [other(3, 3), *(other(20 + 5 * at) for at in range(11))]
    seen = follow(moment([*far, full[0], *near[::-1]]), moment(full))
    assert tracked(seen).tolist() == full + near


@pytest.mark.parametrize(("x", "y", "count"), [(0.6, 0.3, 2), (-1, 0, 2), (0.6, 0.5, 3), (-0.6, -0.5, 3), (0, 4, 3)])
def test_a_listed_actor_within_a_metre_of_a_prediction_is_the_same_one(x, y, count):
    seen = follow(moment([other(20, 3), other(50)]), moment([other(50), other(20 + x, 3 + y)]))
    assert len(tracked(seen)) == count


def test_an_empty_row_is_not_mistaken_for_an_actor_at_the_car_s_centre():
    assert len(tracked(follow(moment([other(0.3, 0.2)]), moment()))) == 1


@pytest.mark.parametrize(
    ("before", "now", "vanished"),
    [
        (CROWD, [], True),
        ([*CROWD, other(40)], [], True),
        (CROWD, CROWD[:1], False),
        (CROWD[:2], [], False),
        ([*CROWD[:2], other(-36, 47.9)], [], True),
        ([*CROWD[:2], other(-36, 48)], [], False),
    ],
)
def test_a_list_that_is_empty_just_after_three_within_60_m_is_not_believed(before, now, vanished):
    assert plain(follow(moment(before), moment(now)).vanished) == vanished


def test_a_crowd_that_has_vanished_is_kept_and_taken_to_brake_until_somebody_is_listed():
    moments = [moment(CROWD), *[moment()] * 8]
    seen = follow(*moments)
    assert plain(seen.vanished) and tracked(seen).tolist() == [other(x, y, acceleration=-6.5) for _, x, y, *_ in CROWD]
    seen = follow(*moments, moment(CROWD))
    assert not plain(seen.vanished) and tracked(seen).tolist() == CROWD


def test_a_crowd_may_leave_one_by_one():
    assert not plain(follow(moment(CROWD), moment(CROWD[:2]), moment()).vanished)


def test_a_list_that_is_not_taken_has_not_vanished():
    assert not plain(follow(moment(CROWD), moment(jumped=True)).vanished)


@pytest.mark.parametrize(
    ("others", "restlessness"),
    [
        ([], 0),
        ([other(20)], 9.5),
        ([other(20, speed=12), other(40, speed=7), other(60, speed=10)], 2.5),
        ([other(20, speed=5, heading=math.atan2(-3, 4))], 6 + 3 - 0.5),
        ([other(20, speed=5, heading=math.atan2(3, -4))], 14 + 3 - 0.5),
        ([other(10 + 8 * at, speed=10.3) for at in range(12)], 0),
    ],
)
def test_the_list_must_change_by_the_time_that_anybody_has_surely_moved_a_metre_from_the_car(others, restlessness):
    assert plain(follow(moment(others, speed=10)).restlessness) == approx(restlessness)


@pytest.mark.parametrize("before", [CROWD[:1], CROWD])
def test_those_who_are_no_longer_listed_need_not_change_the_list(before):
    assert plain(follow(moment(before, speed=10), moment(speed=10)).restlessness) == 0


def test_each_car_of_a_batch_is_followed_as_if_alone_in_the_memory_that_is_declared():
    drives = [
        [moment(CROWD, speed=5), moment(speed=5)],
        [moment(CROWD[:2], route(1, 0.2)), moment(CROWD[1:], ages={"route": LOST}, speed=9, yaw_rate=0.3)],
        [moment([other(9, speed=3)], speed=7), moment(jumped=True, speed=7, yaw_rate=-0.1)],
    ]

    def batch(parts):
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    together = follow(*([batch(parts) for parts in zip(*now, strict=True)] for now in zip(*drives, strict=True)))
    assert {name: each.shape for name, each in together.memory.items()} == {name: (3, n) for name, n in MEMORY.items()}
    for at, drive in enumerate(drives):
        alone = follow(*drive)
        for name in ("route", "actors", "stop", "vanished", "restlessness"):
            assert np.allclose(np.array(getattr(together, name))[..., [at], :], getattr(alone, name)), name
