"""Real nodes as processes, and an operator's console for them. Everything waits for a condition, never for a time."""

import signal
import time
from contextlib import contextmanager

from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import launcher, messages
from handrail.ros_nodes.graph import nodes
from handrail.ros_nodes.watcher import watching

PATIENCE = 120
TOLERANT = {"latch": 1.5, "cut": 3}
"""Time-outs for a robot file. A test machine may stall a process for a while; that must not latch as a fault."""


class Console:
    def __init__(self, specs, processes, watcher, executor):
        self.specs, self.processes = {spec.name: spec for spec in specs}, processes
        self.watcher, self.node, self.executor = watcher, watcher.node, executor
        self._clients, self._publishers = {}, {}

    @property
    def status(self):
        """The guard's latest diagnostics: phase, rung, cause, latched, preflight, ..."""
        return self.watcher.status

    def wait(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline, (self.status, self.watcher.events[-20:])
            meanwhile()
            self.executor.spin_once(timeout_sec=0.02)
        return found

    def reach(self, meanwhile=lambda: None, **values):
        self.wait(lambda: values.items() <= self.status.items(), meanwhile)

    def spin(self, seconds, meanwhile=lambda: None):
        """For showing that something does not happen."""
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end, meanwhile)

    def call(self, service):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(Trigger, service)
        self.wait(self._clients[service].service_is_ready)
        future = self._clients[service].call_async(Trigger.Request())
        self.wait(future.done)
        return future.result()

    def insist(self, service):
        """Ask until it is granted."""
        self.wait(lambda: self.call(service).success, lambda: self.spin(0.2))

    def arm(self):
        """A stalled machine can make the guard refuse, or give up before it moves. An operator would ask again."""

        def ask():
            if self.status["phase"] in ("DISARMED", "YIELDED") and not self.status["preflight"]:
                self.call("reset")
                self.call("arm")
            self.spin(0.1)

        self.reach(ask, phase="ACTIVE")

    def publish(self, topic, **signals):
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(Float64MultiArray, topic, messages.NEWEST)
        self._publishers[topic].publish(messages.pack(signals))

    def listen(self, topic):
        """A list that fills with the topic's signals."""
        heard = []
        self.node.create_subscription(
            Float64MultiArray, topic, lambda message: heard.append(messages.unpack(message)), messages.RECENT
        )
        return heard

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def restart(self, name):
        self.processes[name] = launcher.start(self.specs[name])


@contextmanager
def console(launch, **modules):
    """The nodes of a `Launch`, which should name its own `log`. They are killed at the end, without parking.

    `modules` names what runs in place of a node, as in `policy="stand_ins.base_policy"`.
    """
    swaps = {f"handrail.ros_nodes.{name}_node": module for name, module in modules.items()}
    specs = [spec._replace(command=[swaps.get(word, word) for word in spec.command]) for spec in nodes(launch)]
    with (
        launcher.running(specs) as processes,
        watching(load_robot(launch.robot), launch.namespace) as (watcher, executor),
    ):
        try:
            yield Console(specs, processes, watcher, executor)
        finally:
            for process in processes.values():
                process.send_signal(signal.SIGKILL)
