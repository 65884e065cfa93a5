"""A driver's link with the real message types, a clock that the test moves, and no DDS."""

import dataclasses
import importlib
from collections import defaultdict

import numpy as np

from handrail.formats import plugins
from handrail.formats.settings import parse

PERIOD = 10_000_000


class FakeLink:
    def __init__(self):
        self.now, self.mute, self.timers, self.waiting = 0, False, [], {}
        self.callbacks, self.kinds, self.qos, self.shared = {}, {}, {}, set()
        self.sent = defaultdict(list)
        self.signals, self.stamps = {}, {}

    def interface(self, name):
        package, folder, kind = name.split("/")
        return getattr(importlib.import_module(f"{package}.{folder}"), kind)

    def subscribe(self, kind, topic, callback, qos=None):
        self.callbacks[topic], self.kinds[topic], self.qos[topic] = callback, kind, qos
        if qos and qos.raw:
            serialize = importlib.import_module("rclpy.serialization").serialize_message
            self.callbacks[topic] = lambda message: callback(serialize(message))

    def publisher(self, kind, topic, qos=None, shared=False):
        self.qos[topic] = qos
        self.shared |= {topic} if shared else set()
        return self.sent[topic].append

    def client(self, kind, service):
        def call(request, on_response=None):
            self.sent[service].append(request)
            self.waiting[service] = on_response

        return call

    def every(self, period, callback):
        self.timers.append((period, callback))

    def report(self, topic, signals, stamp=None):
        for name, values in signals.items():
            assert values.ndim == 2
            self.signals[name], self.stamps[name] = values[0], stamp

    def monotonic(self):
        return self.now

    def wall(self):
        return self.now + 1_800_000_000 * 10**9

    def hear(self, topic, **fields):
        """Deliver a message. `a__b=1` sets its field `a.b`, and a list fills a vector or a quaternion."""
        message = self.kinds[topic]()
        for path, value in fields.items():
            *parents, name = path.split("__")
            owner = message
            for parent in parents:
                owner = getattr(owner, parent)
            if hasattr(getattr(owner, name), "x"):
                for axis, number in zip("xyzw", value, strict=False):
                    setattr(getattr(owner, name), axis, float(number))
            else:
                setattr(owner, name, value)
        self.callbacks[topic](message)

    def forget(self):
        for messages in self.sent.values():
            messages.clear()

    @property
    def silent(self):
        return not any(self.sent.values())

    @property
    def lost(self):
        return {name for name, values in self.signals.items() if np.isnan(values).any()}


def connect(name, robot_changes=None, robot="crazyflie", **section):
    """The link and the named driver, for a built-in robot."""
    link, kind = FakeLink(), plugins.load("drivers", name)
    robot = dataclasses.replace(plugins.load("robots", robot), **robot_changes or {})
    return link, kind(link, robot, parse(kind.settings_type, section))


def command(**parts):
    return {name: np.array(values, np.float32).reshape(1, -1) for name, values in parts.items()}


def checks(driver):
    return [check for check, _ in driver.problems()]
