"""The quadrotor's own rows of the fault matrix, and the hardships that `stress` sweeps."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import moves, supply
from handrail.evaluation.faults.moves import change_signals, go_to, grant, read, sensing
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, expect, parks, refuses, stands
from handrail.evaluation.margins.hardship import GAIN, NOMINAL, Hardship, Hardships, forces, noisy, ranged
from handrail.evaluation.margins.levers import Noisier, Scaled, Shoved
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.formats.margins import EITHER
from handrail.safety.ladder import Rung

NOT_APPLICABLE = {13: "a quadrotor has no encoders"}
FAR_AWAY = np.full((1, 3), 1e3)
DRAWS = ("mass", "thrust", "rotor_lag", "rate_gain", "delay", "sensors' share", "wind")
"""The first of the built-in world's."""
SUBSTEP = 0.002
"""s, at most, in which it resolves a delay."""


def hardships(robot: Any) -> Hardships:
    def strike(world: Any, impulse: Array) -> None:
        world.truth["linear_velocity"][:, :2] += impulse / (robot.body.mass * world.truth["mass"])

    spreads = {name: np.full(3, spread) for name, spread in vars(robot.noise).items()}
    every_part, weight = range(len(robot.command_range.rest)), 9.81 * robot.body.mass
    each = [
        ranged(
            robot,
            DRAWS,
            "delay",
            "s",
            (0.0, 0.01, 0.02, 0.04, 0.06, 0.08, 0.12, 0.2),
            step=lambda _: robot.period / math.ceil(robot.period / SUBSTEP - 1e-9),
        ),
        ranged(robot, DRAWS, "mass", NOMINAL, (1.0, 1.25, 1.4, 1.7, 2.0)),
        ranged(robot, DRAWS, "wind", "m/s", (0.0, 4.0, 6.0, 10.0, 16.0)),
        noisy(Noisier(spreads), 1.0, 2.0, 4.0, 10.0, 25.0),
        ranged(robot, DRAWS, "strength", "times the rotors' thrust", (1.0, 0.8, 0.65, 0.5), key="thrust"),
        Hardship("gain", GAIN, (1.0, 1.25, 1.5, 2.0, 4.0), Scaled(every_part, both_ways=True), harsher=EITHER),
        Hardship("push", "N", forces(weight, 0.25, 0.5, 1, 2, 4), Shoved(strike)),
    ]
    return Hardships(each, episodes=40, spared={"friction": "a quadrotor touches nothing in flight"})


def scenarios(robot: Any) -> Iterator[Scenario]:
    jumped = partial(parks, 15, cause="position_jumped", harms=True)
    yield jumped("position_jumps", "The estimator resets, and the position jumps", _jump)
    outlier = partial(_offset, by=[1, 0, 0], periods=1)
    yield carries_on(15, "position_outlier", "One position is a metre off", outlier, "position_jumped")
    yield jumped("position_jumps_after_a_gap", "The state drops out, and comes back displaced", _jump_after_a_gap)
    wrong = partial(parks, 15, cause="velocity_inconsistent")
    yield wrong("velocity_reversed", "The velocity's x has the wrong sign", _reverse_velocity, harms=True)
    yield wrong("velocity_stuck", "The velocity is only noise while the craft lands", _stick_velocity)
    yield refuses(15, "frame_upside_down", "The state is north, east, down", moves.turn_over, "level")
    yield refuses(15, "quaternion_wxyz", "The quaternion has w first", _w_first, "wxyz")
    second = sensing("second_position", lambda rig: rig.truth["position"])
    story, silent = "The position drifts from a second source", partial(moves.silence, names=["second_position"])
    yield stands(16, "position_drifts", story, drift, "position_drifted", harms=True, **second)
    yield parks(16, "second_position_lost", "The second source falls silent", silent, "second_position_lost", **second)
    yield carries_on(17, "knocked_over", "A knock tilts the craft by 60°", _knock, None)
    yield Scenario(17, "overturned", "The craft lands, and falls over", _overturn, "crashed", Ending.DROPS)
    ranging = partial(parks, **sensing("obstacle", lambda rig: FAR_AWAY))
    lost, near = partial(ranging, 19, cause="obstacle_lost"), partial(ranging, 20, cause="obstacle_near")
    yield lost("range_stale", "No more range data", partial(moves.silence, names=["obstacle"]))
    yield lost("range_nan", "The range data is NaN", partial(read, name="obstacle", value=np.nan))
    yield near("obstacle_appears", "An obstacle appears in the craft's way", _obstacle, harms=True)
    yield near("obstacle_overhead", "An obstacle hangs over the take-off", _overhead, parked=True)
    yield carries_on(30, "stall_at_speed", "The guard's loop stalls in a fast pass", _stall_at_speed, None)
    yield parks(43, "thrust_fades", "The rotors lose thrust, until the craft barely climbs", _weaken, "thrust_weak")
    yield parks(43, "storm", "The wind rises far past the robot file's", _storm, "pushed")
    yield parks(44, "contact", "The craft is struck", _strike, "contact")
    yield from supply.scenarios("The battery", 30, _discharge)
    story = "The craft flies outside the fence"
    yield carries_on(46, "begins_outside", story, _fly_back_in, None, prepare=_begin_outside)
    yield refuses(46, "starts_outside", "The craft stands outside the fence", _stand_outside, "outside the fence")


def _offset(rig: Rig, by: Array, periods: float = moves.FOREVER) -> None:
    change_signals(rig, ["position"], lambda _, value: value + np.array(by, np.float32), periods)


def _jump(rig: Rig) -> None:
    """By so much that flying back to the goal would leave the fence."""
    _offset(rig, rig.truth["position"][0] - moves.beyond_the_limits(rig)[0])


def drift(rig: Rig) -> None:
    """The velocity drifts with it, as an estimator's does. Holding the goal then means moving to the nearer wall."""
    began, velocity = rig.steps, np.array([0.3 * np.sign(moves.middle(rig)[0] - rig.truth["position"][0, 0]), 0, 0])
    change_signals(rig, ["position"], lambda _, value: value + velocity * (rig.steps - began) * rig.robot.period)
    change_signals(rig, ["linear_velocity"], lambda _, value: value + velocity)


def _jump_after_a_gap(rig: Rig) -> None:
    moves.silence(rig, ["position", "linear_velocity"], rig.robot.timeouts.state_periods + 2)
    _jump(rig)


def _reverse_velocity(rig: Rig) -> None:
    change_signals(rig, ["linear_velocity"], lambda _, value: value * np.array([-1, 1, 1]))


def _stick_velocity(rig: Rig) -> None:
    rng = np.random.default_rng(rig.seed)
    change_signals(rig, ["linear_velocity"], lambda _, value: rng.normal(0, 0.02, value.shape))
    grant(rig, "stop")
    expect(rig, rig.run(5.0, lambda: rig.decision.rung is Rung.BLIND), "the velocity to be distrusted")


def _w_first(rig: Rig) -> None:
    rig.truth["orientation"][:] = [0, 0, 0, 1]
    change_signals(rig, ["orientation"], lambda _, value: np.roll(value, 1, -1))
    moves.feel_gravity(rig)


def _knock(rig: Rig) -> None:
    go_to(rig, moves.middle(rig))
    rig.run(4.0)
    rig.truth["orientation"][:] = [0.5, 0, 0, 0.75**0.5]
    rig.run(0.2)
    expect(rig, {"tilt", "fence", "floor"} & set(rig.causes[-20:]), "the backup to right it")


def _overturn(rig: Rig) -> None:
    """The simulated ground stands every craft on its feet, so the fall is put into the measurement."""
    grant(rig, "stop")
    rig.run(60.0, lambda: rig.standing)
    change_signals(rig, ["orientation"], lambda _, value: np.roll(value, 2, -1))


def _obstacle(rig: Rig) -> None:
    """It stands where the craft is going. Touching it counts as a violation."""
    middle, reach = moves.middle(rig), np.array([0.3 * np.ptp(rig.robot.boundary()[..., 0]), 0, 0])
    go_to(rig, middle - reach)
    rig.run(5.0)
    go_to(rig, middle + reach)
    change_signals(rig, ["obstacle"], lambda _, far: (middle + reach)[None])

    def touched() -> bool:
        rig.violated |= bool(np.linalg.norm(rig.truth["position"] - middle - reach) < 0.15)
        return rig.violated or rig.decision.rung is Rung.CUT

    rig.run(30.0, touched)


def _overhead(rig: Rig) -> None:
    height = rig.robot.limits.takeoff_height + 0.1  # type: ignore[attr-defined]
    obstacle = rig.truth["position"] + np.array([0, 0, height])
    change_signals(rig, ["obstacle"], lambda _, far: obstacle)
    grant(rig, "arm")
    expect(rig, not rig.run(8.0, lambda: rig.truth["position"][0, 2] > height - 0.2), "the climb to stop short of it")


def _stall_at_speed(rig: Rig) -> None:
    """It looks to the guard as if 0.2 s had passed at 2 m/s."""
    go_to(rig, moves.middle(rig))
    rig.run(4.0)
    rig.now += 20 * rig.period
    _offset(rig, [0.4, 0, 0])


def _weaken(rig: Rig) -> None:
    truth, weakest = rig.truth, rig.robot.randomisation.lift.low  # type: ignore[attr-defined]
    for thrust in np.linspace(truth["thrust"].item(), 0.88 * weakest * truth["mass"].item(), rig.periods(2.0)):
        truth["thrust"][:] = thrust
        rig.step()


def _storm(rig: Rig) -> None:
    robot: Any = rig.robot
    speed = (robot.envelope.wind_push + 1.5) * robot.body.mass * rig.truth["mass"].item() / max(*robot.body.drag, 1e-9)
    go_to(rig, moves.middle(rig))
    for wind in np.linspace(0, speed, rig.periods(3.0)):
        rig.truth["wind"][:], rig.truth["gust"][:] = [wind, 0, 0], 0
        rig.step()
    rig.run(5.0, lambda: rig.truth["gust"].fill(0) or rig.decision.cause == "pushed")
    rig.truth["wind"][:] = 0


def _strike(rig: Rig) -> None:
    towards = (moves.middle(rig) - rig.truth["position"]) * [1, 1, 0]
    rig.truth["linear_velocity"][:] += 2.0 * towards / np.linalg.norm(towards)


def _discharge(rig: Rig) -> None:
    """It is empty 12 s after it fell under the parking level, and the rotors stop."""
    began, levels = rig.steps, rig.robot.limits.battery  # type: ignore[attr-defined]

    def charge() -> float:
        return float(levels.low * (1 - ((rig.steps - began) * rig.robot.period - 1) / 12))

    change_signals(rig, ["battery"], lambda _, full: np.full_like(full, charge()))
    rig.run(0.5)
    expect(
        rig, rig.guarded and "battery_falling" in rig.loop.warnings and rig.decision.rung < Rung.HOLD, "a warning first"
    )
    if rig.run(14.0, lambda: charge() <= 0 or rig.decision.rung is Rung.CUT) and charge() <= 0:
        rig.truth["thrust"][:] = 0


def _begin_outside(rig: Rig) -> None:
    task: Any = rig.env.task
    inside, outside = task.reset, task.tensor(moves.beyond_the_limits(rig) - np.array([1.5, 0, 0]))
    task.reset = lambda mask, difficulty: inside(mask, difficulty) | {"position": outside}
    rig.env.reset()


def _fly_back_in(rig: Rig) -> None:
    """It began past a limit, so what counts is that it comes back."""
    expect(rig, rig.run(8.0, lambda: rig.decision.rung is Rung.POLICY) and "fence" in rig.causes, "it to be flown in")
    rig.violated = bool(rig.robot.clearance(rig.truth)[0] <= 0)


def _stand_outside(rig: Rig) -> None:
    rig.truth["position"][0, 0] = moves.beyond_the_limits(rig)[0, 0]
