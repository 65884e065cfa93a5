"""A quadrotor's twin. The world gives its rates and thrust; the recorded attitude and speed give the rest."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from handrail.evaluation.twins.running import CPU, as_drawn, begin, follow, quiet
from handrail.evaluation.twins.twin import Changes, Channel, Parameter, Twin, Values
from handrail.evaluation.twins.windows import Windows, rotations
from handrail.formats.arrays import Array
from handrail.formats.settings import Range
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Stretch
from handrail.robots.quadrotor.description import GRAVITY
from handrail.robots.quadrotor.robot import Quadrotor
from handrail.sim.quadrotor.world import QuadrotorWorld, substeps

AIRBORNE, LEAST_THRUST = 0.2, 0.2
"""m above its lowest point, or above z = 0, at which it flies; and the share of a hover's command that it needs."""
ALOFT = (0.0, 0.0, 1e3)
DRAGS, INERTIAS = ("level_drag", "level_drag", "vertical_drag"), ("level_inertia", "level_inertia", "yaw_inertia")
"""The parameter for each axis."""


class QuadrotorTwin(Twin):
    task, needs = "drone-hover", ("position", "orientation", "linear_velocity", "angular_velocity")
    idle = f"the craft never flies: it does not rise {AIRBORNE:g} m with its motors running"
    warm_up, span, longest_delay = 0.6, 1.0, 0.15
    robot: Quadrotor

    def __init__(self, robot: Quadrotor, stretches: Sequence[Stretch]) -> None:
        super().__init__(robot, stretches)
        self._motors, self._felt = robot.control == "motor_speeds", "acceleration" in self.signals
        ranges = as_drawn("mass", "thrust", "rotor_lag") | {"wind": Range(0.0, 0.0), "rate_gain": Range(1.0, np.e)}
        plain = quiet(robot, **ranges, delay=Range(0.0, self.longest_delay))
        self._world = cache(lambda count: QuadrotorWorld(plain, count, CPU))
        volts = [each.signals["voltage"][self.driven(each), 0] for each in stretches if "voltage" in self.signals]
        flown = np.concatenate([[], *volts])
        self._volts = np.percentile(flown, (5, 50, 95)) if len(flown) and flown.min() > 0 else None
        """Low, usual and high. The thrust is fitted for the usual."""

    @property
    def parameters(self) -> Sequence[Parameter]:
        quick, (x, y, z) = "thrust that changes quickly", np.divide(self.robot.body.drag, self.robot.body.mass)

        def drag(name: str, meaning: str, value: float, shown_by: str) -> Parameter:
            return Parameter(name, "1/s", meaning, Range(value, value), Range(0.01, 2.0), shown_by)

        found = [
            self.delay(self.robot.period / substeps(self.robot.period)),
            self.randomised("rotor_lag", "s", "the rotors' time constant", (0.003, 0.4), quick),
            self.randomised("thrust", "", "times the thrust that is commanded", (0.25, 4), "any flight"),
            # No flight tells it from the thrust.
            self.randomised("mass", "", "times body.mass", (1, 1), "--mass: a flight shows only thrust over mass"),
            drag("level_drag", "for each kg of body.mass, along x and y", (x + y) / 2, "faster level flight"),
            drag("vertical_drag", "for each kg of body.mass, along z", z, "faster climbs and descents"),
        ]
        turns = "rates that change quickly"
        if self._motors:
            curve = "the thrust goes with the square of the command to this power"
            found.append(Parameter("thrust_curve", "", curve, Range(1.0, 1.0), Range(0.25, 2.0), quick))
            for name in INERTIAS[1:]:
                found.append(Parameter(name, "", "times body.inertia", Range(1.0, 1.0), Range(0.2, 20), turns))
        else:
            found.append(self.randomised("rate_gain", "1/s", "of the autopilot's rate loop", (2, 400), turns))
        if self._volts is not None:
            meaning = "the power of the voltage in the thrust: 2 for bare motors, 0 if the autopilot makes up for it"
            found.append(Parameter("voltage_effect", "", meaning, Range(0.0, 2.0), Range(0.0, 2.0)))
        return found

    @property
    def channels(self) -> Sequence[Channel]:
        thrust, turn = self.robot.commands[0].name, self.robot.commands[1 % len(self.robot.commands)].name
        # Without a rate loop, the air and a rotor that is a little weak give torques that last.
        name, loose = "angular_acceleration" if self._motors else "angular_velocity", self._motors
        rates = Channel(name, "angular_velocity", tuple("xyz"), cause=turn, free=1 + 2 * loose, summed=loose)
        signal, summed = "acceleration" if self._felt else "linear_velocity", not self._felt
        shared: dict[str, Any] = {"cause": thrust, "summed": summed, "felt": self._felt, "through": ("orientation",)}
        return (
            rates,
            Channel("vertical_acceleration", signal, ("z",), slice(2, 3), free=int(summed), **shared),
            Channel("level_acceleration", signal, ("x", "y"), slice(2), free=1 + summed, **shared),  # The wind.
        )

    @property
    def nominal_mass(self) -> float:
        return self.robot.body.mass

    def driven(self, stretch: Stretch) -> Array:
        lifting = slice(4 if self._motors else 1)
        return stretch.commands[:, lifting].mean(1) > LEAST_THRUST * self.robot.command_range.rest[0]

    def usable(self, stretch: Stretch) -> Array:
        height = stretch.signals["position"][:, 2]
        return self.driven(stretch) & (height > min(height.min(), 0.0) + AIRBORNE)

    def simulate(self, values: Values, windows: Windows) -> Signals:
        world, count = self._world(len(windows)), len(windows)
        start = {name: windows.start[name] for name in self.needs} | {"position": np.tile(ALOFT, (count, 1))}
        start["orientation"] = rotations(start["orientation"]).as_quat()
        gain, delay = np.log(values.get("rate_gain", 1.0)), values["delay"] / self.longest_delay
        begin(world, start, [values["mass"], values["thrust"], values["rotor_lag"], gain, delay, 0.0])
        found = follow(world, windows.commands, lambda truth: {n: truth[n] for n in ("angular_velocity", "rotors")})

        push = self._push(values, found["rotors"], windows)
        rates = self._summed(push[..., 1:] / _by_axis(values, INERTIAS)) if self._motors else found["angular_velocity"]
        velocity_b = _turned(windows, windows.signals["linear_velocity"], inverse=True)
        force_b = push[..., :1] * (0, 0, 1) - velocity_b * _by_axis(values, DRAGS) / values["mass"][:, None, None]
        motion = _turned(windows, force_b) - (0, 0, GRAVITY)
        motion = motion if self._felt else self._summed(motion)
        turning, *linear = self.channels
        return {turning.name: rates} | {channel.name: motion[..., channel.columns] for channel in linear}

    def _push(self, values: Values, rotors: Array, windows: Windows) -> Array:
        """(windows, steps, 4) the m/s² of thrust and the rad/s² about each axis. The curve leaves a hover as it is."""
        body, each = self.robot.body, {name: value[:, None, None] for name, value in values.items()}
        shares, hover = np.square(rotors) * each["thrust"] / each["mass"], GRAVITY / body.full_thrust
        if self._volts is not None:
            shares *= (windows.signals["voltage"].clip(0.0) / self._volts[1]) ** each["voltage_effect"]
        return hover * (shares / hover) ** each.get("thrust_curve", 1.0) @ body.effect.T

    def _summed(self, slopes: Array) -> Array:
        return self.robot.period * (slopes.cumsum(1) - slopes / 2)

    def recorded(self, windows: Windows) -> Signals:
        if self._felt:
            motion = _turned(windows, windows.signals["acceleration"]) - (0, 0, GRAVITY)
            return super().recorded(windows.changed("acceleration", lambda _: motion))
        return super().recorded(windows)

    def neutral_start(self, windows: Windows) -> Signals:
        still, level = np.zeros((len(windows), 3)), np.tile([0.0, 0.0, 0.0, 1.0], (len(windows), 1))
        return {"orientation": level, "linear_velocity": still, "angular_velocity": still}

    def changes(self, ranges: Mapping[str, Range], values: Mapping[str, float]) -> Changes:
        """The thrust's range spans the voltages that were flown. Drag and inertia have no range."""
        changes, body = super().changes(ranges, values), self.robot.body
        if "thrust" in ranges and self._volts is not None:
            power = values["voltage_effect"] * values.get("thrust_curve", 1.0)
            changes["randomisation"]["thrust"] = (self._volts[::2] / self._volts[1]) ** power * ranges["thrust"]
        drag = [values[name] * body.mass if name in ranges else was for name, was in zip(DRAGS, body.drag, strict=True)]
        inertia = np.multiply(body.inertia, [values[name] if name in ranges else 1.0 for name in INERTIAS])
        return changes | {"body": {"drag": drag, "inertia": inertia}}


def _by_axis(values: Values, names: Sequence[str]) -> Array:
    """(windows, 1, 3)"""
    return np.stack([values[name] for name in names], -1)[:, None]


def _turned(windows: Windows, vectors: Array, inverse: bool = False) -> Array:
    """(windows, steps, 3) from the body's frame to the world's, by the recorded orientation."""
    return rotations(windows.signals["orientation"]).apply(vectors.reshape(-1, 3), inverse).reshape(vectors.shape)
