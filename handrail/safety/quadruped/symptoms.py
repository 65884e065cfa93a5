"""Signs that a quadruped has fallen, is giving way or has left its fence, or that a measurement is wrong."""

import math

from handrail.formats.arrays import Array, constant, namespace, norm
from handrail.formats.signals import Signals
from handrail.robots.quadruped.robot import JOINTS, Quadruped
from handrail.safety import gauges
from handrail.safety.backup import Memory
from handrail.safety.ladder import Fault, Rung
from handrail.safety.quadruped.governor import Governor
from handrail.safety.quadruped.legs import Legs

MEMORY = {"targets": JOINTS, "posture": JOINTS, "place": 2}
MEMORY |= dict.fromkeys(("stir", "repeated", "borne", "place_age", "placed"), 1)
"""The targets last sent, each joint's mean rad from the default pose, and the last position. The rad/s of the fastest
target; the periods for which the policy's have not changed; and whether the robot has stood tall under a policy."""
LIFETIMES = {**gauges.LIFETIMES, "position": 0.25}
"""s after which each optional signal is stale."""
TALL = 0.5
"""A robot whose legs are folded less than this stands tall."""
POSTURE_TIME = 0.6
"""s over which each joint is averaged. A stride averages out; a robot that sits or does the splits does not."""
WALKING = 0.2
"""Told this share of its top speed, a policy that works does not repeat its targets bit for bit."""
JUMP = 0.3
"""m that a position may move at once, besides what twice the gait's top speed explains."""
SURE = {"angular_velocity": 0.5, "orientation": 0.5, "joint_velocities": 0.2, "joint_positions": 0.2}
"""rad that a target travels before each signal has surely changed."""
SURE_DISTANCE = 0.3
"""m that it is told to walk before its position has."""


def uprightness(orientation: Array) -> Array:
    """(batch, 1) the cosine of the trunk's tilt."""
    return 1 - 2 * (orientation[:, :2] ** 2).sum(-1)[:, None]


class Symptoms:
    def __init__(self, robot: Quadruped, governor: Governor, like: Array) -> None:
        self._limits, self._sensors, self._period, self._governor = robot.limits, robot.sensors, robot.period, governor
        self._default = constant(robot.per_joint("default"), like)
        self._sunk = robot.limits.sag * float(abs(robot.body.crouch - robot.per_joint("default")).max())
        self._stand_speed = robot.stand_speed
        self._patience = robot.timeouts.command_periods  # Fewer repeats may be answers that were lost.
        # Where the robot file says that a signal has no noise, a repeated value proves nothing.
        names = [name for name in SURE if getattr(robot.noise, name) > 0] + ["position"] * governor.fenced
        self.freezable = {name: (name,) for name in names}
        by_sensor = {
            **gauges.FAULTS,
            "position": {
                "fence_crossed": Fault(Rung.PARK),
                "position_jumped": Fault(Rung.PARK, discredits=("position",)),
            },
        }
        self.faults = {
            "command_repeated": Fault(Rung.HOLD),
            **{name: fault for sensor in robot.sensors for name, fault in by_sensor[sensor].items()},
            "sagging": Fault(Rung.PARK),
            # Stiff legs would trip it, and so would standing up again after a moment of damping.
            "too_fast_to_stand": Fault(Rung.BLIND),
            "fallen": Fault(Rung.CUT),
        }

    def find(self, legs: Legs) -> Signals:
        state, memory, limits = legs.state, legs.memory, self._limits
        found = {
            "too_fast_to_stand": (memory["caught"] > 0) & (norm(memory["told"][:, :2]) > self._stand_speed),
            "command_repeated": memory["repeated"] >= self._patience,
            "fallen": uprightness(state["orientation"]) < math.cos(limits.tilt),
            "sagging": (memory["borne"] > 0) & (abs(memory["posture"]) > self._sunk).any(-1)[:, None],
            **gauges.symptoms(self._sensors, limits, state),
        }
        if self._governor.fenced:
            reach = JUMP + 2 * self._governor.top_speed * (memory["place_age"] + self._period)
            jumped = (memory["placed"] > 0) & (norm(state["position"][:, :2] - memory["place"]) > reach)
            believed = ~jumped & (legs.ages["position"] < LIFETIMES["position"])
            found["position_jumped"] = jumped
            found["fence_crossed"] = believed & (self._governor.inside(state["position"]) < 0).any(-1)[:, None]
        return found

    def restlessness(self, legs: Legs) -> Signals:
        rates = {name: legs.memory["stir"] / angle for name, angle in SURE.items()}
        rates["position"] = norm(legs.memory["told"][:, :2]) / SURE_DISTANCE
        return {name: rates[name] for name in self.freezable}

    def remember(self, legs: Legs, sent: Array, rung: Array) -> Memory:
        xp, memory, targets, one = namespace(sent), legs.memory, sent[:, :JOINTS], namespace(sent).ones_like(rung)
        travel = xp.amax(abs(targets - memory["targets"]), -1)[:, None]
        drift = legs.state["joint_positions"] - self._default - memory["posture"]
        walking = (rung == Rung.POLICY) & (norm(memory["told"][:, :2]) > WALKING * self._governor.top_speed)
        changes = {
            "repeated": (walking & (travel == 0)) * (memory["repeated"] + 1),
            "posture": memory["posture"] + self._period / POSTURE_TIME * drift,
            "targets": targets,
            "stir": memory["known"] * (rung < Rung.BLIND) * travel / self._period,
            "borne": (rung < Rung.PARK) * xp.where((rung < Rung.HOLD) & (legs.folded < TALL), one, memory["borne"]),
        }
        if self._governor.fenced:
            age = legs.ages["position"]
            placed = one * (age < LIFETIMES["position"])
            changes |= {"place": legs.state["position"][:, :2], "place_age": age, "placed": placed}
        return changes
