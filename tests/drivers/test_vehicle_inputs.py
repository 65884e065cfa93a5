"""A vehicle's signals from stock messages."""

import math

import numpy as np
import pytest
from fake_link import checks, connect
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.real.drivers.vehicle.driver import middle_wheel
from handrail.real.drivers.vehicle.path import route_through
from handrail.real.drivers.vehicle.settings import Road
from handrail.real.drivers.vehicle.tracker import Box, Tracker
from handrail.roads.geometry import project
from handrail.robots.car.sight import actors_near, next_stop, route_ahead
from handrail.robots.racer.builtin import F1TENTH

pytestmark = pytest.mark.ros
messages = pytest.importorskip("road_messages")

SIGHT = {"route", "actors", "next_stop"}
EAST = [(-10, 0), (500, 0)]


class Car:
    """A driver whose odometry locates the centre, on a route."""

    def __init__(self, points=EAST, **section):
        self.link, self.driver = connect("twist", robot="sedan", **{"origin": "centre"} | section)
        if points:
            self.hear("/route", messages.path(points))

    def hear(self, topic, message):
        self.link.callbacks[topic](message)

    def markers(self, *markers, topic="/objects"):
        self.hear(topic, self.link.kinds[topic](markers=list(markers)))

    def marker(self, *place, **fields):
        return messages.marker(self.link.wall(), *place, **fields)

    def at(self, *state, after=0.05, **fields):
        """What is reported for odometry that comes `after` s from now."""
        self.link.now += round(after * 1e9)
        self.link.signals.clear()
        self.hear("/odom", messages.odometry(self.link.wall(), *state, **fields))
        return {name: values[None] for name, values in self.link.signals.items()}

    def problem(self, check):
        return dict(self.driver.problems())[check]


def actors(signals):
    return [row[1:] for row in np.vstack(actors_near(signals)).T.tolist() if row[0]]


def line(signals):
    found = next_stop(signals)
    return round(found.distance.item(), 2), [name for name in found._fields[1:] if getattr(found, name).item()]


def test_odometry_of_the_rear_axle_locates_the_centre():
    car = Car(origin="rear_axle")
    car.markers()
    signals = car.at(10, -2, math.pi / 2, 3, 0.25)
    assert signals["position"][0] == pytest.approx([10, -2 + 1.423, 0])
    assert (signals["speed"], signals["yaw_rate"]) == (3, 0.25)
    assert route_ahead(signals).x[0, 0] == pytest.approx(2 - 1.423)
    assert (car.link.lost, car.driver.problems(), car.link.stamps["route"]) == (set(), [], car.link.wall())


@pytest.mark.parametrize(("variance", "lost"), [(0, {"position", *SIGHT}), (7, {"position", *SIGHT}), (14, set())])
def test_an_uncertain_place_is_lost_but_the_height_may_be_unknown(variance, lost):
    car, odometry = Car(), messages.odometry(1)
    car.markers()
    odometry.pose.covariance[variance] = 1e6
    car.hear("/odom", odometry)
    assert car.link.lost == lost


def test_each_input_in_another_frame_is_refused_until_it_is_mended():
    car = Car(topics={"stop_lines": "lines"})
    for topic, wrong, right, lost in [
        ("/objects", [car.marker(9, 0, frame="base_link")], [], "actors"),
        ("/lines", [car.marker(9, 0, frame="base_link")], [], "next_stop"),
    ]:
        car.markers(*wrong, topic=topic)
        car.at()
        assert lost in car.link.lost and f"{topic} is in the frame 'base_link', not 'map'" in car.problem("frames")
        car.markers(*right, topic=topic)
    car.at(frame="odom")
    assert car.link.lost >= {"position", "orientation", "speed", *SIGHT} and "'odom'" in car.problem("frames")
    car.hear("/route", messages.path(EAST, "odom"))
    car.at()
    assert car.link.lost == SIGHT and "/route" in car.problem("frames")
    car.hear("/route", messages.path(EAST))
    car.markers()
    car.at()
    assert (car.link.lost, car.driver.problems()) == (set(), [])


def test_utm_is_named_as_the_reason_for_a_lost_position():
    car = Car()
    car.at(690e3, 5.3e6)
    assert "UTM" in car.problem("frames")


def test_a_simulators_stamps_are_kept_from_the_guard_and_put_on_commands():
    car = Car(wall_stamps=False, message="stamped")
    car.hear("/odom", messages.odometry(12 * 10**9))
    car.link.now += 10**9
    car.driver.engage()
    assert (car.link.stamps["position"], car.link.sent["/cmd_vel"][-1].header.stamp.sec) == (None, 13)


def test_a_flood_of_odometry_is_thinned():
    car = Car()
    assert sum(bool(car.at(after=0.001)) for _ in range(1000)) == 40


# The route.


@pytest.mark.parametrize(("spacing", "noise"), [(0.05, 0.01), (1.0, 0.0), (4.0, 0.0)])
def test_an_arc_comes_out_the_same_at_any_spacing(spacing, noise):
    turns = np.arange(0, 120 + 1e-6, spacing).repeat(2) / 40
    points = 40 * np.column_stack([np.sin(turns), np.cos(turns) - 1])
    route = route_through(points + np.random.default_rng(0).normal(0, noise, points.shape), Road(beyond_lane=(3, 1)))
    assert route.length == pytest.approx(120, abs=1.5)
    assert np.hypot(*np.diff(route.points, axis=0).T) == pytest.approx(1, abs=0.001)
    assert np.hypot(*(route.points + np.array([0, 40])).T) == pytest.approx(40, abs=0.15)
    assert route.curvatures[8:-8] == pytest.approx(-1 / 40, abs=0.005)
    assert route.edges == pytest.approx(np.tile([4.75, 2.75], (len(route.edges), 1)), abs=0.12)


def test_a_sparse_corner_is_rounded_and_the_lane_stays_where_it_is():
    corner = np.array([[0.0, 0], [100, 0], [100, 100]])
    route = route_through(corner, Road(lane_width=6))
    inside = project(corner, route.points)[1]
    assert inside.min() > -0.01 and 1 < inside.max() < 1.5 and route.curvatures.max() < 0.5
    assert (route.edges[:, 0] + inside < 3.01).all()


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        ([], "0.0 m long"),
        ([(3, 3)] * 5, "0.0 m long"),
        ([(0, 0), (math.nan, 0), (9, 0)], "no finite number"),
        ([(0, 0), (1e7, 0)], "between 1 and 50,000 m"),
        ([(x, 0) for x in range(20_001)], "20,001 poses; the limit is 20,000"),
        ([(0, 0), (30, 0), (10, 0.1)], "turns back on itself after 2"),
    ],
)
def test_a_path_that_cannot_be_driven_ends_the_one_before(points, reason):
    car = Car()
    car.hear("/route", messages.path(points))
    car.at()
    assert car.link.lost == SIGHT and reason in car.problem("route")


@given(st.lists(st.tuples(st.floats(-50, 50), st.floats(-50, 50)), max_size=8))
def test_any_path_is_refused_or_gives_a_sound_route(points):
    try:
        route = route_through(np.array(points).reshape(-1, 2), Road())
    except UserError:
        return
    assert len(route.points) >= 2 and np.isfinite([*route.points.T, *route.edges.T, route.curvatures]).all()


def test_without_a_route_preflight_says_so_and_one_can_be_replaced_under_way():
    car = Car(None, road={"latched": True, "speed_limit": 9})
    assert checks(car.driver) == ["route"] and car.link.qos["/route"].latched
    car.hear("/route", messages.path(EAST))
    assert route_ahead(car.at(200, 0, 0, 8)).y[0] == pytest.approx(0)
    car.hear("/route", messages.path([(150, 3), (450, 3)]))
    seen = route_ahead(car.at(201, 0, 0, 8))
    assert (seen.x[0, 0], seen.y[0], seen.speed_limit[0]) == (pytest.approx(0), pytest.approx(3), pytest.approx(9))


def test_the_same_path_again_keeps_the_car_on_its_second_lap():
    turns = np.linspace(0, 4 * np.pi, 200)
    laps = 20 * np.column_stack([np.sin(turns), 1 - np.cos(turns)])
    car = Car(laps.tolist())
    for (x, y), heading in zip(laps[:150], turns, strict=False):
        signals = car.at(x, y, heading)
    car.hear("/route", messages.path(laps))
    assert line(car.at(x, y, heading)) == line(signals) == (pytest.approx(62.5, abs=1), ["red"])


def test_the_end_of_the_route_is_a_red_line_with_a_barrier_behind_it():
    car = Car()
    car.markers()
    assert actors(car.at(300)) == []
    signals = car.at(450)
    assert (line(signals), actors(signals)) == ((50, ["red"]), [pytest.approx([52.5, 0, 0, 0, 0, 1, 3.5, 0])])


# Objects.


def test_an_empty_list_is_fresh_and_silence_is_not():
    car = Car()
    assert "actors" not in car.at()
    car.markers()
    assert actors(car.at(after=0.1)) == []
    assert SIGHT - car.at(after=0.1).keys() == {"actors"}


def test_a_braking_car_is_tracked_by_its_id_and_moved_on_to_the_odometrys_time():
    car = Car()
    for step in range(20):
        time = step / 10
        others = [car.marker(30 + 15 * time - 2 * time**2, 0.5, id=7), car.marker(20, -4 + 1.5 * time, size=(0.5, 0.5))]
        car.markers(*others[:: 1 if step % 2 else -1], car.marker(0, 0, id=1), car.marker(5, 0, id=2, type=9))
        signals = car.at(after=0.1)
    walker, lead = sorted(actors(signals))
    assert lead == pytest.approx([52, 0.5, 0, 7.4, -4, 4.5, 1.8, 0], abs=0.05)
    assert walker == pytest.approx([20, -1, math.pi / 2, 1.5, 0, 0.5, 0.5, 1], abs=0.05)


def test_noise_neither_moves_nor_turns_a_parked_car_and_hard_braking_shows_within_half_a_second():
    rng, tracker, rows = np.random.default_rng(0), Tracker(0.05), []
    for step in range(306):
        time, (east, north) = step / 10, rng.normal(0, 0.05, 2)
        lead = 20 * time - 4 * max(time - 30, 0) ** 2
        boxes = [Box(time, x + east, north, 0, 4.5, 1.8, False) for x in (0, lead)]
        tracker.update(dict(enumerate(boxes)), time)
        rows.append(tracker.others(time))
    parked, lead = np.array(rows)[5:].transpose(1, 0, 2)
    assert not parked[:, 2].any() and parked[:, 3].mean() < 0.15
    assert lead[:290, 3].std() < 0.35 and lead[:290, 4].std() < 1 and lead[-1, 4] < -4


def test_a_name_that_goes_to_another_box_starts_a_new_track_and_a_reversing_car_is_turned_round():
    tracker = Tracker(0.05)
    for step in range(10):
        tracker.update({1: Box(step / 10, -0.3 * step, 0, 0, 4.5, 1.8, False)}, step / 10)
    assert abs(tracker.others(0.9)[0, 2:7]) == pytest.approx([math.pi, 3, 0, 4.5, 1.8], abs=0.05)
    tracker.update({1: Box(1.0, 40, 0, 0, 4.5, 1.8, False)}, 1.0)
    assert tracker.others(1.0)[0, :4].tolist() == [40, 0, 0, 0]


@pytest.mark.parametrize(
    ("markers", "reason"),
    [
        (lambda car: [car.marker(9, 0, type=5)], "of type 5, not a CUBE"),
        (lambda car: [car.marker(math.inf, 0)], "finite position"),
        (lambda car: [car.marker(9, 0, size=(0.0, 0.0))], "scale.x"),
        (lambda car: [car.marker(9, 0, math.nan)], "no unit quaternion"),
        (lambda car: [car.marker(9, 0), car.marker(20, 0)], "same ns and id"),
        (lambda car: [messages.marker(car.link.wall() - 10**9, 9, 0)], "stamped -1.00 s"),
        (lambda car: [car.marker(9, 0)] * 501, "the limit is 500"),
    ],
)
def test_a_list_with_an_unreadable_marker_is_refused_whole(markers, reason):
    car = Car()
    car.markers()
    car.markers(*markers(car))
    car.at()
    assert car.link.lost == {"actors"} and reason in car.problem("objects")


# Stop lines.


@pytest.mark.parametrize(
    ("text", "flag"), [("green", "green"), (" Yellow", "yellow"), ("give way", "give_way"), ("", "red"), ("?", "red")]
)
def test_the_next_line_in_the_lane_is_found(text, flag):
    car = Car(topics={"stop_lines": "lines"})
    places = [(90, 0, "stop"), (40.3, 0.4, text), (30, 3.5, "red"), (9.8, 0, "red")]
    car.markers(*(car.marker(x, y, text=word, id=n) for n, (x, y, word) in enumerate(places)), topic="/lines")
    assert line(car.at(10)) == (30.3, [flag])
    assert "next_stop" not in car.at(10, after=1)


def test_a_stop_sign_stays_served_while_the_list_changes_round_it():
    car = Car(topics={"stop_lines": "lines"})
    sign, seen = car.marker(20, 0, text="stop", id=5), []
    for speed, others in [(1, []), (0, []), (1, [car.marker(15.8, 0, text="green"), car.marker(60, 0, id=1)])]:
        car.markers(*others, sign, topic="/lines")
        seen += line(car.at(16, 0, 0, speed))[1]
    assert seen == ["stop", "give_way", "give_way"]


# The steering angle.


def test_two_wheels_give_the_angle_of_one_between_them():
    wheels = [math.atan(2.6 / (8 + side)) for side in (-0.75, 0.75)]
    assert (middle_wheel(wheels), middle_wheel([0.0, 0.0])) == (pytest.approx(math.atan(2.6 / 8)), 0)
    car = Car(topics={"steering": "joints"}, steering_joints=["left", "right"])
    assert "steering_angle" not in car.at()
    car.link.hear("/joints", name=["right", "axle", "left"], position=[-wheels[0], 9.0, -wheels[1]])
    assert car.link.signals["steering_angle"] == pytest.approx(-math.atan(2.6 / 8))
    car.link.hear("/joints", name=["right"], position=[0.0])
    assert "lacks left" in car.problem("steering")


# The scan.


def scanned(ranges, *span, lidar=None, **fields):
    link, driver = connect("ackermann", robot="f1tenth", lidar=lidar or {})
    link.callbacks["/scan"](messages.scan(1, ranges, *span, **fields))
    return link.signals["scan"], dict(driver.problems())


def slope(angles):
    return 5 + np.asarray(angles)


@pytest.mark.parametrize(
    ("first", "last", "count", "lidar", "to_body"),
    [
        (-2.35, 2.35 - 4.7 / 1080, 1080, {}, lambda turns: turns),
        (2.36, -2.36, 700, {}, lambda turns: turns),
        (-2.36, 2.36, 700, {"upside_down": True}, lambda turns: -turns),
        (0.0, 6.27, 450, {"yaw": math.pi}, lambda turns: turns - math.pi),
        (-2.35, 2.35, 60, {}, lambda turns: turns),
    ],
)
def test_any_lidar_gives_the_robots_beams_from_right_to_left(first, last, count, lidar, to_body):
    beams, problems = scanned(slope(to_body(np.linspace(first, last, count))), first, last, lidar=lidar)
    assert (beams, problems) == (pytest.approx(slope(F1TENTH.lidar.angles), abs=0.045), {})


def test_no_echo_is_free_but_no_reading_is_not_and_a_thin_pole_is_kept():
    ranges = np.full(1081, 4.0)
    for beam, value in enumerate([math.inf, 65.5, math.nan, 0, 0.01, -math.inf], 1):
        ranges[20 * beam - 6 : 20 * beam + 7] = value
    ranges[203], ranges[300] = 1.5, math.nan
    beams = scanned(ranges)[0]
    assert beams[[2, 4, 6, 8, 10, 12, 20, 30]] == pytest.approx([10, 10, 0, 0, 0, 0.001, 1.5, 4])
    assert scanned(ranges, range_max=5.0)[0][2] == 5


@pytest.mark.parametrize(
    ("arguments", "fields", "check", "reason"),
    [
        (([],), {}, "scan", "no valid range"),
        (([math.nan] * 500,), {}, "scan", "no valid range"),
        (([3] * 500, math.nan), {}, "scan", "no valid range"),
        (([3] * 500, -1.57, 1.57), {}, "scan", "no ray near -135°"),
        (([3] * 500,), {"frame": "map"}, "frames", "not the lidar's own"),
        (([3] * 500,), {"lidar": {"frame": "front"}}, "frames", "'laser', not 'front'"),
    ],
)
def test_a_scan_that_cannot_serve_is_lost(arguments, fields, check, reason):
    beams, problems = scanned(*arguments, **fields)
    assert np.isnan(beams).all() and reason in problems[check]
