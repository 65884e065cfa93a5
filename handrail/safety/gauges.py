"""The battery and the temperature, on any robot: each warns at one level, and parks after a while past the next."""

from collections.abc import Container
from typing import Any

from handrail.formats.signals import Signals
from handrail.safety.ladder import NEVER, Fault, Rung

LIFETIMES = {"battery": 3.0, "temperature": 3.0}
"""s after which each is stale."""
WARNING, LASTING = Fault(Rung.POLICY, NEVER), Fault(Rung.PARK, 1.0, waits=True)
"""The second waits a second, since a burst of power makes a battery sag."""
FAULTS = {
    "battery": {"battery_falling": WARNING, "battery_low": LASTING},
    "temperature": {"running_hot": WARNING, "overheated": LASTING},
}


def symptoms(sensors: Container[str], limits: Any, state: Signals) -> Signals:
    """(batch, 1) whether each fault of these `sensors` is present. `limits` is that section of the robot file."""
    found = {}
    if "battery" in sensors:
        found["battery_low"], found["battery_falling"] = (state["battery"] < level for level in limits.battery)
    if "temperature" in sensors:
        found["running_hot"], found["overheated"] = (state["temperature"] > level for level in limits.temperature)
    return found
