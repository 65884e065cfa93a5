"""Every fault that the guard knows, with its rung and how soon it latches. `causes` puts them into words."""

from collections.abc import Sequence
from typing import Any

from handrail.robots.robot import Robot
from handrail.safety.backup import Backup
from handrail.safety.ladder import NEVER, Fault, Rung

PARKED = "parked"
"""The one cause for which a cut of power is an orderly end."""

HOLDS = {"paused": Fault(Rung.HOLD, NEVER), "starting": Fault(Rung.HOLD, NEVER)}
"""Not faults, but phases in which the backup has the robot."""

ALARMS = {
    **HOLDS,
    **dict.fromkeys(("command_saturated", "command_oscillating", "policy_replaced"), Fault(Rung.HOLD)),
    **dict.fromkeys(("tick_overrun", "second_publisher", "deadman_released"), Fault(Rung.HOLD)),
    **dict.fromkeys(("leaning_on_guard", "start_failed", "stop_requested"), Fault(Rung.PARK)),
    "guard_failed": Fault(Rung.BLIND),
}
"""What only the loop beside a real robot can know. It passes them to `Guard.check`, in this order."""

OF_THE_POLICY = ("command_invalid", "command_stale", "command_saturated", "command_oscillating", "policy_replaced")
"""These say nothing about the robot, so they do not stand in the way of a manual command."""

RULE = "rule:"
"""Before a rule's name, it is the fault of having broken that rule."""


def fault_table(robot: Robot, backup: Backup[Any], rules: Sequence[str] = ()) -> dict[str, Fault]:
    """Of two faults on one rung, the later is reported, so the more telling ones come last."""
    latch = robot.timeouts.latch
    return {
        **HOLDS,
        **dict.fromkeys(("goal_invalid", "command_invalid", "command_stale"), Fault(Rung.HOLD, latch)),
        "held_too_long": Fault(Rung.PARK),
        **{f"{name}_lost": Fault(rung, latch) for name, rung in backup.without.items()},
        **{f"{name}_frozen": Fault(backup.without[name], discredits=kin) for name, kin in backup.freezable.items()},
        **dict.fromkeys(rules, Fault(Rung.HOLD)),
        **backup.faults,
        **ALARMS,
        "backup_failed": Fault(Rung.BLIND),
        **{f"{name}_gone": Fault(Rung.CUT, robot.timeouts.cut) for name in backup.essential},
        PARKED: Fault(Rung.CUT),
    }
