"""The guard's state for people and tools: `/diagnostics`, and markers for RViz."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.events import Decision
from handrail.real.surroundings import COLOURS as LAYER_COLOURS
from handrail.real.surroundings import surroundings
from handrail.robots.robot import Robot
from handrail.ros_nodes import messages
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED

GREEN, AMBER, RED, GREY = (0.2, 0.75, 0.3), (1.0, 0.7, 0.0), (0.9, 0.15, 0.15), (0.6, 0.6, 0.6)
LABEL_OFFSET = (0.0, 0.0, 0.4)
THINGS = {"goal_object_position": "object", "goal_hole_position": "hole"}
COLOURS = {DiagnosticStatus.OK: GREEN, DiagnosticStatus.WARN: AMBER, DiagnosticStatus.ERROR: RED}


class Display:
    def __init__(self, node: Any, robot: Robot) -> None:
        self._node, self._robot = node, robot
        self._diagnostics = node.create_publisher(DiagnosticArray, messages.DIAGNOSTICS, messages.EVERY)
        self._markers = node.create_publisher(MarkerArray, messages.MARKERS, messages.EVERY)

    def diagnose(self, decision: Decision, details: Mapping[str, str]) -> None:
        values = {"phase": decision.phase.name, "rung": decision.rung.name, "cause": decision.cause}
        values |= {f"margin_{name}": f"{margin:.3f}" for name, margin in decision.margins.items()}
        status = DiagnosticStatus(
            level=_level(decision, details),
            name=self._node.get_fully_qualified_name(),
            message=_headline(decision),
            values=[KeyValue(key=key, value=value) for key, value in (values | dict(details)).items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def draw(self, decision: Decision, details: Mapping[str, str], signals: Signals) -> None:
        """`signals` are those of the latest observation."""
        if not self._markers.get_subscription_count():
            return
        colour = COLOURS[_level(decision, details)]
        figure = self._figure(signals)
        scale = max(1.0, float(np.ptp(figure, axis=0).max()))  # A car is looked at from further away than a drone.
        layers = [("limits", GREY, 0.02, self._robot.boundary()), ("robot", colour, 0.03, figure)]
        layers += [(name, _rgb(name), 0.02, lines) for name, lines in surroundings(self._robot, signals).items()]
        markers = [
            self._marker(name, Marker.LINE_LIST, tint, scale * width, points=_points(lines))
            for name, tint, width, lines in layers
            if len(lines)
        ]
        tightest = min(decision.margins.items(), key=lambda item: item[1], default=("", math.nan))
        text = f"{_headline(decision)}\nmargin {tightest[0]} {tightest[1]:.2f}"
        markers.append(label := self._marker("status", Marker.TEXT_VIEW_FACING, colour, scale * 0.15, text=text))
        label.pose.position = _points(figure.mean(0) + scale * np.array(LABEL_OFFSET))[0]
        if "goal_position" in signals:
            markers.append(
                self._marker("goal", Marker.SPHERE_LIST, GREY, 0.1, points=_points(signals["goal_position"]))
            )
        for name in signals.keys() & THINGS.keys():
            markers.append(self._marker(THINGS[name], Marker.SPHERE_LIST, AMBER, 0.04, points=_points(signals[name])))
        self._markers.publish(MarkerArray(markers=markers))

    def _figure(self, signals: Signals) -> Array:
        """(points, 3). A robot that moves about, and does not know where it is, is stood on the origin."""
        if "position" in signals or "orientation" not in signals:
            return self._robot.figure(signals).reshape(-1, 3)
        points = self._robot.figure(signals | {"position": np.zeros((1, 3))}).reshape(-1, 3)
        return points - (0.0, 0.0, points[:, 2].min())

    def _marker(self, name: str, kind: int, colour: tuple[float, float, float], size: float, **fields: Any) -> Marker:
        marker = Marker(ns=name, type=kind, color=ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0), **fields)
        marker.header.frame_id = self._robot.frame
        # RViz warns of a scale that the kind of marker does not use.
        marker.scale.x = 0.0 if kind == Marker.TEXT_VIEW_FACING else size
        marker.scale.y = size if kind == Marker.SPHERE_LIST else 0.0
        marker.scale.z = 0.0 if kind == Marker.LINE_LIST else size
        marker.lifetime.sec = 1  # So that a dead guard does not go on looking healthy.
        return marker


def _headline(decision: Decision) -> str:
    return f"{decision.rung.name if decision.phase in ARMED else decision.phase.name}: {decision.cause}"


def _level(decision: Decision, details: Mapping[str, str]) -> bytes:
    troubled = decision.phase in ARMED and decision.rung >= Rung.HOLD and decision.cause not in ("starting", "paused")
    if troubled or details["latched"]:
        return DiagnosticStatus.ERROR
    doubtful = details["warnings"] or details["preflight"] or (decision.phase in ARMED and decision.rung > Rung.POLICY)
    return DiagnosticStatus.WARN if doubtful else DiagnosticStatus.OK


def _rgb(layer: str) -> tuple[float, float, float]:
    red, green, blue = (part / 255 for part in bytes.fromhex(LAYER_COLOURS[layer][1:]))
    return red, green, blue


def _points(coordinates: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in coordinates.reshape(-1, 3).astype(float).tolist()]
