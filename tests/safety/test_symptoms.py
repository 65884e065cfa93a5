import pytest
from pytest import approx

from handrail.safety.ladder import Rung
from handrail.safety.quadrotor.backup import QuadrotorBackup

from .bench import DOUBLE, NOISELESS, SENSORS, Bench, G, craft, pitched, plain, robot, rows

BODY = robot(sensors=list(SENSORS))
BACKUP = QuadrotorBackup(BODY, DOUBLE)
GUST, WEAKEST = BODY.envelope.wind_push, BODY.randomisation.lift.low
LOW, ON_ITS_SIDE = [0, 0, 0.199], [[1, 0, 0], [0, 1, 0], [0, 0, 0.299]]


def found(state=(), age=0, **changes):
    estimate = craft(**changes)
    state = rows(SENSORS | {"second_position": plain(estimate.position)} | dict(state))
    flags = BACKUP.symptoms(estimate, state, rows(dict.fromkeys(SENSORS, age)))
    assert flags.keys() == BACKUP.faults.keys()
    return {name for name, flag in flags.items() if flag.item()}


@pytest.mark.parametrize(
    ("name", "sick", "just_not"),
    [
        ("pushed", {"push": [0, GUST + 1.01]}, [{"push": [0, GUST + 1]}, {"position": LOW}]),
        (
            "thrust_weak",
            {"learned_lift": 0.929 * WEAKEST, "rates_b": [0, 0, 0.99], "remembered": {"ringing": 0.49}},
            [{"learned_lift": 0.93 * WEAKEST}, {"rates_b": [0, 0, 1]}, {"remembered": {"ringing": 0.5}}],
        ),
        ("contact", {"struck": True, "position": [0, 0, 0.2]}, [{"struck": False}, {"position": LOW}]),
        ("velocity_inconsistent", {"discord": [0, 0.322, 0]}, [{"discord": [0, 0.321, 0]}]),
        ("position_jumped", {"jumped": True}, [{"jumped": False}]),
        (
            "crashed",
            {"position": LOW, "rotation": ON_ITS_SIDE},
            [
                {"position": [0, 0, 0.2]},
                {"rotation": [[1, 0, 0], [0, 1, 0], [0, 0, 0.3]]},
                {"remembered": {"unplaced": 0.1}},
                {"oriented": False},
            ],
        ),
        (
            "position_drifted",
            {"state": {"second_position": [0.301, 0, 2]}},
            [{"state": {"second_position": [0.3, 0, 2]}}],
        ),
        (
            "position_drifted",
            {"state": {"second_position": [0.51, 0, 2]}, "velocity": [2, 0, 0], "age": 0.1},
            [{"state": {"second_position": [0.49, 0, 2]}}],
        ),
        ("position_drifted", {"state": {"second_position": [1, 0, 2]}, "age": 0.49}, [{"age": 0.5}]),
        ("obstacle_near", {"state": {"obstacle": [0.3, 0, 2]}}, [{"state": {"obstacle": [0.301, 0, 2]}}]),
        ("obstacle_near", {"state": {"obstacle": [1, 0, 2]}, "velocity": [2, 0, 0]}, [{"velocity": [-2, 0, 0]}]),
    ],
)
def test_each_symptom_needs_every_one_of_its_conditions(name, sick, just_not):
    assert found(**sick) == {name}
    assert [found(**sick | change) for change in just_not] == [set()] * len(just_not)


@pytest.mark.parametrize(
    ("sensor", "levels", "warning", "fault"),
    [
        ("battery", (0.3, 0.29, 0.2, 0.19), "battery_falling", "battery_low"),
        ("temperature", (60, 61, 70, 71), "running_hot", "overheated"),
    ],
)
def test_a_gauge_warns_at_one_level_and_parks_after_a_second_past_the_next(sensor, levels, warning, fault):
    assert [found({sensor: level}) for level in levels] == [set(), {warning}, {warning}, {warning, fault}]
    bench = Bench(sensors=[sensor], period=0.02)
    assert bench.step(times=49, **{sensor: levels[-1]}) == (Rung.POLICY, "none")
    assert bench.step(**{sensor: levels[-1]}) == (Rung.PARK, fault)


def test_a_second_source_that_disagrees_for_a_quarter_second_discredits_the_position():
    bench = Bench(sensors=["second_position"])
    assert bench.step(times=24, second_position=[1, 0, 2]) == (Rung.POLICY, "none")
    assert bench.step(second_position=[1, 0, 2]) == (Rung.BLIND, "position_drifted")
    bench.step(position=[1, 0, 2])
    assert plain(bench.admitted["position"]) == [0, 0, 2]


def test_a_second_source_that_falls_silent_does_not_blind_the_landing():
    bench = Bench(sensors=["second_position"], period=0.02)
    bench.step()
    for step in range(100):
        verdict = bench.step(position=[0, 0, 2 - step / 100], linear_velocity=[0, 0, -0.5], second_position=[1e9] * 3)
    assert verdict == (Rung.PARK, "second_position_lost")


def test_a_craft_that_lies_overturned_for_a_tenth_of_a_second_is_switched_off():
    bench, overturned = Bench(continuous=True), {"position": [0, 0, 0], "orientation": [1, 0, 0, 0]}
    assert bench.step(times=9, **overturned)[0] == Rung.FILTER
    assert bench.step(**overturned) == (Rung.CUT, "crashed")


@pytest.mark.parametrize(
    ("changes", "rates"),
    [
        ({}, {}),
        ({"velocity": [0.1, 0, 0]}, {}),
        ({"velocity": [0, 0.6, 0]}, {"position": 10}),
        ({"thrust": G - 1, "position": [0, 0, 0.2]}, {"position": 10, "linear_velocity": 10}),
        ({"thrust": G - 1, "position": LOW, "rotation": pitched(0.2)}, {}),
        ({"thrust": G + 2, "position": LOW}, {"position": 20, "linear_velocity": 20}),
        ({"rates_b": [1, 0, 0], "sent_rates": [1, 0, 0]}, {"orientation": 20}),
        ({"sent_rates": [0, 1, 0]}, {"orientation": 10, "angular_velocity": 20}),
    ],
    ids=["hover", "creep", "glide", "sink", "standing", "lift-off", "steady turn", "turn asked for"],
)
def test_how_often_a_second_each_signal_must_change_by_5_cm_or_10_cm_a_second_or_3_degrees(changes, rates):
    assert plain(BACKUP.restlessness(craft(**changes))) == approx(NOISELESS | rates)


def test_a_signal_without_noise_is_never_called_frozen():
    backup = QuadrotorBackup(robot(noise=NOISELESS | {"position": 0.001}), DOUBLE)
    assert backup.restlessness(craft()).keys() == {"position"}
