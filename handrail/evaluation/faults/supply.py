"""Row 45, for a robot that watches its battery and its temperature."""

from collections.abc import Iterator
from functools import partial

from handrail.evaluation.faults.moves import Script, read, sensing
from handrail.evaluation.faults.scenario import Scenario, carries_on, parks, refuses

BATTERY, HEAT = sensing("battery", lambda rig: [0.9]), sensing("temperature", lambda rig: [25.0])


def scenarios(hot_part: str, sag_periods: int, discharge: Script | None = None) -> Iterator[Scenario]:
    """`discharge` is for a robot that an empty battery harms. On any other, only the reading falls."""
    low, hot = partial(read, name="battery", value=0.0), partial(read, name="temperature", value=201.0)
    sag, harms = partial(low, periods=sag_periods), discharge is not None
    yield parks(45, "battery_low", "The battery runs down", discharge or low, "battery_low", harms=harms, **BATTERY)
    yield carries_on(45, "battery_sags", "The battery sags for a moment", sag, None, **BATTERY)
    yield refuses(45, "battery_low_before_arming", "The battery is low at rest", low, "battery_low", **BATTERY)
    yield parks(45, "overheating", f"{hot_part} overheats", hot, "overheated", **HEAT)
