"""The twin of a car or a racer: its chassis on an empty pad."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from handrail.evaluation.twins.running import CPU, as_drawn, begin, follow, quiet, tensor
from handrail.evaluation.twins.twin import Changes, Channel, Parameter, Twin, Values
from handrail.evaluation.twins.windows import Windows
from handrail.formats.arrays import Array
from handrail.formats.settings import Range
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Stretch
from handrail.robots.vehicle.robot import Vehicle
from handrail.sim.fleet import substeps
from handrail.sim.skid_pad import SkidPad

ROLLING = 0.3
"""m/s. Brakes hold a slower car, whatever its parameters."""
DRAWN = ("mass", "friction", "steering_lag", "drive_lag")
AXLES = ("front_cornering", "rear_cornering")


class VehicleTwin(Twin):
    """The simulated tyres stiffen with the friction. Here the two are fitted apart, so only a slide shows friction."""

    task, needs = "car-drive", ("speed", "yaw_rate")
    idle = f"the vehicle never moves faster than {ROLLING:g} m/s"
    warm_up, span, longest_delay = 0.8, 2.0, 0.4
    weighable = False
    robot: Vehicle

    def __init__(self, robot: Vehicle, stretches: Sequence[Stretch]) -> None:
        super().__init__(robot, stretches)
        plain = quiet(robot, **as_drawn(*DRAWN), delay=Range(0.0, self.longest_delay))
        self._world = cache(lambda count: SkidPad(plain, count, CPU))

    @property
    def parameters(self) -> Sequence[Parameter]:
        def cornering(name: str, nominal: float) -> Parameter:
            believed = Range(*np.multiply(nominal, self.robot.randomisation.friction))
            meaning, bounds = "side force over slip angle and load", Range(nominal / 5, nominal * 3)
            return Parameter(name, "1/rad", meaning, believed, bounds, "steering that changes quickly, at speed")

        lags, mass = (0.003, 0.8), "commanded over true acceleration, which is times body.mass"
        return (
            self.delay(self.robot.period / substeps(self.robot.period)),
            self.randomised("steering_lag", "s", "the steering's time constant", lags, "steering that changes quickly"),
            self.randomised("drive_lag", "s", "the drive's and the brakes'", lags, "pedals that change quickly"),
            self.randomised("mass", "", mass, (0.25, 4), "speeding up and braking"),
            self.randomised("friction", "", "between the tyres and the road", (0.05, 2), "tyres that slide")._replace(
                ceiling=True
            ),
            *map(cornering, AXLES, self.robot.body.cornering),
        )

    @property
    def channels(self) -> Sequence[Channel]:
        steering = Channel("steering_angle", "steering_angle", ("",), cause="steering", free=1)
        return (
            Channel("acceleration", "speed", ("",), cause="acceleration", free=2, summed=True),  # Slopes, and drag.
            *[steering] * ("steering_angle" in self.signals),
            Channel("yaw_rate", "yaw_rate", ("",), cause="steering", free=1, through=("speed",)),
        )

    @property
    def nominal_mass(self) -> float:
        return self.robot.body.mass

    def driven(self, stretch: Stretch) -> Array:
        """Only the speed tells whether it rolls, and it does so in any unit and with either sign."""
        return abs(stretch.signals["speed"][:, 0]) > ROLLING

    def usable(self, stretch: Stretch) -> Array:
        return stretch.signals["speed"][:, 0] > ROLLING

    def simulate(self, values: Values, windows: Windows) -> Signals:
        """Through the warm-up the speed is held to the recorded one, while the lags take up the commands."""
        world, settling = self._world(len(windows)), self.cut.warm_up
        start = {"steering_angle": windows.earlier[:, -1, 1:]} | windows.start
        tyres = [
            values[name] / (was * values["friction"])
            for name, was in zip(AXLES, self.robot.body.cornering, strict=True)
        ]
        begin(world, start, [*(values[name] for name in DRAWN), values["delay"] / self.longest_delay, 0.0, *tyres])
        for command in tensor(windows.earlier).unbind(1):
            world.step(command)
        for name in ("yaw_rate", "steering_angle"):
            world.state[name].copy_(tensor(start[name]))
        speeds = tensor(abs(np.concatenate([windows.start["speed"][:, None], windows.signals["speed"]], 1)))
        for step, command in enumerate(tensor(windows.commands[:, :settling]).unbind(1)):
            world.state["speed"].copy_(speeds[:, step])
            world.step(command)
        found = follow(
            world, windows.commands[:, settling:], lambda truth: {c.name: truth[c.signal] for c in self.channels}
        )
        return {name: np.pad(value, ((0, 0), (settling, 0), (0, 0))) for name, value in found.items()}

    def neutral_start(self, windows: Windows) -> Signals:
        return {"yaw_rate": np.zeros((len(windows), 1)), "steering_angle": windows.earlier[:, -1, 1:]}

    def changes(self, ranges: Mapping[str, Range], values: Mapping[str, float]) -> Changes:
        """The tyres are written so that they are as stiff as was found, in the middle of the friction's range."""
        before, pairs = self.robot.randomisation.friction, zip(AXLES, self.robot.body.cornering, strict=True)
        stiffness = [values[name] if name in ranges else was * np.mean(before) for name, was in pairs]
        cornering = np.divide(stiffness, np.mean(ranges.get("friction", before)))
        return super().changes(ranges, values) | {"body": {"cornering": cornering}}


class RacerTwin(VehicleTwin):
    task = "car-race"
