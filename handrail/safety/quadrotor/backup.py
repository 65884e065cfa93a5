"""The quadrotor's backup: a velocity controller that brakes, hovers and lands."""

from types import MappingProxyType

import numpy as np

from handrail.formats.arrays import Array, constant, namespace, norm, shorten
from handrail.formats.signals import Signals
from handrail.robots.quadrotor.description import GRAVITY
from handrail.robots.quadrotor.robot import Quadrotor
from handrail.robots.quadrotor.steering import turn_towards
from handrail.robots.rotations import RotationMatrix
from handrail.safety.backup import Backup, Memory
from handrail.safety.ladder import Rung
from handrail.safety.quadrotor import estimator
from handrail.safety.quadrotor.estimator import Craft, Estimator
from handrail.safety.quadrotor.stopping import HAND_BACK, StoppingModel
from handrail.safety.quadrotor.symptoms import GROUND_BAND, LIFETIMES, Symptoms

REST_GAP = 0.15
"""m beyond the allowance at which goals and hover points are kept, so that a craft at rest there has a margin."""
CRUISE = 0.4
"""The share of the speed limit at which the backup flies, or lets a filtered craft glide."""
NUDGE = 0.6
"""m/s by which a filtered craft's velocity may be changed for its goal's sake. Braking is served first."""
FOLLOWING = 0.2
"""Within this share of the fence's shortest side from its goal, a filtered craft is taken to be following it.
Further out the policy has other plans, and it is not for the guard to overrule them."""
STOPPED_SPEED = 0.3
"""m/s under which a braking craft fixes its hover point."""
STILL_SPEED, STILL_TIME = 0.15, 0.3
"""A landing craft within `GROUND_BAND` that is this slow (m/s) for this long (s) has touched down."""
CREEP_TIME = 0.1
"""s over which the velocity is averaged for that test, so that noise cannot hide a touchdown."""
RAISED_GROUND_TIME, SURE_SINK = 1.2, 1.0
"""So has one at any height that is as slow for this long (s), on a thrust that must sink it at this rate (m/s²)."""
RATE_DAMPING = 0.2
"""On the rates that were sent. Measured rates arrive late, and would excite a rate loop that rings."""
ARRIVED = 0.2
"""m from its hover point at which a take-off ends."""
LEVEL = 0.3
"""rad of tilt past which a craft is not standing on its feet."""

WITHOUT_SENSOR = {"battery": Rung.PARK, "temperature": Rung.PARK, "second_position": Rung.PARK, "obstacle": Rung.HOLD}


class QuadrotorBackup(Backup[Craft]):
    limits = MappingProxyType(HAND_BACK)
    lifetimes = MappingProxyType(LIFETIMES)
    essential = ("orientation",)
    memory = MappingProxyType({**estimator.MEMORY, "ringing": 1, "anchor": 3, "anchored": 1, "creep": 3, "still": 1})
    foresight = ("known", "tracking")
    unrollable = True

    def __init__(self, robot: Quadrotor, like: Array) -> None:
        self._period, self._limits, self._envelope = robot.period, robot.limits, robot.envelope
        self._estimator, self._steering = Estimator(robot, like), robot.steering(like)
        self._stopping = StoppingModel(robot, like, self._estimator)
        self._symptoms, self._rotation = Symptoms(robot, self._estimator, self._stopping), RotationMatrix(like)
        self.faults, self.freezable = self._symptoms.faults, self._symptoms.freezable
        self.without = {
            **dict.fromkeys(("angular_velocity", "linear_velocity", "position", "orientation"), Rung.BLIND),
            **{name: WITHOUT_SENSOR[name] for name in robot.sensors},
        }

        low, high = constant(robot.fence.low, like), constant(robot.fence.high, like)
        slack, gap = robot.limits.allowance, robot.envelope.allowance + REST_GAP
        self._goal_box, self._rest_box = (low - slack, high + slack), (low + gap, high - gap)
        self._following = FOLLOWING * float(min(np.subtract(robot.fence.high, robot.fence.low)))
        self._command_low, _, self._command_high = (constant(values, like) for values in robot.command_range)
        self._least, _, self._most = (constant(values, like) for values in robot.thrust_and_rates_range)
        self._thrust_range, self._own_rate_limit = robot.thrust_range, 2 * robot.thrust_and_rates_range.high[1]
        self._velocity_gains = constant(robot.envelope.velocity_gains, like)
        self._sinking_thrust = (GRAVITY - SURE_SINK) / robot.randomisation.lift.high
        self._level = constant(np.eye(3), like)
        self._position_gain = 0.3 * robot.envelope.velocity_gains[0]

    def admit(self, goal: Signals) -> tuple[Signals, Array]:
        if "goal_position" not in goal:
            return goal, True
        wanted, (low, high) = goal["goal_position"], self._goal_box
        position = wanted.clip(*self._rest_box)
        # Along an axis where the goal was stopped, its velocity and acceleration stop too.
        rates = {
            name: (position == wanted) * goal[name] for name in goal.keys() & {"goal_velocity", "goal_acceleration"}
        }
        return {**goal, **rates, "goal_position": position}, ((wanted > low) & (wanted < high)).all(-1)[:, None]

    def estimate(self, memory: Memory, state: Signals, ages: Signals) -> Craft:
        return self._estimator.correct(memory, state, ages)

    def symptoms(self, estimate: Craft, state: Signals, ages: Signals) -> Signals:
        return self._symptoms.find(estimate, state, ages)

    def restlessness(self, estimate: Craft) -> Signals:
        return self._symptoms.restlessness(estimate)

    def limit(self, estimate: Craft, command: Array) -> Array:
        wanted = self._from_command(command.clip(self._command_low, self._command_high), estimate)
        return self._to_command(wanted.clip(self._least, self._most), estimate)

    def margins(self, estimate: Craft, command: Array) -> Array:
        return self._stopping.margins(estimate, self._from_command(command, estimate))

    def command(self, estimate: Craft, rung: Array, goal: Signals) -> Array:
        xp, craft, envelope = namespace(rung), estimate, self._envelope
        acceleration = self._velocity_gains * (self._wanted_velocity(craft, rung, goal) - craft.velocity)

        # The lean is one that the weakest craft can hold; the thrust is free to use all that this craft has.
        level, upward = shorten(acceleration[:, :2] - craft.push, envelope.sideways), GRAVITY + acceleration[:, 2:]
        direction_w = xp.concatenate([level, upward.clip(GRAVITY - envelope.downward, GRAVITY + envelope.upward)], -1)
        rates = envelope.attitude_gain * turn_towards(craft.rotation, direction_w) - RATE_DAMPING * craft.sent_rates
        upright = craft.rotation[:, 2:, 2]
        thrust = (upright > 0) * (upward - craft.drag[:, 2:]) / upright.clip(0.5, None)

        thrust = (xp.where(craft.oriented, thrust, GRAVITY) / craft.lift).clip(*self._thrust_range)
        wanted = xp.concatenate([thrust, craft.oriented * shorten(rates, self._own_rate_limit)], -1)
        return (rung < Rung.CUT) * self._to_command(wanted, craft)

    def parked(self, estimate: Craft) -> Array:
        return estimate.memory["still"] >= STILL_TIME

    def remember(self, estimate: Craft, sent: Array, rung: Array) -> Memory:
        xp, craft, still = namespace(sent), estimate, estimate.memory["still"]
        stopped = (craft.memory["anchored"] > 0) | (norm(craft.velocity[:, :2]) < STOPPED_SPEED)
        creep = craft.memory["creep"] + self._period / CREEP_TIME * (craft.velocity - craft.memory["creep"])
        low, held_up = craft.position[:, 2:] < GROUND_BAND, craft.thrust < self._sinking_thrust
        grounded = (rung >= Rung.PARK) & (low | held_up) & (norm(creep) < STILL_SPEED)
        gained = xp.where(low, self._period, self._period * STILL_TIME / RAISED_GROUND_TIME * xp.ones_like(still))
        return {
            **self._estimator.predict(craft, self._from_command(sent, craft)),
            "ringing": self._stopping.ringing(craft, rung > Rung.POLICY),
            "anchor": self._anchor(craft),
            "anchored": xp.where((rung >= Rung.HOLD) & stopped, xp.ones_like(still), 0.0),
            "creep": creep,
            # Only a measurement can show a touchdown: dead reckoning must never cut the motors.
            "still": xp.where(craft.paced, grounded * (still + gained), still),
        }

    def at_rest(self, state: Signals) -> bool:
        return bool(abs(state["position"][0, 2]) < GROUND_BAND and norm(state["linear_velocity"]) < STOPPED_SPEED)

    def misplaced(self, state: Signals) -> list[str]:
        position, (low, high), problems = state["position"][0], self._rest_box, []
        if not self.at_rest(state):
            problems.append(
                f"the craft must rest on the ground, which is at z = 0; it is at z = {position[2]:.2f} m and moves at "
                f"{norm(state['linear_velocity']).item():.2f} m/s"
            )
        if (position != position.clip(low, high))[:2].any():
            problems.append(f"x = {position[0]:.2f}, y = {position[1]:.2f} m is outside the fence or too near it")
        if (tilt := np.arccos(self._rotation(state["orientation"])[0, 2, 2].clip(-1.0, 1.0))) > LEVEL:
            problems.append(f"the craft must stand level, and its orientation says {np.degrees(tilt):.0f}° of tilt")
        return problems

    def start(self, state: Signals) -> Memory:
        above = np.array([[*state["position"][0, :2], self._limits.takeoff_height]], np.float32)
        return {"anchor": above.clip(*self._rest_box), "anchored": np.ones_like(above[:, :1])}

    def started(self, memory: Memory) -> bool:
        return bool(norm(memory["position"] - memory["anchor"]) < ARRIVED and norm(memory["velocity"]) < STOPPED_SPEED)

    def _to_command(self, thrust_and_rates: Array, craft: Craft) -> Array:
        return self._steering.to_command(thrust_and_rates, craft.rates_b, self._attitude(craft))

    def _from_command(self, command: Array, craft: Craft) -> Array:
        return self._steering.from_command(command, craft.rates_b, self._attitude(craft))

    def _attitude(self, craft: Craft) -> Array:
        """Level if it is unknown, so that an autopilot that takes attitudes is told to level out."""
        return namespace(craft.rotation).where(craft.oriented[:, :, None], craft.rotation, self._level)

    def _wanted_velocity(self, craft: Craft, rung: Array, goal: Signals) -> Array:
        xp, filtered = namespace(rung), rung < Rung.HOLD
        # A craft that is only being filtered glides on, at a speed that suits the room ahead.
        ahead = craft.position + craft.velocity / self._position_gain
        wanted = self._velocity_to(xp.where(filtered, ahead, self._anchor(craft)), craft)
        if "goal_position" in goal:
            # The glide bends towards the goal, or a craft whose every command is refused would drift away for good.
            lead = goal["goal_position"] + goal.get("goal_velocity", 0.0) / self._position_gain
            near = (2 - 2 * norm(goal["goal_position"] - craft.position) / self._following).clip(0.0, 1.0)
            spare = near * (NUDGE - norm(wanted - craft.velocity)).clip(0.0, None)
            wanted = wanted + filtered * shorten(self._velocity_to(lead, craft) - wanted, spare)
        climb = xp.where(rung >= Rung.PARK, -self._limits.landing_speed, wanted[:, 2:])
        return xp.concatenate([wanted[:, :2], climb], -1)

    def _velocity_to(self, target: Array, craft: Craft) -> Array:
        offset = target.clip(*self._rest_box) - craft.position
        return shorten(self._position_gain * offset, CRUISE * self._limits.speed)

    def _anchor(self, craft: Craft) -> Array:
        """The point to hover at. It moves with the craft until that has stopped, so braking is never relaxed."""
        here = craft.position.clip(*self._rest_box)
        return namespace(here).where(craft.memory["anchored"] > 0, craft.memory["anchor"], here)
