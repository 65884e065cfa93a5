"""How the car's backup puts its parts together. They have their own tests."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from handrail.formats.settings import parse
from handrail.robots.car.frenet import FAR, Frenet
from handrail.robots.car.robot import Car
from handrail.safety.car.backup import CEILINGS, Bounds, CarBackup
from handrail.safety.car.corridor import Band
from handrail.safety.car.crossing import Crossing
from handrail.safety.car.gaps import Gaps
from handrail.safety.ladder import Fault, Rung
from handrail.safety.vehicle.backup import Situation

from .bench import DOUBLE, plain, row
from .reference_path import FRONT, GRIP, LENGTH, REAR, VAN
from .street import other, route, signals

BACKUP, GAPS, WHEELBASE = CarBackup(VAN, DOUBLE), Gaps(VAN, GRIP), FRONT + REAR
BRAKING, COMFORTABLE, UNBOUNDED = 7.4, 3.2, 2 * 2.7


def changed(**changes):
    return CarBackup(parse(Car, changes, VAN), DOUBLE)


def estimate(*each, backup=BACKUP, **remembered):
    state = {name: np.concatenate([one[name] for one in each]).astype(float) for name in each[0]}
    memory = {name: np.full((len(each), size), remembered.get(name, 0.0)) for name, size in backup.memory.items()}
    return backup.estimate(memory, state, {name: np.zeros((len(each), 1)) for name in state})


def look(speed, backup=BACKUP, **seen):
    return estimate(signals(speed, **seen), backup=backup).view


def ceilings(speed, **seen):
    return dict(zip(CEILINGS, plain(look(speed, **seen).ceilings), strict=True))


def firm(needed):
    return min(max(min(needed, 3 * needed + 2 * COMFORTABLE), 1.15 * min(needed, 0), -BRAKING), UNBOUNDED)


def towards(speed, aside):
    """The steering angle for a line so many m to the left, on a straight road."""
    ahead = 0.9 * WHEELBASE + 0.55 * speed + REAR
    return math.atan(2 * WHEELBASE * aside / (ahead**2 + aside**2 - REAR**2))


def between(speed, right, left):
    slack = math.atan(0.15 * WHEELBASE / max(speed, 4) ** 2)
    return approx([towards(speed, right) - slack, towards(speed, left) + slack], abs=1e-6)


def edges(band):
    return [plain(edge) for edge in band]


def red_light(speed, braking):
    """One that takes this much braking to stop at."""
    return "red", LENGTH / 2 + 0.3 * speed + speed**2 / (2 * braking)


def test_with_no_hazard_each_ceiling_is_twice_the_most_acceleration():
    assert ceilings(10) == approx(dict.fromkeys(CEILINGS, UNBOUNDED))


@pytest.mark.parametrize(("needed", "commanded"), [(3.2, 3.2), (3.3, 3.5), (3.4, 3.8), (5, 5.75), (6.5, BRAKING)])
def test_braking_beyond_comfort_gains_a_reserve_up_to_what_the_heaviest_car_needs(needed, commanded):
    assert ceilings(20, line=red_light(20, needed))["stop_line"] == approx(-commanded, abs=1e-4)


def test_a_ceiling_that_needs_no_braking_is_left_as_it_is():
    # It has its response time of 0.6 s to gain the 0.3 m/s that it is still allowed.
    assert ceilings(20.2, road=route(limit=20))["speed"] == approx(0.5, abs=1e-4)


def test_an_oncoming_car_is_faced_and_a_leader_is_only_followed():
    for heading, gap in [(math.pi, GAPS.facing), (0, lambda *seen: GAPS.behind(*seen, 0))]:
        view = look(14, others=[other(70 if heading else 17, speed=12, heading=heading)])
        traffic = Frenet(DOUBLE).traffic(view.surroundings.route, view.surroundings.actors)
        assert view.ceilings[0, -1] == approx(firm(gap(row(14), traffic)[0, 0]))
        assert -BRAKING < view.ceilings[0, -1] < UNBOUNDED


def test_what_is_before_the_bumper_counts_though_it_is_off_the_route():
    post = other(LENGTH / 2 + 2.5, 2.5, size=(0.5, 0.5))
    assert ceilings(5, others=[post])["gap"] == UNBOUNDED
    assert ceilings(5, others=[post], steering_angle=0.4)["gap"] < -COMFORTABLE


def test_the_car_falls_back_by_how_far_a_neighbour_is_about_to_come_in():
    # The sides are 0.6 m apart, of which it covers 1.2 m in 1.5 s.
    heading = math.asin(0.8 / 20)
    neighbour = other(0, 0.95 + 0.6 + 0.9 * math.cos(heading) + 2.25 * math.sin(heading), 20, -heading)
    assert ceilings(20, others=[neighbour])["merging"] == approx(-0.6 * COMFORTABLE, abs=1e-4)


@pytest.mark.parametrize(
    "bounds",
    [([3, -4, -7, 1, -0.3], [12, 16, -1, 12, 1.6]), ([1, 5, -5, 2, 0.5], [6, 9, -1, 12, 0.9])],
    ids=["anywhere", "at the bumper"],
)
def test_a_crossing_car_that_joins_ahead_need_only_be_followed(bounds):
    drawn = np.random.default_rng(0).uniform(*bounds, (150, 5))
    situation = estimate(*(signals(speed, [other(*rest)]) for speed, *rest in drawn), crossing=-2.0)
    seen, speed, on_route = situation.view.surroundings, situation.motion.speed, np.zeros((150, 1))
    traffic = Frenet(DOUBLE).traffic(seen.route, seen.actors)
    # Its own line is on the route, as long as no neighbour pushes it off.
    unmoved = abs(situation.view.steering[:, 0]) < 1e-9
    yielding = Crossing(VAN, DOUBLE, GRIP).ceilings(speed, seen.route, (on_route, on_route), seen.actors, on_route - 2)
    columns = np.cos(drawn[:, 4]), GAPS.room(traffic)[:, 0], yielding[:, 0], GAPS.behind(speed, traffic, 0)[:, 0]
    expected = np.array(
        [
            FAR if cosine > 0.9 else max(to_yield, to_follow) if cosine > 0.6 and room > 0 else to_yield
            for cosine, room, to_yield, to_follow in zip(*columns, strict=True)
        ]
    )[unmoved]
    assert BACKUP.keep(situation, None, None)["crossing"][unmoved, 0] == approx(expected)
    assert situation.view.ceilings[unmoved, CEILINGS.index("crossing")] == approx([firm(each) for each in expected])


@pytest.mark.parametrize(("offset", "aside"), [(0.3, -0.3), (-0.3, 0.3), (1.2, -0.5), (-1.2, 0.5)])
def test_the_backup_steers_half_a_metre_towards_the_route(offset, aside):
    assert plain(look(6, road=route(offset, right=5.25)).steering) == approx(towards(6, aside), abs=1e-6)


@pytest.mark.parametrize(("speed", "right", "left"), [(20, -0.35, 0.5), (6, -0.35, 1), (2, -0.35, 1)])
def test_the_window_holds_the_lane_and_the_road_with_some_slack(speed, right, left):
    view = look(speed)
    assert [edges(view.lane), edges(view.window)] == [between(speed, right, left)] * 2


def test_a_neighbour_overrules_the_lane_and_the_edge_overrules_the_neighbour():
    # The van's line must keep 0.9 + 0.95 + 0.3 + 0.4 m from the neighbour's.
    pushed, cornered = (look(20, others=[other(0, 1.8, 20)], road=route(right=right)) for right in (5, 1.75))
    assert (edges(pushed.window), edges(pushed.lane)) == (between(20, -0.75, -0.75), between(20, -0.5, 0.5))
    assert edges(cornered.window) == between(20, -0.35, -0.35)
    assert [plain(view.steering) for view in (pushed, cornered)] == approx([towards(20, -0.75), towards(20, -0.35)])


@pytest.mark.parametrize(
    ("actor", "left"),
    [
        (other(12, 3), 0.45),
        (other(90, 3), 1),
        (other(110, 3, 2, math.pi), 0.45),
        (other(90, 3, 2, math.pi / 2, size=(1.8, 4.5)), 0.45),
    ],
    ids=["too near to follow", "far enough", "oncoming", "crossing"],
)
def test_who_in_the_next_lane_keeps_the_car_out_of_it(actor, left):
    assert edges(look(8, others=[actor]).window) == between(8, -0.35, left)


@pytest.mark.parametrize(("commanded", "share"), [(3.2, 1), (4.25, 0.5), (5.3, 0), (7, 0)])
def test_the_window_closes_round_the_backups_line_by_halfway_to_the_hardest_braking(commanded, share):
    view = look(20, road=route(0.2), line=red_light(20, max(commanded / 1.15, 3.2)))
    assert edges(view.window) == between(20, -0.35 * share - 0.2, 0.5 * share - 0.2)
    assert edges(view.lane) == between(20, -0.55, 0.3)


def test_the_window_closes_also_for_a_car_whose_hardest_braking_is_barely_beyond_comfort():
    view = look(20, changed(limits={"comfortable_braking": BRAKING - 0.1}), others=[other(20)])
    assert edges(view.window) == between(20, 0, 0)


def bounded(lane=(-0.1, 0.2), window=(-0.1, 0.05), speed=3):
    bounds = Bounds(row([5, 4, 1.5, 2, 3, 6, 7]), Band(*map(row, lane)), Band(*map(row, window)), row(0.02), None)
    return Situation(SimpleNamespace(speed=row(speed)), bounds)


@pytest.mark.parametrize(
    ("steering", "lane", "side"),
    [(-0.08, 0.02, 0.02), (0.04, 0.14, 0.01), (0.15, 0.05, -0.1), (0.3, 0.1, -0.25), (-0.13, -0.03, 0.03)],
)
def test_one_steering_margin_is_short_outside_the_window_and_names_the_nearer_bound(steering, lane, side):
    margins = plain(BACKUP.margins(bounded(), row([2.5, steering])))
    assert margins == approx([lane, side, 2.5, 1.5, -1, -0.5, 0.5, 3.5, 4.5])


def test_a_window_that_a_neighbour_has_pushed_out_of_the_lane_still_decides():
    assert plain(BACKUP.margins(bounded(window=(-0.3, -0.15)), row([0, -0.2])))[:2] == approx([0.05, 0.05])


def test_control_is_handed_back_as_soon_as_no_margin_is_short():
    assert list(BACKUP.limits.items()) == [(name, 0) for name in ("lane", "side", *CEILINGS)]


@pytest.mark.parametrize(
    ("command", "sent"), [([1, 0.01], [1, 0.01]), ([2, 0.3], [1.5, 0.05]), ([-20, -0.3], [-BRAKING, -0.1])]
)
def test_a_command_is_moved_to_the_edge_of_what_is_allowed_and_no_further(command, sent):
    assert plain(BACKUP.correct(bounded(), row(command), row([-3, 0.02]))) == approx(sent)


def test_the_backup_itself_takes_the_lowest_ceiling_and_its_own_line():
    assert edges(BACKUP.steer(bounded(), row(Rung.HOLD))) == [1.5, 0.02]


def test_it_holds_without_the_list_or_the_stop_line_and_is_blind_without_the_route():
    assert [BACKUP.without[name] for name in ("actors", "next_stop", "route")] == [Rung.HOLD, Rung.HOLD, Rung.BLIND]
    assert BACKUP.faults["actors_vanished"] == Fault(Rung.HOLD, VAN.timeouts.latch)


@pytest.mark.parametrize(
    ("changes", "watched"),
    [
        ({}, {"actors", "route", "position", "orientation"}),
        ({"perception": {"position_noise": 0}}, {"route", "position", "orientation"}),
        ({"noise": {"heading": 0}}, {"actors", "position"}),
    ],
)
def test_only_a_noisy_signal_can_be_called_frozen(changes, watched):
    backup = changed(**changes)
    assert set(backup.freezable) == set(backup.restlessness(estimate(signals(), backup=backup))) == watched


def test_what_is_remembered_fits_the_memory():
    kept = BACKUP.remember(estimate(signals(5), signals(8)), np.zeros((2, 2)), np.zeros((2, 1)))
    assert {name: value.shape for name, value in kept.items()} == {
        name: (2, size) for name, size in BACKUP.memory.items()
    }


@pytest.mark.parametrize(
    ("place", "problems"),
    [
        ({"offset": 5.2, "askew": math.pi / 4}, []),
        ({"offset": -1.7, "askew": -0.78}, []),
        ({"offset": 5.25}, ["the car is off the road, 5.2 m from its route"]),
        ({"offset": -1.75}, ["the car is off the road, 1.8 m from its route"]),
        ({"askew": 0.8}, ["the car must point along its route, and is 46° from it"]),
        ({"askew": -0.8}, ["the car must point along its route, and is 46° from it"]),
    ],
)
def test_arming_goes_by_the_road_abreast_of_the_car(place, problems):
    road = route(**place)
    road[1:, 2:5] = [0, 0.5, 0.5] if not problems else [0, 9, 9]
    assert BACKUP.misplaced(signals() | {"route": road.reshape(1, -1)}) == problems
