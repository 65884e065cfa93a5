"""At eight periods a second: settling takes 4 periods, engaging may take 40, and starting 480."""

import pytest

from handrail.safety.arming import Arming, Verdict
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED, Order, Phase

WELL, LATCHED = Verdict(Rung.POLICY, "none"), Verdict(Rung.HOLD, "command_stale", (), ("command_stale",))
IDLE = (Phase.DISARMED, Phase.YIELDED)
every_phase = pytest.mark.parametrize("phase", Phase, ids=lambda phase: phase.name)


def step(arming, times=1, verdict=WELL, granted=True, started=False, manual=False):
    for _ in range(times):
        arming.step(verdict, granted, started, manual)
    return arming.phase


def reach(phase, failsafe=False):
    """By way of a flight that passes through every phase."""
    arming = Arming(0.125, failsafe)
    moves = iter(
        [
            lambda: arming.arm(WELL, []),
            lambda: step(arming, 4),
            lambda: step(arming, started=True),
            lambda: arming.take_manually(WELL),
            lambda: step(arming),
            lambda: step(arming, granted=False),
        ]
    )
    while arming.phase is not phase:
        next(moves)()
    return arming


def outcome(arming):
    return arming.phase, arming.cause, arming.order, arming.unreset


@every_phase
def test_what_each_phase_orders_and_tells_the_guard(phase):
    arming = reach(phase)
    assert arming.order == {Phase.ENGAGING: Order.ENGAGE, **dict.fromkeys(ARMED, Order.SEND)}.get(phase)
    assert arming.alarms == {Phase.STARTING: {"starting"}, Phase.PAUSED: {"paused"}}.get(phase, set())


@pytest.mark.parametrize("phase", [*IDLE, Phase.ACTIVE, Phase.PAUSED])
def test_nothing_arms_or_resumes_by_itself(phase):
    assert step(reach(phase), 600, started=True, manual=True) is phase


@every_phase
def test_arming_engages_from_rest_and_resumes_from_a_pause(phase):
    arming = reach(phase)
    expected = {
        Phase.DISARMED: ([], Phase.ENGAGING),
        Phase.PAUSED: ([], Phase.ACTIVE),
        Phase.YIELDED: (["latched: control_lost; reset first"], phase),
    }
    assert (arming.arm(WELL, []), arming.phase) == expected.get(phase, ([f"already armed: {phase.value}"], phase))


def test_a_latched_fault_ends_a_start_in_a_pause_or_while_still_at_rest_without_power():
    moving, resting = reach(Phase.STARTING), reach(Phase.STARTING)
    assert step(moving, verdict=LATCHED, started=True) is Phase.PAUSED
    resting.step(LATCHED, True, False, False, at_rest=True)
    assert outcome(resting) == (Phase.DISARMED, "command_stale", Order.POWER_OFF, ("command_stale",))


@pytest.mark.parametrize(("cause", "order"), [("crashed", None), ("parked", Order.POWER_OFF)])
def test_a_robot_that_its_pilot_has_just_taken_is_not_killed(cause, order):
    arming = reach(Phase.ACTIVE)
    step(arming, verdict=Verdict(Rung.CUT, cause), granted=False)
    assert arming.order is order


def test_a_refusal_lists_every_reason():
    arming = reach(Phase.PAUSED)
    assert arming.arm(LATCHED, ["a", "b"]) == ["a", "b", "latched: command_stale; reset first"]
    assert arming.phase is Phase.PAUSED


def test_seizing_skips_the_start():
    arming = reach(Phase.DISARMED)
    arming.seize()
    assert (arming.phase, arming.order) == (Phase.ACTIVE, Order.SEND)


@pytest.mark.parametrize(("before", "waiting"), [(0, 0), (9, 0), (9, 10), (0, 39)])
def test_control_must_be_held_for_half_a_second_after_arming(before, waiting):
    arming = reach(Phase.DISARMED)
    step(arming, before)
    arming.arm(WELL, [])
    step(arming, waiting, granted=False)
    assert [step(arming, 3), step(arming)] == [Phase.ENGAGING, Phase.STARTING]


def test_a_robot_that_grants_no_control_in_five_seconds_is_given_up():
    arming = reach(Phase.ENGAGING)
    assert step(arming, 39, granted=False) is Phase.ENGAGING
    step(arming, granted=False)
    assert outcome(arming) == (Phase.DISARMED, "engage_failed", Order.POWER_OFF, ("engage_failed",))


def test_a_fault_while_engaging_leaves_the_robot_standing():
    arming = reach(Phase.ENGAGING)
    step(arming, verdict=Verdict(present=("goal_invalid", "pushed", "position_lost")))
    assert outcome(arming) == (
        Phase.DISARMED,
        "position_lost",
        Order.POWER_OFF,
        ("goal_invalid", "pushed", "position_lost"),
    )


@pytest.mark.parametrize("phase", [Phase.ENGAGING, *ARMED])
def test_control_that_was_taken_away_is_not_asked_for_again(phase):
    arming = reach(phase)
    step(arming, manual=True)
    step(arming, granted=False)
    assert outcome(arming) == (Phase.YIELDED, "control_lost", None, ("control_lost",))


def test_a_start_fails_after_a_minute_and_a_flight_does_not():
    arming = reach(Phase.STARTING)
    step(arming, 480)
    assert arming.alarms == {"starting"}
    step(arming)
    assert arming.alarms == {"starting", "start_failed"}
    step(arming, 600, started=True)
    assert arming.alarms == set()


@pytest.mark.parametrize("at_rest", [True, False])
@every_phase
def test_disarming_is_refused_in_motion_and_leaves_a_pilot_alone(phase, at_rest):
    arming, refused = reach(phase), phase in ARMED and not at_rest
    before = outcome(arming)
    assert bool(arming.disarm(LATCHED, at_rest)) == refused
    ended = (Phase.DISARMED, "disarmed", Order.POWER_OFF, ("command_stale",))
    assert outcome(arming) == (before if refused or phase in IDLE else ended)


@every_phase
def test_a_stop_parks_an_armed_robot_and_calls_off_an_engagement(phase):
    arming = reach(phase)
    before = outcome(arming)
    arming.stop()
    assert ("stop_requested" in arming.alarms) == (phase in ARMED)
    ended = (Phase.DISARMED, "disarmed", Order.POWER_OFF, ("stop_requested",))
    assert outcome(arming) == (ended if phase is Phase.ENGAGING else before)


@every_phase
def test_a_kill_is_obeyed_in_every_phase_and_repeated_twenty_times(phase):
    arming = reach(phase)
    arming.stop()
    arming.kill(LATCHED)
    step(arming, 19)
    assert (arming.phase, arming.order, arming.unreset[-2:]) == (
        Phase.DISARMED,
        Order.KILL,
        ("command_stale", "killed"),
    )
    step(arming)
    assert (arming.order, arming.alarms) == (None, set())


@every_phase
def test_a_guard_that_gives_up_hands_back_only_a_robot_that_it_has(phase):
    arming = reach(phase)
    before = outcome(arming)
    arming.give_up(LATCHED)
    ended = (Phase.YIELDED, "guard_failed", Order.HAND_BACK, ("command_stale", "guard_failed"))
    assert outcome(arming) == (before if phase in IDLE else ended)


@pytest.mark.parametrize(
    ("cause", "failsafe", "phase", "order"),
    [
        ("parked", True, Phase.DISARMED, Order.POWER_OFF),
        ("crashed", True, Phase.DISARMED, Order.KILL),
        ("orientation_gone", True, Phase.YIELDED, Order.HAND_BACK),
        ("orientation_gone", False, Phase.DISARMED, Order.KILL),
    ],
)
def test_a_cut_ends_the_run_as_gently_as_its_cause_allows(cause, failsafe, phase, order):
    arming = reach(Phase.ACTIVE, failsafe)
    step(arming, verdict=Verdict(Rung.CUT, cause, (), ("pushed", "parked")))
    assert outcome(arming) == (phase, cause, order, ("pushed",))


@every_phase
def test_a_reset_never_sets_the_robot_in_motion(phase):
    needless, needed = reach(phase), reach(phase)
    assert needless.reset(WELL) == needed.reset(LATCHED) == []
    assert (needless.phase, needless.unreset) == (Phase.DISARMED if phase in IDLE else phase, ())
    assert needed.phase is (Phase.PAUSED if phase in ARMED else needless.phase)


def test_a_reset_is_refused_while_the_cause_persists():
    arming = reach(Phase.ACTIVE)
    assert arming.reset(LATCHED._replace(present=("command_stale", "goal_invalid"))) == ["still present: command_stale"]
    arming.kill(LATCHED)
    assert arming.reset(Verdict(present=("command_stale",))) == ["still present: command_stale"]
    assert (arming.reset(Verdict()), arming.arm(Verdict(), [])) == ([], [])


def test_a_reset_cannot_call_off_a_landing():
    arming, refusal = reach(Phase.ACTIVE), ["the robot is parking; reset once it has"]
    assert arming.reset(Verdict(Rung.PARK)) == refusal
    arming.stop()
    assert arming.reset(WELL) == refusal


@every_phase
def test_a_manual_command_takes_over_an_armed_robot_unless_it_is_landing(phase):
    arming, takes = reach(phase), phase in (Phase.STARTING, Phase.ACTIVE, Phase.PAUSED)
    assert (arming.take_manually(Verdict(Rung.PARK)), arming.phase) == (False, phase)
    assert (arming.take_manually(LATCHED), arming.phase) == (takes, Phase.MANUAL if takes else phase)


def test_when_manual_commands_cease_the_backup_holds():
    arming = reach(Phase.MANUAL)
    assert [step(arming, 9, started=True, manual=True), step(arming)] == [Phase.MANUAL, Phase.PAUSED]
