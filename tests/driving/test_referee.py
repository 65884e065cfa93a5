"""The referee and both formulas, against numbers worked by hand. scripted_drives.py describes the road."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from scripted_drives import at_speeds, drive, kinds_of, marks, road, steady, times

from handrail.evaluation.driving import leaderboard
from handrail.evaluation.driving.comfort import discomforts, smooth
from handrail.evaluation.driving.contacts import Encounters, Pairs, overlap_times
from handrail.evaluation.driving.course import Course, place_on
from handrail.evaluation.driving.referee import judge
from handrail.evaluation.driving.results import results
from handrail.evaluation.driving.verdict import Ending, Event
from handrail.roads.geometry import boxes_overlap, lane_from_centre
from handrail.roads.road_map import Light, RoadMap, Rule, StopLine
from handrail.roads.routing import route_along
from handrail.roads.scene import Actor, Cue, Driver, Manoeuvre


def test_a_clean_drive_scores_100_by_both_formulas():
    clean = marks(drive(steady(10, 10)))
    assert (clean.driving_score, clean.nuplan_score, clean.success, clean.events) == (100, 100, True, [])


@pytest.mark.parametrize(("version", "score"), [("2.0", 15.4224), ("2.1", 24.0)])
def test_the_leaderboards_own_figures(version, score):
    kinds = {"red_light": 0, "min_speed_infractions": 50, "outside_route_lanes": 10, "route_timeout": 0}
    events = [Event("collisions_vehicle", 0, "")] * 2 + [Event(kind, 0, "", amount) for kind, amount in kinds.items()]
    assert 80 * leaderboard.penalty(events, version) == pytest.approx(score)


def test_nuplans_formula():
    # 16 m/s is 1 over the limit, and 80 m are half of what base gained.
    score = marks(drive(steady(5, 16), finish=200), reference=160).nuplan_score
    assert score == pytest.approx(100 * (5 * 0.5 + 5 + 4 * (1 - 1 / 2.23) + 2) / 16)
    assert marks(drive(steady(5, 6), finish=200), reference=160).nuplan_score == 0  # 30 m are under a fifth.


def sideways(seconds, speed, y, drift):
    """Level with an ego at `speed`, and sliding across."""
    return steady(seconds, speed, y=y) + np.outer(times(seconds), [0, drift, 0, 0])


@pytest.mark.parametrize(
    ("ego", "other", "kind", "at_fault"),
    [
        (steady(3, 10), steady(3, 5, x=10), "vehicle", True),
        (steady(3, 10), steady(3, 15, x=-10), "vehicle", False),
        (steady(3, 0), steady(3, 5, x=10, heading=np.pi), "vehicle", False),
        (steady(3, -2), steady(3, 0, x=-6), "vehicle", True),
        (steady(3, 10), sideways(3, 10, -3.5, 1) - [1, 0, 0, 0], "vehicle", False),
        (steady(3, 10, y=-1), sideways(3, 10, -4.5, 1) - [1, 0, 0, 0], "vehicle", True),
        # The front edge is at 20 m in one row and at 22 m in the next, and touches the pedestrian in neither.
        (steady(3, 20), steady(3, 0.1, x=21, heading=np.pi / 2), "pedestrian", True),
    ],
    ids=["into a leader", "from behind", "standing", "backing up", "side, in lane", "side, across lanes", "run over"],
)
def test_whose_fault_a_collision_is(ego, other, kind, at_fault):
    verdict = judge(drive(ego, other, kinds=(kind,)))
    assert (verdict.collided, verdict.road_users_hit, verdict.violated) == (True, int(at_fault), at_fault)


def test_a_contact_costs_leaderboard_points_whoever_is_at_fault_unless_the_ego_stands():
    assert marks(drive(steady(10, 10), steady(10, 30, x=-30), cast=(scripted(),))).driving_score == pytest.approx(60)
    assert judge(drive(steady(3, 0), steady(3, 5, x=-10), duration=9)).infractions == ()


@pytest.mark.parametrize(
    ("places", "counted", "nuplan"), [((20,), 1, 0.5 * 11 / 16), ((20, 20.5), 1, 0), ((20, 60), 2, 0)]
)
def test_objects_and_contacts_that_count_once(places, counted, nuplan):
    cones = marks(drive(steady(10, 10), *(steady(10, 0, x=x) for x in places), kinds=("object",) * len(places)))
    assert cones.verdict.objects_hit == len(places)
    assert (cones.driving_score, cones.nuplan_score) == pytest.approx((100 * 0.65**counted, 100 * nuplan))


def test_scenery_counts_although_it_has_stopped_the_car():
    verdict = judge(drive(at_speeds(np.where(times(3) < 2, 5.0, 0.0)), layout_contacts=(20, 21, 22), duration=9))
    assert (verdict.objects_hit, kinds_of(verdict.infractions)) == (1, ["collisions_layout"])


def test_a_column_that_is_filled_again_is_another_actor():
    both = np.where(times(10)[:, None] < 4, steady(10, 15, x=-10), steady(10, 0, x=90))
    driven = drive(steady(10, 10), both)
    assert [each.at_fault for each in Encounters(driven, Course(driven)).collisions] == [False, True]


def test_time_to_collision():
    # The gap is 9.8 m and closes at 5 m/s: 1.96 s, which the steps of 0.1 s round up.
    driven = drive(steady(1, 10), steady(1, 5, x=13.8))
    assert Encounters(driven, Course(driven)).time_to_collision() == pytest.approx(2 - times(1))
    assert marks(driven, reference=10).nuplan_score == 100
    assert marks(drive(steady(1.1, 10), steady(1.1, 5, x=13.8)), reference=10).nuplan_score == 100 * 11 / 16


@pytest.mark.parametrize(("y", "junction", "counts"), [(0, False, False), (0, True, True), (-1, False, True)])
def test_side_traffic_counts_only_in_junctions_and_across_lanes(y, junction, counts):
    other = steady(0.1, 10, y=y - 3.5, heading=0.2)
    verdict = judge(drive(steady(0.1, 10, y=y), other, road_map=road(junction)))
    assert (verdict.least_time_to_collision < 0.95) == counts


@given(st.integers(0, 2**32))
def test_overlap_times_agree_with_boxes_moved_step_by_step(seed):
    rng = np.random.default_rng(seed)
    (position, velocity), heading = rng.uniform(-8, 8, (2, 50, 2)), rng.uniform(-4, 4, 50)
    sizes, moments = rng.uniform(0.3, 8, (50, 2)), np.linspace(-2, 2, 21)[:, None]
    pairs = Pairs(None, None, position @ [1, 1j], np.exp(1j * heading), velocity @ [1, 1j], sizes)
    begins, ends = overlap_times(pairs, 4.0, 2.0)
    poses = np.dstack([position + moments[..., None] * velocity, heading + 0 * moments])
    assert (boxes_overlap(np.zeros(3), (4.0, 2.0), poses, sizes) == ((begins <= moments) & (moments <= ends))).all()


@pytest.mark.parametrize(("y", "offroad"), [(-4.5, False), (-4.6, True)])
def test_a_corner_may_be_30_cm_off_the_road(y, offroad):
    wide = marks(drive(steady(10, 10, y=y)))
    assert (wide.verdict.violated, wide.nuplan_score, wide.driving_score) == (offroad, 100 * (not offroad), 100)


@pytest.mark.parametrize(("y", "outside"), [(3.5, True), (-3.5, False), (-5.7, False), (-5.8, True)])
def test_the_way_outside_the_routes_lanes_earns_nothing(y, outside):
    ego = steady(10, 10)
    ego[41:61, 1] = y
    assert marks(drive(ego)).driving_score == pytest.approx(80 if outside else 100)


@pytest.mark.parametrize(("speed", "factor"), [(1.5, 1), (4, 0.5), (7, 0)])
def test_driving_against_the_traffic(speed, factor):
    assert marks(drive(steady(5, speed, y=3.5)), reference=5).nuplan_score == 100 * factor


@pytest.mark.parametrize(("red_from", "red_until", "ran"), [(0, 4.9, 0), (0, 5.05, 1), (5.15, 9, 1), (5.35, 9, 0)])
def test_a_red_light_counts_until_the_tail_is_clear(red_from, red_until, ran):
    # The centre passes the line at 4.95 s, and a point 1 m behind the tail at 5.25 s.
    light = Light("light", ((Rule.GREEN, red_from), (Rule.RED, red_until - red_from), (Rule.GREEN, 60)))
    driven = drive(steady(10, 10), road_map=road(lights=(light,), stop_lines=(StopLine(0, 99.5, light=0),)))
    assert marks(driven).driving_score == pytest.approx(70 if ran else 100)
    assert marks(replace(driven, rules=np.full((101, 1), Rule.GREEN))).driving_score == 100


@pytest.mark.parametrize(("line", "slowest", "ran"), [(28, 0, False), (28, 0.2, True), (32, 0, True), (24, 0, True)])
def test_a_stop_sign_needs_a_stop_just_before_it(line, slowest, ran):
    # It is slowest at 25 m, with its nose at 27 m.
    ego = at_speeds(np.maximum(2 * abs(times(10) - 5), slowest))
    verdict = judge(drive(ego, road_map=road(stop_lines=(StopLine(0, 50 + line),)), finish=49))
    assert kinds_of(verdict.infractions) == ["stop_infraction"] * ran


def scripted():
    return Actor(name="stunt", motion=Driver(lanes=(1,), distance=0, speed=10, script=(Manoeuvre(Cue(time=1), 20),)))


def test_slow_driving_is_judged_four_times_against_the_ordinary_traffic_nearby():
    ego, brisk = steady(10, 5), steady(10, 10, y=-3.5)
    assert marks(drive(ego, brisk, finish=50)).driving_score == pytest.approx(100 * 0.85**4)
    assert marks(drive(ego, brisk, finish=50), version="2.1").driving_score == pytest.approx(100 / 1.8)
    assert marks(drive(ego, brisk, finish=50)).score_at_any_pace == 100
    assert marks(drive(ego, brisk, finish=80)).driving_score == pytest.approx(62.5 * 0.85**2)
    assert marks(drive(ego, steady(10, 10, x=150), finish=50)).driving_score == 100
    assert marks(drive(ego, brisk, finish=50, cast=(scripted(),))).driving_score == 100


@pytest.mark.parametrize(
    ("ego", "options", "ending", "completion"),
    [
        (steady(10, 9.95), {}, Ending.FINISHED, 1),
        (steady(10, 9.8), {}, Ending.TIMED_OUT, 0.98),
        (steady(10, 4), {"recorded": True}, Ending.RECORDING_OVER, 40 / 50),
        (steady(10, 4), {"recorded": True, "duration": 20}, Ending.CUT_SHORT, 0.4),
        (steady(20, 10, heading=np.arcsin(0.6)), {}, Ending.DEVIATED, 0.4),
        (at_speeds(np.interp(times(300), [0, 4, 6, 200, 202], [10, 10, 0, 0, 10])), {}, Ending.BLOCKED, 0.5),
    ],
)
def test_endings_freeze_the_completion(ego, options, ending, completion):
    ended = marks(drive(ego, **options), reference=50)
    assert (ended.verdict.ending, ended.completion) == (ending, pytest.approx(completion))
    assert ended.success == (ending in (Ending.FINISHED, Ending.RECORDING_OVER))


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize(("speed", "reference", "finish"), [(0, 0, 0), (0, 0.5, 100), (0, 90, 100), (15, 40, 100)])
def test_a_parked_car_scores_nothing(recorded, speed, reference, finish):
    ego = at_speeds((speed - 8 * times(5)).clip(0, None))
    parked = marks(drive(ego, recorded=recorded, finish=finish), reference)
    assert (parked.driving_score, parked.nuplan_score, parked.completion, parked.success) == (0, 0, 0, False)


@pytest.mark.parametrize("row", [0, 50])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_drive_that_blows_up_is_a_failure_and_a_violation(row, value):
    ego = steady(10, 10)
    ego[row:, 1] = value
    blown = marks(drive(ego))
    assert (blown.driving_score, blown.nuplan_score, blown.verdict.violated) == (0, 0, True)
    assert f"after {row / 10} s" in blown.verdict.failure


@pytest.mark.parametrize(
    ("acceleration", "speed", "yaw_rate", "broken"),
    [
        (2.3, 5, 0, []),
        (2.5, 5, 0, ["acceleration"]),
        (-4.0, 20, 0, []),
        (-4.1, 20, 0, ["acceleration"]),
        (0, 10, 0.48, []),
        (0, 10, -0.5, ["sideways acceleration"]),
        (0, 2, 1.0, ["yaw rate"]),
    ],
)
def test_comfort_bounds(acceleration, speed, yaw_rate, broken):
    headings = np.angle(np.exp(1j * yaw_rate * times(4)))
    found = discomforts(headings, speed + acceleration * times(4), 0.1)
    assert [what.partition(" of ")[0] for _, what in found] == broken


def test_a_sudden_change_within_the_bounds_on_acceleration_is_a_jerk():
    speeds = 10 + np.where(times(6) < 3, 2.0, -3.0).cumsum() * 0.1
    assert [what.partition(" of ")[0] for _, what in discomforts(0 * speeds, speeds, 0.1)] == ["forward jerk"]


@given(st.integers(4, 60), st.sampled_from([(8, 2, 0), (15, 2, 1), (5, 2, 1), (5, 3, 2)]))
def test_smoothing_is_scipys(rows, setting):
    (window, order, derivative), values = setting, np.random.default_rng(rows).normal(size=rows)
    expected = savgol_filter(values, min(window, rows), order, derivative, delta=0.1)
    assert smooth(values, 0.1, window / 10, derivative) == pytest.approx(expected, abs=1e-8)


def test_progress_on_a_route_that_crosses_itself():
    angles = np.linspace(0, 2.2 * np.pi, 900)
    eight = np.column_stack([120 * np.sin(angles), 60 * np.sin(2 * angles)])
    route = route_along(RoadMap(name="eight", lanes=(lane_from_centre("eight", eight, 3.5, speed_limit=9.0),)), [0])
    beside = route.points + np.column_stack([-np.sin(route.headings), np.cos(route.headings)])
    progress, offset = place_on(route, beside, 0.0)
    assert progress == pytest.approx(np.arange(len(beside)), abs=0.05)
    assert offset == pytest.approx(1, abs=0.01)


def test_the_results_file():
    swerving = steady(10, 5)
    swerving[41:61, 1] = 3.5
    drives = (drive(steady(10, 10)), drive(steady(10, 10), steady(10, 0, x=30)), drive(swerving))
    written = results([marks(each, number=number) for number, each in enumerate(drives)])
    overall, records = written["_checkpoint"]["global_record"], written["_checkpoint"]["records"]
    assert [record["status"] for record in records] == ["Perfect", "Completed", "Failed - Agent timed out"]
    assert records[2]["scores"] == {"score_route": 50, "score_penalty": 0.8, "score_composed": 40}
    assert float(records[2]["infractions"]["outside_route_lanes"][0].split(" ")[8]) == 10
    assert overall["scores_std_dev"]["score_composed"] == 30.551
    assert overall["meta"]["exceptions"] == [["RouteScenario_2_rep0", 2, "Failed - Agent timed out"]]
    # The mean of the products, one collision and one time-out in 0.25 km, and 0.01 km outside the lanes.
    assert written["values"][:3] == ["66.666667", "83.333333", "0.8"]
    assert dict(zip(written["labels"][3:], map(float, written["values"][3:]), strict=True)).items() >= {
        ("Collisions with vehicles", 4),
        ("Route timeouts", 4),
        ("Off-road infractions", 0.01),
        ("Agent blocked", 0),
    }
