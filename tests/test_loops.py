"""The nodes' two loops on an injected clock."""

import helpers
import numpy as np
import pytest
import torch

from handrail.evaluation import faults
from handrail.evaluation.subject import Subject
from handrail.real.loops import GuardLoop, Observation, PolicyLoop
from handrail.safety.ladder import Rung

PERIOD = 10_000_000
STATE = {"position": [0, 0, 2], "orientation": [0, 0, 0, 1], "linear_velocity": [0] * 3, "angular_velocity": [0] * 3}
HOVER = np.array([9.81, 0, 0, 0])


class Clock:
    def __init__(self, start=0):
        self.loop, self.now = GuardLoop(helpers.robot(), ()), start

    def tick(self, state=STATE):
        self.now += PERIOD
        self.loop.receive(state, self.now)
        self.observation, overdue = self.loop.tick(self.now)
        return overdue

    def answer(self, command=HOVER, behind=0):
        return self.loop.answer(self.observation.number - behind, command, self.now + 1000)

    def healthy(self, periods=3):
        for _ in range(periods):
            self.tick()
            decision = self.answer()
        return decision


def test_nothing_is_sent_before_the_state_and_the_policy_are_heard():
    clock = Clock()
    assert (clock.tick({"position": [0, 0, 2]}), clock.observation) == (None, None)
    assert clock.loop.waiting_for == ["orientation", "linear_velocity", "angular_velocity", "policy"]
    assert [clock.tick() for _ in range(10)] == [None] * 10
    assert clock.answer().rung == Rung.POLICY
    assert clock.loop.waiting_for == []


@pytest.mark.parametrize(
    ("state", "command", "cause"),
    [(STATE, HOVER * np.nan, "command_invalid"), (STATE | {"position": [np.nan] * 3}, HOVER, "position_lost")],
)
def test_a_fault_before_the_start_starts_nothing_and_does_not_latch(state, command, cause):
    clock = Clock()
    assert {(clock.tick(state), clock.answer(command)) for _ in range(100)} == {(None, None)}
    assert clock.loop.waiting_for == [f"the end of {cause}"]
    assert clock.healthy(1).rung == Rung.POLICY


@pytest.mark.parametrize("uptime", [0, 400 * 86_400 * 10**9], ids=["just booted", "after 400 days"])
def test_a_dead_policy_gives_way_to_the_backup_in_three_periods(uptime):
    clock = Clock(uptime)
    clock.healthy()
    assert clock.tick() is None
    assert clock.tick().rung == Rung.POLICY
    assert clock.tick()[1:3] == (Rung.HOLD, "command_stale")
    assert clock.observation.restart


def test_a_silent_sensor_is_lost_after_five_periods():
    clock, rungs = Clock(), []
    clock.healthy()
    for _ in range(5):
        clock.tick({name: value for name, value in STATE.items() if name != "position"})
        rungs.append(clock.answer().rung)
    assert rungs == [Rung.POLICY] * 4 + [Rung.BLIND]


def test_repeated_reordered_and_invented_answers_are_dropped():
    clock = Clock()
    clock.healthy()
    assert [clock.answer([16, 0, 0, 0], behind) for behind in (0, 1, -5)] == [None] * 3
    clock.tick()
    assert clock.tick().command[0].tolist() == pytest.approx(HOVER)


@pytest.mark.parametrize(("behind", "rung"), [(1, Rung.POLICY), (2, Rung.HOLD)])
def test_a_late_answer_is_as_old_as_its_observation(behind, rung):
    clock = Clock()
    clock.healthy()
    for _ in range(20):
        decision = clock.tick()
        assert clock.answer(behind=behind) is None
    assert decision.rung == rung


def test_a_slow_policy_is_not_started():
    clock = Clock()
    for _ in range(20):
        assert clock.tick() is None
        assert clock.answer(behind=4) is None


@pytest.mark.parametrize("command", [[9.81, 0, 0], [], [9.81, 0, 0, 1e300]])
def test_a_malformed_command_calls_the_backup(command):
    clock = Clock()
    clock.healthy()
    clock.tick()
    assert clock.answer(command)[1:3] == (Rung.HOLD, "command_invalid")


def test_the_policy_is_told_what_was_really_sent():
    clock = Clock()
    clock.tick()
    clock.answer([30, 0, 0, 0])
    clock.tick()
    assert clock.observation.signals["last_thrust"].item() == pytest.approx(16.8)


def test_stop_parks_for_good():
    clock = Clock()
    clock.healthy()
    clock.loop.stop()
    assert clock.healthy(50)[1:3] == (Rung.PARK, "stop_requested")


def test_restart_clears_the_policys_memory():
    class Counting:
        memory_size = 1

        def step(self, signals, memory):
            return memory, memory + 1

    loop = PolicyLoop(Counting())
    assert [loop.answer(Observation(0, restart, {})).item() for restart in (False, False, True, False)] == [0, 1, 0, 1]


@pytest.mark.parametrize("index", range(4))
def test_each_injected_fault_ends_safely_and_does_harm_without_the_guard(index):
    subject = Subject.find("zoo:drone-hover")
    outcome = faults.inject(subject, faults.scenarios(subject)[index])
    assert outcome.passed
    assert outcome.unguarded.violated


@pytest.mark.parametrize(
    "arrives",
    [
        lambda tick, name: not 200 <= tick < 230,
        lambda tick, name: tick % 30 < 22,
        lambda tick, name: tick % 6 == 0,
        lambda tick, name: tick < 200 or name != "angular_velocity",
    ],
    ids=["one gap", "gaps again and again", "too slow", "no gyro"],
)
def test_trouble_with_the_state_ends_in_a_soft_landing(arrives):
    env = helpers.env()
    loop, policy = GuardLoop(env.task.robot, env.task.goals), PolicyLoop(Subject.find("zoo:drone-hover").file)
    for tick in range(1500):
        signals = {name: value.numpy() for name, value in env.sense().items() if arrives(tick, name)}
        loop.receive(signals, tick * PERIOD)
        observation, _ = loop.tick(tick * PERIOD)
        decision = loop.answer(observation.number, policy.answer(observation), tick * PERIOD)
        truth = env.step(torch.from_numpy(decision.command)).truth
    assert (decision.rung, decision.cause) == (Rung.CUT, "parked")
    assert 0 < truth["touchdown_speed"] < 1


def test_a_cut_in_mid_air_does_not_pass_for_parking():
    subject = Subject.find("zoo:drone-hover")
    scenario = faults.Scenario("no_attitude", "", 8, (Rung.CUT,), silenced=("orientation",))
    outcome = faults.inject(subject, scenario)
    assert (outcome.guarded.causes[-1], outcome.guarded.violated, outcome.passed) == ("orientation_gone", True, False)
