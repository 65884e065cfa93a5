"""The unrolled guard, which the robot runs, against the array code, which the simulated evidence is about."""

import itertools

import helpers
import numpy as np
import pytest
import torch

from handrail.formats.arrays import indices
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.unroll import EXPRESSIONS, unroll

AWKWARD = np.array([np.nan, -np.inf, -2.5, -1, -0.0, 0, 0.25, 1, 3, np.inf])
LOGIC = {"invert", "bitwise_and", "bitwise_or", "logical_and", "logical_or"}


@pytest.mark.parametrize("name", sorted({*EXPRESSIONS, "clip"} - {"truncate"}))
def test_each_operation_equals_numpy_on_awkward_numbers(name):
    operation = getattr(np, name)
    values = [False, True] if name in LOGIC else AWKWARD
    arguments = np.array(list(itertools.product(values, repeat=getattr(operation, "nin", 3)))).T
    with np.errstate(all="ignore"):
        expected, found = operation(*arguments), unroll(operation, *arguments)(*arguments)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x[0] > 0 else -x, "branches"),
        (lambda x: x if x[0, 0] == 0 else -x, "branches"),
        (np.tanh, "tanh cannot"),
        (np.nan_to_num, "nan_to_num cannot"),
        (lambda x: x**3, "power cannot"),
        (lambda x: x.astype(bool), "astype cannot"),
        (lambda x: np.maximum(x, 0, out=x), "in place"),
        (lambda x: x.max(-1, initial=5.0), "initial value"),
        (lambda x: x.sum(-1, where=np.array([False])), "mask"),
    ],
)
def test_what_cannot_be_unrolled_is_refused_at_once(function, message):
    with pytest.raises(TypeError, match=message):
        unroll(function, np.ones((1, 1)))


@pytest.mark.parametrize("function", [lambda x: 1.0 * indices(x), lambda x: 1.0 * x.any(-1)])
def test_conversions_round_as_numpy_does(function):
    values = np.array([[1.7, -2.5, 0]])
    assert unroll(function, values)(values).tolist() == function(values).tolist()


def test_an_argument_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="unpack"):
        unroll(np.negative, np.ones((1, 3)))(np.ones((2, 3)))


@pytest.mark.parametrize("control", ["body_rates", "motor_speeds"])
def test_the_unrolled_guard_equals_the_array_code_in_reckless_flight_with_faults(control):
    env, rng, rungs = helpers.env(helpers.robot(control=control), 8, guard=True), np.random.default_rng(0), set()
    robot = env.task.robot
    guard, pilot, clock = Guard(robot, env.task.goals), robot.reckless(8, rng), np.zeros((8, 1), np.float32)
    (admit, check), memory = guard.for_one_robot(), guard.new_memory(8)
    for step in range(300):
        signals = {name: value.numpy().copy() for name, value in env.sense().items() if f"good_{name}" in memory}
        command, clock = pilot.step(signals, clock)
        env.step(torch.from_numpy(command))
        ages = {signal.name: rng.uniform(0, 0.012, (8, 1)).astype(np.float32) for signal in robot.signals}
        age, stop = ages["position"].copy(), np.arange(8)[:, None] == 0
        if step > 100:  # Each robot but the first two has a fault of its own from here on.
            for row, values in enumerate([command, *signals.values()], 2):
                values[row, 0] = rng.choice([np.nan, np.inf, -1e30])

        admitted, _ = guard.admit(memory, signals, ages)
        after, sent, report = guard.check(admitted, command, age, stop)
        for row in range(8):
            one = [{name: value[[row]] for name, value in group.items()} for group in (memory, signals, ages)]
            found_after, found_sent, found = check(admit(*one)[0], command[[row]], age[[row]], stop[[row]])
            assert (found.rung[0], found.cause[0]) == (report.rung[row], report.cause[row])
            np.testing.assert_allclose(found_sent[0], sent[row], rtol=1e-3, atol=1e-3)
            np.testing.assert_allclose(found.margins[0], report.margins[row], rtol=1e-3, atol=2e-3)
            assert all(np.allclose(found_after[name][0], after[name][row], rtol=1e-3, atol=1e-3) for name in after)
        memory, rungs = after, rungs | set(report.rung.tolist())
    assert rungs >= set(Rung) - {Rung.POLICY}
