"""What `identify` and `replay --compare` need from a kind of robot: a class in the entry points `handrail.twins`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from handrail.evaluation.twins.windows import Cut, Windows
from handrail.formats import plugins
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.settings import Range
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Recording, Stretch
from handrail.robots.robot import Robot

Values = Mapping[str, Array]
"""For each parameter, one value a window."""
Changes = dict[str, dict[str, Any]]
"""By section and key of the robot file, a number or several."""


class Parameter(NamedTuple):
    name: str
    unit: str
    meaning: str
    believed: Range
    """What the robot file says."""
    bounds: Range
    """Where it is looked for. If they are above zero, it is fitted by its logarithm."""
    shown_by: str = ""
    """What a recording needs in order to determine it. Empty for one that is fitted only to keep the others true."""
    grain: float = 0.0
    """The simulator knows only multiples of this."""
    ceiling: bool = False
    """Whether it matters only once it is reached, as friction does."""


class Channel(NamedTuple):
    """Something that both the recording and the simulator give."""

    name: str
    signal: str
    parts: tuple[str, ...]
    """What its columns are called."""
    columns: slice = slice(None)
    """Which of the signal's they are."""
    cause: str = ""
    """The part of the command that it follows most directly."""
    free: int = 0
    """What each window may be off by without blame: 0 nothing, 1 an offset, 2 an offset and a steady drift."""
    summed: bool = False
    """Whether it adds up what the command does. If so, it is its rate of change that is named and judged."""
    through: tuple[str, ...] = ()
    """Recorded signals that the simulator relies on to predict it."""
    felt: bool = False
    """Whether it is a force, measured as it acts. Its slow errors are no random walk, so they count in full."""


class Twin(ABC):
    task: ClassVar[str]
    """In which the excitation routine runs when it is simulated."""
    needs: ClassVar[tuple[str, ...]]
    idle: ClassVar[str]
    """Why a recording without a usable step is refused."""
    warm_up: ClassVar[float]
    span: ClassVar[float]
    longest_delay: ClassVar[float]
    """All in s."""
    weighable: ClassVar[bool] = True
    """Whether the parameter `mass` is what scales would show."""

    def __init__(self, robot: Any, stretches: Sequence[Stretch]) -> None:
        self.robot, self.signals = robot, set.intersection(*(set(stretch.signals) for stretch in stretches))
        seconds = (self.longest_delay, self.warm_up, self.span)
        self.cut = Cut(*(math.ceil(each / robot.period - 1e-9) for each in seconds))

    @property
    @abstractmethod
    def parameters(self) -> Sequence[Parameter]: ...

    @property
    @abstractmethod
    def channels(self) -> Sequence[Channel]:
        """Those nearest to the command come first."""

    @property
    @abstractmethod
    def nominal_mass(self) -> float:
        """kg, of which the parameter `mass` is a multiple."""

    @property
    def fits_mass(self) -> bool:
        """If not, its forces are those for each kg of the robot file's mass."""
        return any(each.name == "mass" and each.bounds.low < each.bounds.high for each in self.parameters)

    @abstractmethod
    def driven(self, stretch: Stretch) -> Array:
        """(steps,) where the commands ask for something that the simulator can follow. It trusts no signal."""

    def usable(self, stretch: Stretch) -> Array:
        """(steps,) where, by its signals too, the robot does what the simulator models."""
        return self.driven(stretch)

    @abstractmethod
    def simulate(self, values: Values, windows: Windows) -> Signals:
        """Each channel (windows, steps, parts)."""

    def recorded(self, windows: Windows) -> Signals:
        """As `simulate` gives them."""
        return {channel.name: windows.signals[channel.signal][..., channel.columns] for channel in self.channels}

    @abstractmethod
    def neutral_start(self, windows: Windows) -> Signals:
        """What to put in place of the recorded start, if that may be wrong."""

    def changes(self, ranges: Mapping[str, Range], values: Mapping[str, float]) -> Changes:
        """For the robot file: `ranges` are those that have become known, and `values` are all that were fitted."""
        return {"randomisation": {n: span for n, span in ranges.items() if n in vars(self.robot.randomisation)}}

    def randomised(self, name: str, unit: str, meaning: str, bounds: tuple[float, float], shown_by: str) -> Parameter:
        """A parameter that has a key under `randomisation`."""
        return Parameter(name, unit, meaning, getattr(self.robot.randomisation, name), Range(*bounds), shown_by)

    def delay(self, substep: float) -> Parameter:
        meaning, bounds = "from a measurement to its command's effect", (0.0, self.longest_delay)
        return self.randomised("delay", "s", meaning, bounds, "commands that change quickly")._replace(grain=substep)

    def windows(self, recordings: Sequence[Recording], most: int, trusting: bool = True) -> Windows:
        """Refuses a recording that has none."""
        places, usable, period = [], self.usable if trusting else self.driven, self.robot.period
        for recording in recordings:
            masks = [(stretch, usable(stretch)) for stretch in recording.stretches]
            found = [(stretch, at) for stretch, mask in masks for at in self.cut.places(mask)]
            if not found:
                needed = (self.cut.lead + self.cut.steps + 1) * period
                brief = f"it has no {needed:.1f} s on end that can be used"
                raise UserError(f"{recording.source}: {brief if any(mask.any() for _, mask in masks) else self.idle}")
            places += found
        windows = self.cut.windows(places, period, most)
        return windows if trusting else replace(windows, start=windows.start | self.neutral_start(windows))

    def trials(self, candidates: Sequence[Mapping[str, float]], windows: Windows) -> Signals:
        """Each channel (candidates, windows, span, parts), past the warm-up."""
        values = {name: np.repeat([each[name] for each in candidates], len(windows)) for name in candidates[0]}
        found = self.simulate(values, windows.pick(np.tile(np.arange(len(windows)), len(candidates))))
        return {
            name: value.reshape(len(candidates), len(windows), *value.shape[1:])[:, :, self.cut.warm_up :]
            for name, value in found.items()
        }


def twin_class(robot: Robot) -> type[Twin]:
    if robot.kind not in plugins.registered("twins"):
        raise UserError(f"a {robot.kind} cannot be identified. Valid: {', '.join(plugins.registered('twins'))}")
    return plugins.load("twins", robot.kind)


def twin_for(recordings: Sequence[Recording]) -> Twin:
    """For the robot of the first."""
    robot = recordings[0].robot
    kind = twin_class(robot)
    for recording in recordings:
        if not recording.stretches:
            raise UserError(" ".join([f"{recording.source}: nothing in it can be used.", *recording.problems]))
        if missing := [name for name in kind.needs if name not in recording.stretches[0].signals]:
            raise UserError(f"{recording.source}: it lacks {', '.join(missing)}. Needed: {', '.join(kind.needs)}")
    return kind(robot, [stretch for recording in recordings for stretch in recording.stretches])


def middle(parameter: Parameter) -> float:
    """Of what the robot file says, within the bounds."""
    low, high = np.clip(parameter.believed, *parameter.bounds)
    return float(math.sqrt(low * high) if parameter.bounds.low > 0 else (low + high) / 2)
