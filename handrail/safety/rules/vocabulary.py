"""The names that rules may use for one robot, in simulation or beside the real one."""

from collections.abc import Sequence

from handrail.formats.arrays import Array
from handrail.formats.errors import unknown
from handrail.formats.signals import Signal, Signals
from handrail.robots.quantities import Quantity
from handrail.robots.robot import Robot


class Vocabulary:
    def __init__(self, robot: Robot, goals: Sequence[Signal], real: bool) -> None:
        sensors = [signal for signal in robot.optional_signals if signal.name in robot.sensors]
        given = (*robot.signals, *goals, *(sensors if real else robot.simulated_signals))
        self.sizes = {signal.name: signal.size for signal in given}
        self.joints = {signal.name: robot.joint_names for signal in given if signal.frame == "joints"}
        """For each signal with one number a joint, their names."""
        if real:
            self._absent = {
                **{signal.name: f"only a simulator knows {signal.name}" for signal in robot.simulated_signals},
                **{s.name: f"the robot file's `sensors` does not name {s.name}" for s in robot.optional_signals},
            }
        else:
            self._absent = {signal.name: f"no simulator has {signal.name}" for signal in robot.optional_signals}
        self._lack = f"the real {robot.name} cannot measure" if real else f"the simulated {robot.name} has no"
        self._quantities: dict[str, Quantity] = {}
        for name, quantity in robot.quantities.items():
            if name in self.sizes or name in self._absent:
                continue
            if missing := [need for need in quantity.needs if need not in self.sizes]:
                self._absent[name] = self._absent.get(missing[0], f"it needs {missing[0]}, and there is none")
            else:
                self._quantities[name], self.sizes[name] = quantity, quantity.size

    def why_not(self, name: str) -> str:
        """For a name that is not among `sizes`."""
        if name in self._absent:
            return f"{self._lack} {name}: {self._absent[name]}. Valid: {', '.join(sorted(self.sizes))}"
        return str(unknown("signal", name, self.sizes))

    def read(self, name: str, known: Signals) -> Array:
        """(batch, size). A quantity is added to `known`, so that it is computed once."""
        if name in self._quantities and (key := f"derived {name}") not in known:
            quantity = self._quantities[name]
            known[key] = quantity.compute(*(self.read(need, known) for need in quantity.needs))
        return known[f"derived {name}" if name in self._quantities else name]
