"""For a robot that only its policy can stop upright: a healthy policy is told to halt before the backup takes over."""

from collections.abc import Sequence
from typing import Any

from handrail.formats.arrays import Array, constant, namespace
from handrail.safety.backup import Backup, Memory
from handrail.safety.faults import HOLDS, OF_THE_POLICY
from handrail.safety.ladder import Rung

MEMORY = {"grace": 1, "halting": 1}
"""The periods for which the policy may still keep the robot, and whether it is to be told to halt."""


class WindDown:
    """The grace is renewed only while the policy has the robot to itself, so it cannot return during a stop."""

    def __init__(self, backup: Backup[Any], faults: Sequence[str], period: float, like: Array) -> None:
        self._periods = round(backup.wind_down / period)
        urgent = {*HOLDS, *OF_THE_POLICY, "leaning_on_guard", *backup.urgent}
        self._urgent = constant([name in urgent for name in faults], like) > 0

    def step(self, memory: Memory, rung: Array, active: Array) -> tuple[Memory, Array]:
        """From the ladder's rung and the active faults (batch, faults): the memory, and whether the rung must wait."""
        xp, stopping, blending = namespace(rung), rung > 0, memory["blend"] > 0
        trusted = (rung < Rung.BLIND) & ~(active & self._urgent).any(-1)[:, None]
        waits = stopping & trusted & (memory["grace"] > 0)
        grace = xp.where(stopping | blending, waits * (memory["grace"] - 1), self._periods)
        return {"grace": grace, "halting": xp.ones_like(grace) * (stopping | blending)}, waits
