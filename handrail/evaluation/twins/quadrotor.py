"""A quadrotor's twin. The world gives its rates and thrust; the recorded attitude and speed give the rest."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from handrail.evaluation.twins.running import CPU, as_drawn, begin, follow, quiet
from handrail.evaluation.twins.twin import Channel, Parameter, Twin, Values
from handrail.evaluation.twins.windows import Windows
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


class QuadrotorTwin(Twin):
    task, needs = "drone-hover", ("position", "orientation", "linear_velocity", "angular_velocity")
    idle = f"the craft never flies: it does not rise {AIRBORNE:g} m with its motors running"
    warm_up, span, longest_delay = 0.6, 1.0, 0.15
    robot: Quadrotor

    def __init__(self, robot: Quadrotor, signals: Collection[str]) -> None:
        super().__init__(robot, signals)
        self._motors, self._felt = robot.control == "motor_speeds", "acceleration" in signals
        ranges = as_drawn("mass", "thrust", "rotor_lag") | {"wind": Range(0.0, 0.0), "rate_gain": Range(1.0, np.e)}
        plain = quiet(robot, **ranges, delay=Range(0.0, self.longest_delay))
        self._world = cache(lambda count: QuadrotorWorld(plain, count, CPU))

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
        if not self._motors:
            turns = "rates that change quickly"
            found.append(self.randomised("rate_gain", "1/s", "of the autopilot's rate loop", (2, 400), turns))
        return found

    @property
    def channels(self) -> Sequence[Channel]:
        thrust, turn = self.robot.commands[0].name, self.robot.commands[1 % len(self.robot.commands)].name
        # Without a rate loop, a rotor that is a little weak or off centre makes the simulated craft spin up.
        name = "angular_acceleration" if self._motors else "angular_velocity"
        rates = Channel(name, "angular_velocity", tuple("xyz"), cause=turn, free=1 + self._motors, summed=self._motors)
        signal, summed = "acceleration" if self._felt else "linear_velocity", not self._felt
        shared: dict[str, Any] = {"cause": thrust, "summed": summed, "through": ("orientation",)}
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
        world, body, count = self._world(len(windows)), self.robot.body, len(windows)
        start = {name: windows.start[name] for name in self.needs} | {"position": np.tile(ALOFT, (count, 1))}
        start["orientation"] = _rotations(start["orientation"]).as_quat()
        gain, delay = np.log(values.get("rate_gain", 1.0)), values["delay"] / self.longest_delay
        begin(world, start, [values["mass"], values["thrust"], values["rotor_lag"], gain, delay, 0.0])
        found = follow(
            world,
            windows.commands,
            lambda truth: {"rates": truth["angular_velocity"], "shares": truth["rotors"].square().mean(1)},
        )

        turn, shape = _rotations(windows.signals["orientation"]), windows.signals["linear_velocity"].shape
        velocity_b = turn.apply(windows.signals["linear_velocity"].reshape(-1, 3), inverse=True).reshape(shape)
        force_b = (
            -velocity_b * np.stack([values["level_drag"], values["level_drag"], values["vertical_drag"]], -1)[:, None]
        )
        force_b[..., 2] += body.full_thrust * values["thrust"][:, None] * found["shares"]
        motion = turn.apply(force_b.reshape(-1, 3)).reshape(shape) / values["mass"][:, None, None] - (0, 0, GRAVITY)
        if not self._felt:
            motion = self.robot.period * (motion.cumsum(1) - motion / 2)
        rates, *linear = self.channels
        return {rates.name: found["rates"]} | {channel.name: motion[..., channel.columns] for channel in linear}

    def recorded(self, windows: Windows) -> Signals:
        if self._felt:
            force_b = windows.signals["acceleration"]
            force_w = _rotations(windows.signals["orientation"]).apply(force_b.reshape(-1, 3)).reshape(force_b.shape)
            return super().recorded(windows.changed("acceleration", lambda _: force_w - (0, 0, GRAVITY)))
        return super().recorded(windows)

    def neutral_start(self, windows: Windows) -> Signals:
        still, level = np.zeros((len(windows), 3)), np.tile([0.0, 0.0, 0.0, 1.0], (len(windows), 1))
        return {"orientation": level, "linear_velocity": still, "angular_velocity": still}

    def changes(self, ranges: Mapping[str, Range]) -> dict[str, Any]:
        """The thrust was fitted for one mass, so the file must not vary that too. Drag has no range."""
        changes, body = super().changes(ranges), self.robot.body
        if "thrust" in ranges:
            changes["randomisation"]["mass"] = np.mean(ranges.get("mass", 1.0))
        names = ("level_drag", "level_drag", "vertical_drag")
        drag = [np.mean(ranges[name]) * body.mass if name in ranges else was for name, was in zip(names, body.drag)]
        return changes | {"body": {"drag": [float(f"{value:.4g}") for value in drag]}}


def _rotations(quaternions: Array) -> Any:
    """One for each, in a flat list. A quaternion of zeros is taken for no turn."""
    flat = quaternions.reshape(-1, 4)
    return Rotation.from_quat(np.where(flat.any(1, keepdims=True), flat, (0.0, 0.0, 0.0, 1.0)))
