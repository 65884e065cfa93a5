"""Episodes of a policy file through the ROS 2 nodes, on simulated time. It prints each one's outcome as JSON.

Run it under scripts/on-loopback, with the policy, the first seed and the number of seeds.
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from rosgraph_msgs.msg import Clock

from handrail.real.policy_file import PolicyFile
from handrail.ros_nodes import launcher
from handrail.ros_nodes.graph import Launch, nodes
from handrail.ros_nodes.watcher import watching
from handrail.tasks.task import find_task

PARTS, PATIENCE, PAUSE = 4, 120, 0.3
"""Of a period, in which the clock advances; the s that an episode may take; and the s for the last one's messages."""


def episode(watcher, executor, publish, period, seconds):
    """The clock begins at the same time for each, and that rewinding makes the simulator take its next seed."""
    pause = time.monotonic() + PAUSE
    while time.monotonic() < pause:
        executor.spin_once(timeout_sec=PAUSE / 10)
    now, deadline, watcher.truth, watcher.violated = 100 * 10**9, time.monotonic() + PATIENCE, {}, False
    started, seen = False, len(watcher.events)
    while time.monotonic() < deadline:
        now, due = now + round(period * 1e9 / PARTS), time.monotonic() + period / PARTS
        message = Clock()
        message.clock.sec, message.clock.nanosec = divmod(now, 10**9)
        publish(message)
        while (left := due - time.monotonic()) > 0:
            executor.spin_once(timeout_sec=left)
        if truth := watcher.truth:
            elapsed, done = truth["time"].item(), bool(truth["done"].item())
            started |= elapsed < 1  # The last episode's truth may still be on its way.
            if started and (done or elapsed > seconds - period / 2):
                held = any(event.rung == "HOLD" and event.phase == "ACTIVE" for event in watcher.events[seen:])
                return {"success": done and not watcher.violated, "seconds": round(elapsed, 2), "held": held}
    sys.exit(f"an episode did not end: {watcher.status}")


def main(path, seed, count):
    policy = PolicyFile(path)
    robot, seconds = policy.trained_robot(), find_task(policy.metadata.task).seconds
    with TemporaryDirectory() as folder:
        launch = Launch(path, namespace="vla", seed=int(seed), sim_time=True, log=str(Path(folder, "log.mcap")))
        with launcher.running(nodes(launch)) as processes, watching(robot, "vla") as (watcher, executor):
            publish = watcher.node.create_publisher(Clock, "/clock", 10).publish
            try:
                print(
                    json.dumps([episode(watcher, executor, publish, robot.period, seconds) for _ in range(int(count))])
                )
            finally:
                for process in processes.values():
                    process.kill()


main(*sys.argv[1:])
