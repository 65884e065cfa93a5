"""The drive that makes a good log: a classical driver, with the pedals and the wheel shaken."""

from typing import TYPE_CHECKING

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.robot import Controller
from handrail.robots.waves import Waves, tick

if TYPE_CHECKING:
    from handrail.robots.vehicle.robot import Vehicle

PEDAL, SIDEWAYS, WHEEL = 0.3, 1.0, 0.4
"""The share of the most acceleration; the m/s² sideways, and the share of the steering's top rate, that it uses."""
PACE, EASING = 0.45, 0.7
"""The share of its top speed that it keeps under, and the s in which it would close the gap to that."""
CRAWL = 1.0
"""m/s. The shaking fades away below this, so that a car that should stand does."""


class Shaker:
    memory_size = 1
    """The clock. Neither classical driver has a memory."""

    def __init__(self, robot: "Vehicle", driver: Controller, like: Array) -> None:
        self._driver, self._period, self._wheelbase = driver, robot.period, robot.body.wheelbase
        quickest = min(0.25 / robot.period, 4.0)
        self._waves = Waves((1.0, 1.0), (quickest / 6, quickest), like)
        self._pedal, self._wheel = PEDAL * robot.limits.acceleration, WHEEL * robot.body.steering_rate / (3 * quickest)
        self._pace = PACE * robot.limits.speed
        self._caution = constant([0.7, 0.0], like)  # It stays under the driver's speed, which is the limit.
        self._low, _, self._high = (constant(values, like) for values in robot.command_range)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        command, _ = self._driver.step(signals, memory[:, :0])
        xp, speed = namespace(memory), signals["speed"].clip(0.0, None)
        most = ((self._pace - speed) / EASING).clip(None, 2 * self._pedal)
        command = xp.concatenate([xp.minimum(command[:, :1], most), command[:, 1:]], -1)
        wheel = (SIDEWAYS * self._wheelbase / (speed * speed + CRAWL)).clip(None, self._wheel)
        sizes = (speed / CRAWL).clip(None, 1.0) * xp.concatenate([self._pedal + 0 * speed, wheel], -1)
        shaken = command + sizes * (self._waves(memory) - self._caution)
        return shaken.clip(self._low, self._high), tick(memory, self._period)
