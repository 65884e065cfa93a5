"""A driver's link to ROS. It also knows what the driver has opened, and so what may be wrong with each topic."""

import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSCompatibility, QoSProfile, ReliabilityPolicy, qos_check_compatible

from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.real.drivers.driver import Qos

BEST_EFFORT = Qos()
MOST_PENDING = 8
"""Calls to one service that may await their response. Older ones are forgotten."""
LONGEST_REST = 4_000_000
"""ns. Some kernels count a thread's time in steps of 10 ms."""


class RosLink:
    """With `mute`, no publisher, client or timer is even created."""

    def __init__(self, node: Any, on_report: Callable[[str, Signals, int | None], None], mute: bool) -> None:
        self._node, self._on_report, self.mute = node, on_report, mute
        self._subscriptions: list[Any] = []
        self._publishers: list[Any] = []
        self._clients: list[Any] = []
        self._most_publishers: dict[str, int] = {}

    def interface(self, name: str) -> Any:
        package, kind, type_name = name.split("/")
        try:
            return getattr(import_module(f"{package}.{kind}"), type_name)
        except (ImportError, AttributeError):
            raise UserError(f"this driver needs {name}. Build {package}, and source its workspace") from None

    def subscribe(self, kind: Any, topic: str, callback: Callable[[Any], None], qos: Qos = BEST_EFFORT) -> None:
        name = self._resolve(topic)
        subscription = self._node.create_subscription(kind, name, self.shield(callback), _profile(qos), raw=qos.raw)
        self._subscriptions.append(subscription)
        if not qos.shared:
            self._most_publishers[name] = 1

    def publisher(self, kind: Any, topic: str, qos: Qos = BEST_EFFORT, shared: bool = False) -> Callable[[Any], None]:
        name = self._resolve(topic)
        if not shared:
            self._most_publishers[name] = 0 if self.mute else 1
        if self.mute:
            return lambda message: None
        self._publishers.append(self._node.create_publisher(kind, name, _profile(qos)))
        return self._publishers[-1].publish

    def client(self, kind: Any, service: str) -> Callable[..., None]:
        if self.mute:
            return lambda request, on_response=None: None
        client, pending = self._node.create_client(kind, self._resolve(service)), []
        self._clients.append(client)

        def call(request: Any, on_response: Callable[[Any], None] | None = None) -> None:
            pending.append(future := client.call_async(request))
            if on_response:
                future.add_done_callback(self.shield(lambda done: on_response(done.result())))
            if len(pending) > MOST_PENDING:
                client.remove_pending_request(pending.pop(0))

        return call

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """After each call it rests for as long as the call computed, so the guard keeps half of the thread at least."""
        shielded, rested_at = self.shield(callback), 0

        def call() -> None:
            nonlocal rested_at
            if time.monotonic_ns() >= rested_at:
                began = time.thread_time_ns()
                shielded()
                rested_at = time.monotonic_ns() + min(time.thread_time_ns() - began, LONGEST_REST)

        if not self.mute:
            self._node.create_timer(period, call, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def report(self, topic: str, signals: Signals, stamp: int | None = None) -> None:
        self._on_report(topic, signals, stamp)

    def monotonic(self) -> int:
        return time.monotonic_ns()

    def wall(self) -> int:
        return time.time_ns()

    def shield(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """An exception must not end the guard's process. What it leaves undone, a time-out will notice."""

        def shielded(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except Exception as error:
                self._node.get_logger().error(f"{type(error).__name__}: {error}", throttle_duration_sec=2.0)
                return None

        return shielded

    def rivals(self) -> list[str]:
        return [topic for topic, most in self._most_publishers.items() if self._node.count_publishers(topic) > most]

    def problems(self) -> list[tuple[str, str]]:
        node, found = self._node, []
        for ours in self._subscriptions:
            peers = node.get_publishers_info_by_topic(ours.topic_name)
            found += _mismatches(ours.topic_name, [(peer.qos_profile, ours.qos_profile) for peer in peers])
        for ours in self._publishers:
            if not ours.get_subscription_count():
                peers = node.get_subscriptions_info_by_topic(ours.topic_name)
                mismatches = _mismatches(ours.topic_name, [(ours.qos_profile, peer.qos_profile) for peer in peers])
                found += mismatches or [("topics", f"nothing subscribes to {ours.topic_name}")]
        absent = [client.srv_name for client in self._clients if not client.service_is_ready()]
        return found + [("topics", f"nothing serves {name}") for name in absent]

    def unpublished(self) -> list[str]:
        return [ours.topic_name for ours in self._subscriptions if not self._node.count_publishers(ours.topic_name)]

    def _resolve(self, name: str) -> str:
        try:
            return self._node.resolve_topic_name(name)
        except Exception:  # rclpy raises several unrelated types.
            raise UserError(f"{name[:200]!r} is not a valid ROS name. Check `drivers` in the robot file") from None


def _profile(qos: Qos) -> QoSProfile:
    return QoSProfile(
        depth=qos.depth,
        reliability=ReliabilityPolicy.RELIABLE if qos.reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if qos.latched else DurabilityPolicy.VOLATILE,
    )


def _mismatches(topic: str, pairs: list[tuple[QoSProfile, QoSProfile]]) -> list[tuple[str, str]]:
    verdicts = [qos_check_compatible(offered, wanted) for offered, wanted in pairs]
    errors = {reason.split(";")[0] for verdict, reason in verdicts if verdict == QoSCompatibility.ERROR}
    return [("qos", f"{topic}: {reason.removeprefix('ERROR: ')}") for reason in sorted(errors)]
