import numpy as np
import pytest

from handrail.safety.ladder import NEVER, Fault, Ladder, Rung

FAULTS = {
    "cut": Fault(Rung.CUT, 0.03),
    "warning": Fault(Rung.POLICY, NEVER),
    "mild": Fault(Rung.FILTER, NEVER),
    "hold": Fault(Rung.HOLD, 0.03),
    "phase": Fault(Rung.HOLD, NEVER),
    "park": Fault(Rung.PARK),
    "patient": Fault(Rung.BLIND, 0.03, waits=True),
}
WELL = (Rung.POLICY, None)


def run(*periods):
    """The rung and the fault after each period, given the names of the faults that are present in it."""
    ladder, counters, verdicts = Ladder(FAULTS, 0.01, np.zeros(0)), np.zeros((1, len(FAULTS))), []
    for present in periods:
        counters, rung, fault = ladder.step(counters, np.array([[name in present.split() for name in ladder.names]]))
        verdicts.append((rung.item(), (None, *ladder.names)[int(fault.item())]))
    return verdicts


def test_the_rungs_count_up_from_zero_in_order_of_severity():
    assert [Rung(number).name for number in range(6)] == ["POLICY", "FILTER", "HOLD", "PARK", "BLIND", "CUT"]


def test_the_worst_fault_wins_and_on_one_rung_the_last_named():
    assert run("warning mild") == [(Rung.FILTER, "mild")]
    assert run("phase hold", "hold park phase") == [(Rung.HOLD, "phase"), (Rung.PARK, "park")]


def test_a_warning_changes_nothing_and_a_phase_never_latches():
    assert run("warning", *["phase"] * 99, "")[::100] == [WELL, WELL]


def test_a_fault_acts_at_once_and_latches_when_its_patience_is_spent():
    held = (Rung.HOLD, "hold")
    assert run("hold", "hold", "") == [held, held, WELL]
    assert run("hold", "hold", "hold", *[""] * 50) == [held] * 53
    assert run("park", "") == [(Rung.PARK, "park")] * 2


@pytest.mark.parametrize("name", ["patient", "cut"])
def test_one_that_waits_or_cuts_the_power_acts_only_once_latched(name):
    assert run(name, name, name, "") == [WELL, WELL] + [(FAULTS[name].rung, name)] * 2


@pytest.mark.parametrize(("healthy", "latches"), [(9, True), (11, False)])
def test_ten_healthy_periods_forgive_one_faulty_one(healthy, latches):
    assert (run(*(["hold"] + [""] * healthy) * 30)[-1] != WELL) == latches


def test_health_is_not_saved_up():
    assert run(*[""] * 50, "hold", "hold", "hold", "")[-1] == (Rung.HOLD, "hold")


def test_one_healthy_period_forgives_all_of_a_fault_that_cuts_the_power():
    assert set(run(*["cut", "cut", ""] * 10)) == {WELL}
