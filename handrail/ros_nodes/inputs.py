"""The guard's topics and services, other than its driver's: each turns a message into an event."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Bool, Float64MultiArray, String
from std_srvs.srv import Trigger

from handrail.formats.signals import Signals
from handrail.real import events, wire
from handrail.real.events import Event, Output, Reply, Setup
from handrail.ros_nodes import messages
from handrail.ros_nodes.goal_topics import GoalTopic, goal_topics
from handrail.ros_nodes.messages import LATCHED, NEWEST, RECENT, unpack
from handrail.ros_nodes.raw import RawUnpacker


class Inputs:
    def __init__(self, node: Any, setup: Setup, now: Callable[[], int], handle: Callable[[Event], Output]) -> None:
        self._node, self._setup, self._now, self._handle = node, setup, now, handle
        self._unpack_action = RawUnpacker()
        node.create_subscription(Float64MultiArray, messages.ACTION, self._on_action, NEWEST, raw=True)
        node.create_subscription(String, messages.POLICY_INFO, self._on_policy_info, LATCHED)
        node.create_subscription(Float64MultiArray, messages.GOAL, self._on_goal, NEWEST)
        for topic in goal_topics([goal.name for goal in setup.goals]):
            node.create_subscription(topic.kind, topic.name, partial(self._on_stock_goal, topic), NEWEST)
        node.create_subscription(Float64MultiArray, messages.MANUAL, self._on_manual, NEWEST)
        node.create_subscription(Bool, messages.DEADMAN, self._on_deadman, RECENT)
        node.create_subscription(Float64MultiArray, messages.SENSORS, self._on_sensors, RECENT)
        for name in events.REQUESTS:
            node.create_service(Trigger, name, partial(self._on_request, name))

    def _on_action(self, message: bytes) -> None:
        action = self._unpack_action(message)
        if (number := wire.whole_number(action, "number")) is not None:
            command, session = wire.command_in(action, self._setup.robot.commands), wire.whole_number(action, "session")
            self._handle(events.Answer(self._now(), number, command, session or 0, action.get("memory")))

    def _on_policy_info(self, message: String) -> None:
        try:
            info = json.loads(message.data)
            texts = str(info["source"]), str(info["sha256"]), json.dumps(info["metadata"])
            margins = json.dumps(info["margins"]) if "margins" in info else ""
            self._handle(events.PolicyInfo(self._now(), int(info["session"]), *texts, margins))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            self._ignore(messages.POLICY_INFO, "it is not JSON with session, source, sha256 and metadata")

    def _on_goal(self, message: Float64MultiArray) -> None:
        if goal := self._only([goal.name for goal in self._setup.goals], messages.GOAL, message):
            self._handle(events.Goal(self._now(), goal))

    def _on_stock_goal(self, topic: GoalTopic, message: Any) -> None:
        frame = self._setup.robot.frame
        if isinstance(message, PoseStamped) and message.header.frame_id not in ("", frame):
            self._ignore(topic.name, f"its frame is {message.header.frame_id[:80]!r}, not {frame!r}")
        else:
            self._handle(events.Goal(self._now(), topic.signals(message)))

    def _on_manual(self, message: Float64MultiArray) -> None:
        self._handle(events.Manual(self._now(), wire.command_in(unpack(message), self._setup.robot.commands)))

    def _on_deadman(self, message: Bool) -> None:
        self._handle(events.Deadman(self._now(), message.data))

    def _on_sensors(self, message: Float64MultiArray) -> None:
        if signals := self._only(self._setup.robot.sensors, messages.SENSORS, message):
            self._handle(events.Measured(self._now(), signals, messages.SENSORS))

    def _on_request(self, name: str, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        reply = self._handle(events.Request(self._now(), name)).reply or Reply(
            False, "the guard failed; see its output"
        )
        response.success, response.message = reply
        return response

    def _only(self, names: Sequence[str], topic: str, message: Float64MultiArray) -> Signals:
        """Each topic may set only its own signals, so a mistyped goal cannot pass for a measurement."""
        found = {name: value for name, value in unpack(message).items() if name in names}
        if names and not found:
            self._ignore(topic, f"it holds none of {', '.join(names)}")
        return found

    def _ignore(self, topic: str, reason: str) -> None:
        self._node.get_logger().warning(f"ignored a message on {topic}: {reason}", throttle_duration_sec=5.0)
