"""Named signals in a stock message, so that nobody has to build message types.

A `Float64MultiArray` holds the signals one after another; each entry of `layout.dim` gives one's name and length.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from handrail.formats.signals import Signals
from handrail.real.loops import Decision
from handrail.safety.ladder import Rung

OBSERVATION, ACTION, GOAL = "observation", "action", "goal"
SIM_STATE, SIM_COMMAND, SIM_TRUTH = "sim/state", "sim/command", "sim/truth"
DIAGNOSTICS = "/diagnostics"

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
"""For control: a late message is worse than none, and a dead peer must never block a publisher."""
EVERY = QoSProfile(depth=200, reliability=ReliabilityPolicy.RELIABLE)


def pack(signals: Mapping[str, Any]) -> Float64MultiArray:
    # `tolist` matters: rclpy silently corrupts numbers that are not Python floats.
    parts = {name: np.asarray(value, np.float64).ravel().tolist() for name, value in signals.items()}
    message = Float64MultiArray()
    message.layout.dim = [MultiArrayDimension(label=name, size=len(part), stride=1) for name, part in parts.items()]
    message.data.fromlist([number for part in parts.values() for number in part])
    return message


def unpack(message: Float64MultiArray) -> Signals:
    """Each signal as (1, size). A message whose layout does not match its data holds nothing."""
    sizes, data = [part.size for part in message.layout.dim], np.array([message.data])
    if not sizes or sum(sizes) != data.size:
        return {}
    return dict(
        zip(
            (part.label for part in message.layout.dim),
            np.split(data, np.cumsum(sizes[:-1], dtype=int), 1),
            strict=True,
        )
    )


def whole_number(signals: Signals, name: str) -> int | None:
    value = signals.get(name, np.empty(0))
    return int(value.item()) if value.size == 1 and np.isfinite(value).all() else None


def diagnostics(node: Any, decision: Decision) -> DiagnosticArray:
    levels = {Rung.POLICY: DiagnosticStatus.OK, Rung.FILTER: DiagnosticStatus.WARN}
    values = {"rung": decision.rung.name, "cause": decision.cause}
    values |= {f"margin_{name}": f"{margin:.3f}" for name, margin in decision.margins.items()}
    status = DiagnosticStatus(
        level=levels.get(decision.rung, DiagnosticStatus.ERROR),
        name=node.get_fully_qualified_name(),
        message=f"{decision.rung.name}: {decision.cause}",
        values=[KeyValue(key=key, value=value) for key, value in values.items()],
    )
    message = DiagnosticArray(status=[status])
    message.header.stamp = node.get_clock().now().to_msg()
    return message
