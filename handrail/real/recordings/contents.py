"""Which signals a recording of a robot may hold, and how much of them."""

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal
from handrail.robots.robot import Robot

MOST_NUMBERS = 200_000_000
"""Among the samples that are read, and again on the grid: 800 MB."""
FEWEST_STEPS = 2
"""In a stretch. One row alone shows no motion."""


def recordable(robot: Robot) -> tuple[Signal, ...]:
    """The robot's own signals without its sets, scans and pictures, and then the extras that tell of its dynamics."""
    own = [s for s in robot.signals if len(s.shape) == 1 and (s.size <= 4 or s.frame == "joints")]
    extras = [signal for signal in robot.simulated_signals if signal.name in ("position", "linear_velocity")]
    extras += [Signal("acceleration", (3,), "m/s^2", "body"), Signal("voltage", (1,), "V")]
    if robot.joint_names:
        extras.append(Signal("joint_torques", (len(robot.joint_names),), "N m", "joints"))
    return (*own, *(extra for extra in extras if all(extra.name != signal.name for signal in own)))


def require_room(numbers: float) -> None:
    if numbers > MOST_NUMBERS:
        raise UserError(f"it holds more than the limit of {MOST_NUMBERS:,} numbers. Split it, or read fewer signals")
