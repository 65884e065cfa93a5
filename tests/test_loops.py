"""The parts of the guard's loop, fed by hand. tests/test_faults.py runs them in closed loop."""

import os
import signal

import helpers
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.real import events
from handrail.real.events import SECOND, Observation, Setup
from handrail.real.guard_loop import GuardLoop
from handrail.real.inbox import Goals
from handrail.real.interrupts import deferred_interrupts
from handrail.real.log_names import unused_log
from handrail.real.pace import Pacer
from handrail.real.policy_file import PolicyFile
from handrail.real.policy_loop import PolicyLoop
from handrail.real.stamps import Stamps
from handrail.robots.quadrotor.robot import GOAL
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.phases import Order, Phase

PERIOD, MS, WALL = 10_000_000, 1_000_000, 1_800_000_000 * SECOND
STANDING = {"position": [0, 0, 0], "orientation": [0, 0, 0, 1], "linear_velocity": [0] * 3, "angular_velocity": [0] * 3}
ALOFT = STANDING | {"position": [0, 0, 2]}
HOVER = np.array([9.81, 0, 0, 0])
EXACT = dict.fromkeys(STANDING, 0)
"""No noise, so that constant signals do not count as frozen."""
METADATA = PolicyFile("zoo:drone-hover").metadata.to_json()


class Clock:
    def __init__(self, state=ALOFT, start=0, robot=None, **setup):
        self.loop, self.now, self.state = (
            GuardLoop(Setup(robot or helpers.robot(noise=EXACT), GOAL[:1], **setup)),
            start,
            state,
        )
        self.loop.handle(events.PolicyInfo(start, 0, "hover", "", METADATA))
        self.loop.handle(events.Control(start, True))

    def tick(self, state=None, lag=0):
        self.now += PERIOD
        signals = self.state if state is None else state
        self.loop.handle(events.Measured(self.now, signals, "/state", WALL + self.now - lag, WALL + self.now))
        self.observation, overdue, _ = self.loop.handle(events.Tick(self.now))
        return overdue

    def answer(self, command=HOVER, behind=0, after=MS):
        return self.loop.handle(events.Answer(self.now + after, self.observation.number - behind, command)).decision

    def healthy(self, periods=3, after=MS, **more):
        for _ in range(periods):
            self.tick(**more)
            decision = self.answer(after=after)
        return decision

    def request(self, name):
        return self.loop.handle(events.Request(self.now, name)).reply

    def checks(self):
        return [finding.check for finding in self.loop.preflight(self.now)]


def flying(**more):
    clock = Clock(self_arming=True, **more)
    assert clock.healthy().rung == Rung.POLICY
    return clock


def test_it_starts_disarmed_and_stays_so():
    clock = Clock(STANDING)
    assert {clock.healthy(1)[4:] for _ in range(200)} == {(Phase.DISARMED, None)}
    assert clock.checks() == []
    assert clock.request("arm").accepted
    assert clock.healthy(1).order is Order.ENGAGE


def test_a_craft_under_a_raised_floor_can_be_armed_without_a_goal():
    clock = Clock(STANDING, robot=helpers.robot(fence={"z": [1, 4]}))
    clock.healthy(100)
    assert clock.request("arm").accepted


@pytest.mark.parametrize(("gap", "checks"), [(49, ["deadman"]), (50, [])])
def test_a_deadman_that_only_speaks_while_held_is_let_go_by_silence(gap, checks):
    clock = Clock(STANDING)
    clock.healthy(100)
    for periods in (gap, 1):
        clock.loop.handle(events.Deadman(clock.now, True))
        clock.healthy(periods)
    assert clock.checks() == checks


def test_preflight_lists_every_failure_at_once():
    askew = STANDING | {"position": [9, 0, 0], "orientation": [1, 0, 0, 0], "acceleration": [0, 0, 9.81]}
    clock = Clock(askew, robot=helpers.robot(period=0.02, deadman=True))
    clock.loop.handle(events.Survey(0, (("thrust_map", "none is given"),), ("/command",)))
    for _ in range(40):
        clock.healthy(1, lag=2 * SECOND)
        clock.now += 3 * PERIOD
    expected = {"policy", "thrust_map", "publishers", "deadman_released", "rates", "clock", "placement", "quaternion"}
    assert set(clock.checks()) == expected | {"crashed"}
    reply = clock.request("arm")
    assert not reply.accepted
    assert all(f"{check}: " in reply.message for check in expected)
    assert "wxyz" in reply.message and "-2.000 s" in reply.message


@pytest.mark.parametrize(("lag", "thinking", "checks"), [(20, 9, []), (22, 9, ["latency"]), (31, 0, ["latency"])])
def test_latency_is_the_links_and_the_policys_together_against_the_30_ms_of_training(lag, thinking, checks):
    clock = Clock(STANDING)
    clock.healthy(100, after=thinking * MS, lag=lag * MS)
    assert clock.checks() == checks


@pytest.mark.parametrize(("every", "checks"), [(2, []), (3, ["rates"] * 4)])
def test_the_state_must_come_at_about_half_the_control_rate(every, checks):
    clock = Clock(STANDING)
    for step in range(121):
        clock.healthy(1, state={} if step % every else STANDING)
    assert clock.checks() == checks


def test_preflight_notes_the_limits_that_are_off_and_another_robot_file():
    clock = Clock(STANDING, robot=helpers.robot(sensors=["battery"], fence={"x": [-9, 9]}))
    notes = "\n".join(clock.loop.notes(0))
    assert "temperature, second_position, obstacle" in notes and "battery" not in notes
    assert "trained with other fence;" in notes


@pytest.mark.parametrize(("state", "command"), [(ALOFT, HOVER * np.nan), (ALOFT | {"position": [np.nan] * 3}, HOVER)])
def test_a_fault_before_a_simulation_arms_itself_starts_nothing_and_does_not_latch(state, command):
    clock = Clock(self_arming=True)
    assert {(clock.tick(state), clock.answer(command).order) for _ in range(100)} == {(None, None)}
    assert clock.healthy(1).rung == Rung.POLICY


def test_a_simulation_arms_itself_only_once():
    clock = flying()
    clock.request("kill")
    assert clock.request("reset").accepted
    assert clock.healthy(50)[4:] == (Phase.DISARMED, None)


@pytest.mark.parametrize("uptime", [0, 400 * 86_400 * SECOND], ids=["just booted", "after 400 days"])
def test_a_dead_policy_gives_way_to_the_backup_in_three_periods(uptime):
    clock = flying(start=uptime)
    assert clock.tick() is None
    assert clock.tick().rung == Rung.POLICY
    assert clock.tick()[1:3] == (Rung.HOLD, "command_stale")
    assert clock.observation.restart


def test_repeated_reordered_and_invented_answers_are_dropped():
    clock = flying()
    assert [clock.answer([16, 0, 0, 0], behind) for behind in (0, 1, -5)] == [None] * 3
    clock.tick()
    assert clock.tick().command[0].tolist() == pytest.approx(HOVER)


@pytest.mark.parametrize(("behind", "rung"), [(1, Rung.POLICY), (2, Rung.HOLD)])
def test_a_late_answer_is_as_old_as_its_observation(behind, rung):
    clock = flying()
    for _ in range(20):
        decision = clock.tick()
        assert clock.answer(behind=behind) is None
    assert decision.rung == rung


@pytest.mark.parametrize("command", [[9.81, 0, 0], [], [9.81, 0, 0, 1e300]])
def test_a_malformed_command_calls_the_backup(command):
    clock = flying()
    clock.tick()
    assert clock.answer(command)[1:3] == (Rung.HOLD, "command_invalid")


def test_the_policy_is_told_what_was_really_sent():
    clock = flying()
    clock.tick()
    clock.answer([30, 0, 0, 0])
    clock.tick()
    assert clock.observation.signals["last_thrust"].item() == pytest.approx(16.8)


def test_a_manual_command_overrides_the_policy_and_is_clipped_like_any_other():
    clock = flying()
    clock.loop.handle(events.Manual(clock.now, np.array([10, 0, 0, 5.0])))
    decision = clock.healthy(1)
    assert (decision.phase, decision.cause) == (Phase.MANUAL, "command_limit")
    assert decision.command[0].tolist() == [10, 0, 0, 1]


def test_a_shadow_run_decides_orders_nothing_and_does_not_latch():
    clock = Clock(shadow=True)
    decisions = [clock.healthy(), *(clock.tick() for _ in range(1000)), clock.healthy()]
    assert not any(clock.request(name).accepted for name in events.REQUESTS)
    assert {decision.order for decision in decisions if decision} == {None}
    assert [decision.rung for decision in (decisions[0], *decisions[-2:])] == [Rung.POLICY, Rung.HOLD, Rung.POLICY]


ARRAYS = st.lists(st.floats(), max_size=5).map(np.array)
ANY_EVENT = st.one_of(
    st.builds(events.Measured, st.just(0), st.dictionaries(st.sampled_from([*STANDING, "acceleration", "x"]), ARRAYS)),
    st.builds(events.Goal, st.just(0), st.fixed_dictionaries({"goal_position": ARRAYS})),
    st.builds(events.Answer, st.just(0), st.integers(0, 40), ARRAYS, st.integers(0, 1), st.none()),
    st.builds(events.Manual, st.just(0), ARRAYS),
    st.builds(events.Request, st.just(0), st.sampled_from([*events.REQUESTS, "fly"])),
    st.builds(events.Deadman, st.just(0), st.booleans()),
    st.builds(events.Control, st.just(0), st.booleans()),
    st.builds(events.PolicyInfo, st.just(0), st.integers(0, 1), st.just(""), st.just(""), st.text(max_size=5)),
)
SHARED = flying()


@given(st.lists(ANY_EVENT, max_size=30))
def test_whatever_is_heard_nothing_raises_and_every_command_is_finite(heard):
    clock = SHARED
    clock.now = 0  # A rewind, which is quicker than building a guard.
    clock.tick()
    for event in (events.Control(0, True), events.PolicyInfo(0, 0, "hover", "", METADATA)):
        clock.loop.handle(event)
    assert clock.healthy().phase is Phase.ACTIVE
    for event in heard:
        decisions = [clock.loop.handle(event._replace(now=clock.now)).decision, clock.tick({})]
        assert all(np.isfinite(decision.command).all() for decision in decisions if decision)
    assert clock.loop.last_error is None


def test_a_goal_stands_but_its_velocity_lapses():
    goals = Goals(helpers.robot(), GOAL)

    def at(seconds):
        return [value[0, 0] for value in goals.values(round(seconds * SECOND)).values()]

    goals.follow({"position": np.array([[-2, 0, 1]])}, Guard(helpers.robot()).backup)
    assert at(0) == [-2, 0, 0]
    goals.take(events.Goal(0, {"goal_position": [1, 0, 1], "goal_velocity": [2, 0, 0]}))
    assert (at(0.49), at(0.5)) == ([1, 2, 0], [1, 0, 0])
    goals.take(events.Goal(1, {"goal_position": [3, 0, 1]}))
    assert at(0.1) == [3, 0, 0]
    goals.forget()
    assert at(0.1) == [-2, 0, 0]


@pytest.mark.parametrize(
    ("stamps", "ages"),
    [
        ([1010, 1020, 1030, 1040], [0, 0, 0, 0]),
        ([1010, 1015, 1020, 1040], [0, 5, 10, 0]),
        ([1010, 1010, 1005, 1040], [0, None, None, 0]),
        ([0, 0, 1030, 1040], [None, None, 0, 0]),
        ([1010, 9020, 1030, 1040], [0, None, 0, 0]),
        ([1010, 9020, 9030, 9040], [0, None, 0, 0]),
        ([1010, 20, 30, 40], [0, None, 0, 0]),
        ([1010, 900, 901, 902], [0, None, None, None]),
    ],
    ids=["skew", "backlog", "repeats", "zeros", "one from the future", "step on", "step back", "old burst"],
)
def test_stamps_of_messages_that_arrive_every_10_ms(stamps, ages):
    judge = Stamps(PERIOD)
    found = [judge.age(stamp * MS, (1 + index) * PERIOD) for index, stamp in enumerate(stamps)]
    assert [age if age is None else round(age / MS) for age in found] == ages


def test_clocks_that_run_apart_never_add_up_to_an_age():
    judge = Stamps(PERIOD)
    assert max(judge.age(round(WALL + 0.9995 * step * PERIOD), step * PERIOD) for step in range(20_000)) < MS


def paced(state_period, offset, seconds=30):
    """The times of the ticks, and how old the state was at each."""
    pacer, now, state, ticks, ages = Pacer(0.01), 0, offset, [], []
    while now < seconds * SECOND:
        timer = now + pacer.wait(now)
        now, fresh = min(timer, state), state <= timer
        state += state_period * fresh
        if pacer.tick(now, fresh):
            ticks.append(now)
            ages.append(now - state + state_period)
    return np.array(ticks), np.array(ages)


@pytest.mark.parametrize("offset", [1, 3 * MS, 5 * MS, 9 * MS])
@pytest.mark.parametrize("state_period", [PERIOD, 9_990_000, 10_010_000, 4 * MS, MS, 2 * PERIOD, 7 * MS, 100 * SECOND])
def test_the_pacer_keeps_its_rate_and_locks_on_to_any_state_that_is_fast_enough(state_period, offset):
    ticks, ages = paced(state_period, offset)
    assert np.diff(ticks).mean() == pytest.approx(PERIOD, rel=0.005)
    assert np.diff(ticks).max() < 2 * PERIOD
    if state_period < 1.01 * PERIOD:
        assert not ages[200:].any()


def test_the_pacer_makes_up_no_ticks_after_a_stall():
    pacer = Pacer(0.01)
    assert [pacer.tick(now * MS, True) for now in (0, 10, 500, 501, 502, 510)] == [True, True, True, False, False, True]


def test_restart_clears_the_policys_memory():
    class Counting:
        memory_size = 1

        def step(self, signals, memory):
            return memory, memory + 1

    loop = PolicyLoop(Counting())
    assert [loop.answer(Observation(0, restart, {}))[0].item() for restart in (False, False, True, False)] == [
        0,
        1,
        0,
        1,
    ]


def test_a_signal_that_arrives_twice_at_once_is_one_request():
    with deferred_interrupts(2, echo=60) as requests:
        for number in (signal.SIGINT, signal.SIGINT, signal.SIGTERM):
            os.kill(os.getpid(), number)
    assert requests == [signal.SIGINT]


def test_a_lost_terminal_is_a_first_request_but_never_a_second():
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with deferred_interrupts(2) as requests:
        os.kill(os.getpid(), signal.SIGHUP)
        os.kill(os.getpid(), signal.SIGHUP)
    signal.signal(signal.SIGHUP, previous)
    assert requests == [signal.SIGHUP]


def test_a_restarted_guard_keeps_the_first_log(tmp_path):
    for expected in ("a.mcap", "a-2.mcap", "a-3.mcap"):
        path = unused_log(tmp_path / "a.mcap", "px4")
        assert path == tmp_path / expected
        path.touch()


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_not_there_is_refused_not_replaced_by_the_cpu(monkeypatch):
    import onnxruntime

    with pytest.raises(UserError, match="Valid: cpu, cuda, tensorrt"):
        PolicyFile("zoo:drone-hover", provider="tpu")
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        with pytest.raises(UserError, match="has only cpu"):
            PolicyFile("zoo:drone-hover", provider="cuda")
        monkeypatch.setattr(
            onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
        )
        with pytest.raises(UserError, match="could not start"):
            PolicyFile("zoo:drone-hover", provider="cuda")
