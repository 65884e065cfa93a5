"""What every craft within a robot file's ranges can be relied on to do. The backup's gains and margins follow."""

import math
from typing import TYPE_CHECKING, NamedTuple

from handrail.formats.errors import UserError
from handrail.robots.quadrotor.description import GRAVITY

if TYPE_CHECKING:
    from handrail.robots.quadrotor.robot import Quadrotor

LEAST_BRAKING = 2.0
"""m/s². With less to spare in any direction the backup cannot promise a recovery."""

LEAST_ANGULAR_ACCELERATION = 30.0
"""rad/s² about x and y, from hover."""

QUICKEST = 0.1
"""s. No craft is assumed to respond faster, since higher gains would only amplify the sensors' noise."""

FITTED_TURN_TIME, FITTED_THRUST_TIME, FITTED_STATE_GAP, FITTED_TILT = 0.14, 0.12, 0.05, 0.873
"""s, s, s and rad: the default robot file's figures, for which the stopping model was fitted."""

CAUTION_GAP = 0.7
"""m of further allowance for each unit of caution past 1. A slower backup is pushed further by every gust."""

SLOWEST = 0.2
"""s. A craft that takes longer to turn got past the guard in simulation."""

MOST_RINGING = 1.2801
"""s; rate gain times rotor lag squared. Past this, a rate loop that saturates the rotors can upset the craft."""

MOST_ATTITUDE_LAG = 0.6001
"""The attitude gain times the lag of the rate loop or of the rotors. The attitude loop rings more as this grows, and
with slow rotors it is unstable at 1."""

LONGEST_STATE_GAP = 0.1
"""s for which the guard may fly on without a measurement before it calls it lost."""

MOTOR_RATE_GAIN = 1.2
"""A rate loop closed in software for motor-level control has this gain, divided by its worst lag."""


class Envelope(NamedTuple):
    dead_time: float
    """s from a change in the state until the rotors hear of it."""
    rate_gain: float
    """1/s, of the slowest rate loop."""
    turn_time: float
    """s by which the body's rates trail a decision."""
    thrust_time: float
    """s by which the thrust trails a decision."""
    upward: float
    """m/s² with which a descent can be stopped while also braking sideways."""
    downward: float
    """m/s² with which a climb can be stopped."""
    sideways: float
    """m/s² of level thrust that the backup may use."""
    wind_push: float
    """m/s² that the strongest gust takes away from `sideways`."""
    caution: float
    """1 within the default ranges and limits, where the stopping model was fitted, and more the further beyond them."""
    allowance: float
    """m kept from the fence."""

    @property
    def attitude_gain(self) -> float:
        """1/s. Each of the backup's loops is as fast as the slowest craft allows the one inside it to be."""
        return 0.9 / self.turn_time

    @property
    def velocity_gains(self) -> tuple[float, float, float]:
        """1/s along x, y and z."""
        return self.attitude_gain / 2, self.attitude_gain / 2, 0.6 / self.thrust_time


def derive_envelope(robot: "Quadrotor") -> Envelope:
    """The envelope, or a UserError that says which figure leaves the backup unable to recover."""
    body, ranges, thrust = robot.body, robot.randomisation, robot.thrust_range
    if robot.period > 0.02:
        raise UserError(f"period must be at most 0.02 s for a quadrotor, not {robot.period:g}")

    state_gap = robot.timeouts.state_periods * robot.period
    if state_gap > LONGEST_STATE_GAP + 1e-9:
        raise UserError(f"timeouts.state_periods may span at most {LONGEST_STATE_GAP:g} s for a quadrotor")

    strongest = thrust.high * ranges.lift.low
    if strongest - GRAVITY < LEAST_BRAKING:
        needed = (GRAVITY + LEAST_BRAKING) / ranges.lift.low
        raise UserError(
            f"too little thrust for the backup to recover: the heaviest, weakest craft gets {strongest:.1f} m/s² and "
            f"needs {GRAVITY + LEAST_BRAKING:.1f}. That takes a thrust-to-weight ratio of {needed / 0.9 / GRAVITY:.2f} "
            f"(body.rotor_thrust and body.mass give {body.full_thrust / GRAVITY:.2f}) and limits.thrust up to "
            f"{needed:.1f}, or narrower randomisation.mass and randomisation.thrust"
        )
    spare_weight = GRAVITY - thrust.low * ranges.lift.high
    if spare_weight < LEAST_BRAKING:
        raise UserError(
            "limits.thrust is too high for the backup to stop a climb of the lightest, strongest craft: "
            f"start it at {(GRAVITY - LEAST_BRAKING) / ranges.lift.high:.1f} or less"
        )

    if body.agility < LEAST_ANGULAR_ACCELERATION:
        raise UserError(
            f"too little torque for the backup to recover: body.arm, body.rotor_thrust and body.inertia give "
            f"{body.agility:.1f} rad/s², and it needs {LEAST_ANGULAR_ACCELERATION:g}"
        )

    upward, downward = min(0.6 * (strongest - GRAVITY), 4.0), min(spare_weight, 3.0)
    sideways = min(
        math.sqrt(strongest**2 - (GRAVITY + upward) ** 2), (GRAVITY - downward) * math.tan(0.8 * robot.limits.tilt)
    )
    wind_push = ranges.wind.high * (1 + 2 * ranges.gusts) * max(body.drag) / (body.mass * ranges.mass.low)
    if sideways - wind_push < LEAST_BRAKING / 2:
        raise UserError(
            f"too much wind for the backup to recover: gusts push with {wind_push:.1f} m/s² and it can brake with "
            f"{sideways:.1f}. Lower randomisation.wind, or raise limits.tilt and limits.thrust"
        )

    most_gain = MOST_RINGING / ranges.rotor_lag.high**2
    if robot.control != "motor_speeds" and ranges.rate_gain.high > most_gain:
        raise UserError(
            f"the rate loop would ring too much for the backup to recover: with randomisation.rotor_lag up to "
            f"{ranges.rotor_lag.high:g} s, randomisation.rate_gain may reach {int(most_gain)}"
        )

    dead_time, lag = ranges.delay.high + robot.period, ranges.rotor_lag.high
    rate_gain = MOTOR_RATE_GAIN / (dead_time + lag) if robot.control == "motor_speeds" else ranges.rate_gain.low
    turn_time, thrust_time = max(dead_time + max(1 / rate_gain, lag), QUICKEST), max(dead_time + lag, QUICKEST)
    if turn_time > SLOWEST + 1e-9:
        raise UserError(
            f"too slow for the backup to recover: the period, randomisation.delay, and the longer of rotor_lag and "
            f"1 / rate_gain add up to {turn_time:.3f} s, and the limit is {SLOWEST:g} s"
        )

    slowness = turn_time / FITTED_TURN_TIME
    if robot.control == "attitude":
        if robot.attitude_gain > (most_gain := MOST_ATTITUDE_LAG / max(1 / rate_gain, lag)):
            raise UserError(
                f"the attitude loop would ring too much for the backup to recover: with randomisation.rotor_lag up to "
                f"{lag:g} s and rate_gain down to {rate_gain:g}, attitude_gain may reach {int(10 * most_gain) / 10:g}"
            )
        # Angles are commanded from an attitude that is `dead_time` old, so part of each turn has already been made.
        slowness *= 1 + robot.attitude_gain * dead_time

    caution = max(1.0, slowness, thrust_time / FITTED_THRUST_TIME, robot.limits.tilt / FITTED_TILT)
    unseen_travel = max(state_gap - FITTED_STATE_GAP, 0.0) * robot.limits.speed
    allowance = robot.limits.allowance + round(CAUTION_GAP * (caution - 1) + unseen_travel, 2)
    if (narrowest := min(robot.fence.high - robot.fence.low)) < 2 * allowance + 1.2:
        raise UserError(f"fence: each side must be at least {2 * allowance + 1.2:g} m, not {narrowest:g}")
    return Envelope(
        dead_time, rate_gain, turn_time, thrust_time, upward, downward, sideways, wind_push, caution, allowance
    )
