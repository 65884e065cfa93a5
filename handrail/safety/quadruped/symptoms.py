"""Signs that a quadruped has fallen, is giving way or has left its fence, or that a measurement is wrong."""

import math

from handrail.formats.arrays import Array, namespace, norm
from handrail.formats.signals import Signals
from handrail.robots.quadruped.robot import JOINTS, Quadruped
from handrail.safety.backup import Memory
from handrail.safety.ladder import NEVER, Fault, Rung
from handrail.safety.quadruped.governor import Governor
from handrail.safety.quadruped.legs import Legs

MEMORY = {"targets": JOINTS, "stir": 1, "borne": 1, "place": 2, "place_age": 1, "placed": 1}
"""The targets last sent, and the rad/s of the fastest; whether it has stood tall under a policy; the last position."""
LIFETIMES = {"battery": 3.0, "temperature": 3.0, "position": 0.25}
"""s after which each optional signal is stale."""
TALL, SUNK, SAG_TIME = 0.5, 0.7, 0.2
"""Legs that were folded less than the first have given way once they are more than the second for this long (s)."""
LASTING = 1.0
"""s for which the battery must be low or a motor hot. A burst of torque makes a battery sag."""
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
    def __init__(self, robot: Quadruped, governor: Governor) -> None:
        self._limits, self._sensors, self._period, self._governor = robot.limits, robot.sensors, robot.period, governor
        # Where the robot file says that a signal has no noise, a repeated value proves nothing.
        names = [name for name in SURE if getattr(robot.noise, name) > 0] + ["position"] * governor.fenced
        self.freezable = {name: (name,) for name in names}
        warning, lasting = Fault(Rung.POLICY, NEVER), Fault(Rung.PARK, LASTING, waits=True)
        by_sensor = {
            "battery": {"battery_falling": warning, "battery_low": lasting},
            "temperature": {"running_hot": warning, "overheated": lasting},
            "position": {
                "fence_crossed": Fault(Rung.PARK),
                "position_jumped": Fault(Rung.PARK, discredits=("position",)),
            },
        }
        self.faults = {
            **{name: fault for sensor in robot.sensors for name, fault in by_sensor[sensor].items()},
            "sagging": Fault(Rung.PARK, SAG_TIME, waits=True),
            "fallen": Fault(Rung.CUT),
        }

    def find(self, legs: Legs) -> Signals:
        state, memory, limits = legs.state, legs.memory, self._limits
        found = {
            "fallen": uprightness(state["orientation"]) < math.cos(limits.tilt),
            "sagging": (memory["borne"] > 0) & (legs.folded > SUNK),
        }
        if "battery" in self._sensors:
            found["battery_low"], found["battery_falling"] = (state["battery"] < level for level in limits.battery)
        if "temperature" in self._sensors:
            found["running_hot"], found["overheated"] = (state["temperature"] > level for level in limits.temperature)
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
        changes = {
            "targets": targets,
            "stir": memory["known"] * (rung < Rung.BLIND) * travel / self._period,
            "borne": (rung < Rung.PARK) * xp.where((rung < Rung.HOLD) & (legs.folded < TALL), one, memory["borne"]),
        }
        if self._governor.fenced:
            age = legs.ages["position"]
            placed = one * (age < LIFETIMES["position"])
            changes |= {"place": legs.state["position"][:, :2], "place_age": age, "placed": placed}
        return changes
