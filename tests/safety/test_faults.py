import pytest

from handrail.safety.faults import ALARMS, OF_THE_POLICY
from handrail.safety.ladder import Rung

from .bench import NAN, SENSORS, Bench

RUNGS = dict.fromkeys(ALARMS, Rung.HOLD) | {
    **dict.fromkeys(("leaning_on_guard", "start_failed", "stop_requested"), Rung.PARK),
    "guard_failed": Rung.BLIND,
}


@pytest.mark.parametrize("name", ALARMS)
def test_each_alarm_has_its_rung_and_latches_at_once_unless_it_is_a_phase(name):
    bench = Bench()
    assert bench.step(alarms=[name]) == (RUNGS[name], name)
    assert bench.guard.latched(bench.memory) == (() if name in ("paused", "starting") else (name,))


def test_the_faults_that_a_manual_command_clears_only_hold():
    faults = Bench().guard.faults
    assert {faults[name].rung for name in OF_THE_POLICY} == {Rung.HOLD}


@pytest.mark.parametrize(
    ("name", "periods", "rung"),
    [
        ("battery", 150, Rung.PARK),
        ("temperature", 150, Rung.PARK),
        ("second_position", 25, Rung.PARK),
        ("obstacle", 13, Rung.HOLD),
    ],
)
def test_each_optional_sensor_may_be_silent_for_a_time_of_its_own(name, periods, rung):
    bench = Bench(sensors=[name], period=0.02)
    silent = {name: [NAN] * 3 if isinstance(SENSORS[name], list) else NAN}
    bench.step()
    assert bench.step(times=periods - 1, **silent) == (Rung.POLICY, "none")
    assert bench.step(times=2, **silent) == (rung, f"{name}_lost")
