"""Ten minutes of flight through ROS 2: false faults, the time from a state to its command, and memory.

Run it on an idle machine, as `python benchmarks/soak.py [SECONDS]`.
"""

import json
import sys
import time
from collections import defaultdict, deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Benchmark, children, megabytes

from handrail.real import events
from handrail.real.logs.reader import Log
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import launcher, messages
from handrail.ros_nodes.graph import Launch, nodes
from handrail.ros_nodes.watcher import watching
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED

GOAL_SECONDS, SETTLE_SECONDS = 5, 60
LOST = 1e9
"""ns that a command counts as if the next one overtook it."""
LEGS = ("to the guard", "until its tick", "through the policy", "checked and back to the robot")


def timed_robot(arrivals_file):
    """The simulator node, which also notes when it sends each state and when each command arrives."""
    from handrail.ros_nodes.shell import run
    from handrail.ros_nodes.sim_node import SimNode

    class TimedNode(SimNode):
        def __init__(self, node):
            super().__init__(node)
            self.arrivals, publisher = [], self._state
            self._state, self.publish = self, lambda message: publisher.publish(stamped(message))

        def _on_command(self, message):
            self.arrivals.append((time.monotonic_ns(), *message.data))
            super()._on_command(message)

        def close(self):
            Path(arrivals_file).write_text(json.dumps(self.arrivals))

    def stamped(message):
        return messages.pack(messages.unpack(message) | {"sent_at": time.monotonic_ns()})

    run(TimedNode)


def fly(seconds, folder):
    log, arrivals = folder / "soak.mcap", folder / "arrivals.json"
    launch, rng = Launch("zoo:drone-hover", robot="crazyflie", namespace="soak", log=str(log)), np.random.default_rng(0)
    sim, *others = nodes(launch)
    sim = sim._replace(command=[sys.executable, __file__, "--robot", str(arrivals), *sim.command[3:]])
    memory = {"guard": [], "policy": [], "log writer": []}
    with (
        launcher.running([sim, *others]) as processes,
        watching(load_robot("crazyflie"), "soak") as (watcher, executor),
    ):
        while not watcher.armed:
            executor.spin_once(timeout_sec=0.1)
        goals = watcher.node.create_publisher(type(messages.pack({})), messages.GOAL, messages.NEWEST)
        ids = [processes["guard"].pid, processes["policy"].pid, *children(processes["guard"].pid)]
        for due in range(GOAL_SECONDS, seconds + 1, GOAL_SECONDS):
            while watcher.seconds < due:
                executor.spin_once(timeout_sec=0.1)
            goals.publish(messages.pack({"goal_position": rng.uniform([-1.5, -1.5, 1], [1.5, 1.5, 3])}))
            for sizes, process in zip(memory.values(), ids, strict=True):
                sizes.append(megabytes(process, "VmRSS"))
        status = watcher.status

    settled = min(SETTLE_SECONDS, seconds // 2) // GOAL_SECONDS
    return {
        **timings(log, json.loads(arrivals.read_text()), seconds),
        "growth": {name: max(sizes[settled:]) - sizes[settled] for name, sizes in memory.items()},
        "dropped": int(status["log_dropped"]),
        "log_megabytes": log.stat().st_size / 1e6,
    }


def timings(log, arrivals, seconds):
    """The log says which state each command was computed from. Both ends are timed in the robot's process."""
    arrived = defaultdict(deque)
    for when, *command in arrivals:
        arrived[tuple(command)].append(when)
    newest, observed, answered, legs, faults = None, {}, None, [], []
    for record in Log(log).records():
        event, (observation, decision, _) = record.event, record.output
        if isinstance(event, events.Request):
            break
        if isinstance(event, events.Measured):
            newest = (event.signals["sent_at"].item(), event.now)
        if isinstance(event, events.Answer):
            answered = (*observed[event.number], event.now)
        if observation:
            observed[observation.number] = (*newest, event.now) if newest else (0, 0, 0)
        if decision and decision.phase in ARMED:
            faults += [decision.cause] * (decision.rung >= Rung.HOLD)
            times = arrived[tuple(decision.command[0].tolist())]
            legs.append((*answered, times.popleft() if times else answered[0] + LOST))
    moments = np.array(legs) / 1e6
    totals = moments[:, -1] - moments[:, 0]
    return {
        "faults": faults,
        "rate": len(legs) / seconds,
        "overtaken": int(np.isclose(totals, LOST / 1e6).sum()),
        "latency": np.percentile(totals, [50, 99]).tolist(),
        "legs": dict(zip(LEGS, np.percentile(np.diff(moments), [50, 99], axis=0).T.tolist(), strict=True)),
    }


def soak(seconds):
    with TemporaryDirectory() as folder:
        return fly(seconds, Path(folder))


if sys.argv[1:2] == ["--robot"]:
    timed_robot(sys.argv[2])
else:
    seconds = int(sys.argv[1]) if sys.argv[1:] else 600
    bench = Benchmark("soak")
    found = bench.part(f"{seconds} s", soak, seconds)
    bench.row("seconds flown", seconds, least=600)
    bench.row("commands a second", found["rate"], least=99)
    bench.row(f"periods with a fault {sorted(set(found['faults']))}", len(found["faults"]), most=0)
    bench.row("state to command, median ms", found["latency"][0])
    bench.row("state to command, 99th percentile ms", found["latency"][1], most=5)
    for leg, (median, slow) in found["legs"].items():
        bench.row(f"  {leg}, median ms (99th percentile {slow:.2f})", median)
    bench.row("commands that were overtaken, and count as late", found["overtaken"])
    for name, growth in found["growth"].items():
        bench.row(f"{name}: growth in memory after the first minute, MB", growth, most=2)
    bench.row("dropped log records", found["dropped"], most=0)
    bench.row("log, MB a minute", found["log_megabytes"] * 60 / seconds)
    bench.finish()
