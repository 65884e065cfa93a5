"""The unrolled guard, which the robot runs, against the array code, which the simulated evidence is about."""

import helpers
import numpy as np
import pytest
import torch

from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung

SENSORS = ["battery", "temperature", "second_position", "obstacle"]


def gauges(position, step):
    """Each of the optional sensors, which sooner or later gives one of the robots something to complain of."""
    worsening = step / 300 * np.eye(8, dtype=np.float32)[:, :, None]
    return {
        "battery": 0.5 - worsening[1],
        "temperature": 50 + 50 * worsening[1],
        "second_position": position + 0.5 * worsening[2],
        "obstacle": position + 9 * (1 - 4 * worsening[3]).clip(0, 1),
    }


@pytest.mark.parametrize(
    ("control", "sensors"), [("body_rates", []), helpers.long("motor_speeds", []), ("attitude", SENSORS)]
)
def test_the_unrolled_guard_equals_the_array_code_in_reckless_flight_with_faults(control, sensors):
    robot, rng, rungs, faults = helpers.robot(control=control, sensors=sensors), np.random.default_rng(0), set(), set()
    env = helpers.env(robot, 8, guard=True)
    guard, pilot, clock = Guard(robot, env.task.goals), robot.reckless(8, rng), np.zeros((8, 1), np.float32)
    (admit, check), memory = guard.for_one_robot(), guard.new_memory(8)
    for step in range(300):
        signals = {name: value.numpy().copy() for name, value in env.sense().items() if f"good_{name}" in memory}
        command, clock = pilot.step(signals, clock)
        env.step(torch.from_numpy(command))
        ages = {signal.name: rng.uniform(0, 0.012, (8, 1)).astype(np.float32) for signal in guard.screen.signals}
        age, alarms = ages["position"].copy(), np.zeros((8, len(ALARMS)), bool)
        alarms[0, step // 20 % len(ALARMS)] = True
        optional = gauges(signals["position"], step)
        if step > 100:  # Each robot but the first two has a fault of its own from here on.
            for row, values in enumerate([command, *signals.values()], 2):
                values[row, 0] = rng.choice([np.nan, np.inf, -1e30])

        signals |= {name: optional[name] for name in sensors}
        admitted, _ = guard.admit(memory, signals, ages)
        after, sent, report = guard.check(admitted, command, age, alarms)
        for row in range(8):
            one = [{name: value[[row]] for name, value in group.items()} for group in (memory, signals, ages)]
            found_after, found_sent, found = check(admit(*one)[0], command[[row]], age[[row]], alarms[[row]])
            assert (found.rung[0], found.cause[0]) == (report.rung[row], report.cause[row])
            assert found.present[0].tolist() == report.present[row].tolist()
            np.testing.assert_allclose(found_sent[0], sent[row], rtol=1e-3, atol=1e-3)
            np.testing.assert_allclose(found.margins[0], report.margins[row], rtol=1e-3, atol=2e-3)
            remembered = np.concatenate([found_after[name][0] for name in after])
            assert np.allclose(remembered, np.concatenate([after[name][row] for name in after]), rtol=1e-3, atol=1e-3)
        memory, rungs = after, rungs | set(report.rung.tolist())
        faults.update(guard.named(report.present.any(0)[None]))
    assert rungs >= set(Rung) - {Rung.POLICY}
    assert faults >= {*ALARMS, *(["battery_low", "overheated", "position_drifted", "obstacle_near"] if sensors else [])}
