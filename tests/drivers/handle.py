"""A test's end of a stand-in that runs in a process of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def standing_in(module, *words, **options):
    process = subprocess.Popen([sys.executable, "-m", f"stand_ins.{module}", *words], **options)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def truth_of(console, prefix):
    """A dictionary that keeps up with what the stand-in tells."""
    from std_msgs.msg import String

    truth = {}
    console.node.create_subscription(String, f"{prefix}/truth", lambda told: truth.update(json.loads(told.data)), 1)
    console.wait(lambda: truth)
    return truth


class Handle:
    def __init__(self, console, prefix):
        from std_msgs.msg import String

        self._orders = console.node.create_publisher(String, f"{prefix}/order", 10)
        self.console, self.truth = console, truth_of(console, prefix)
        console.wait(lambda: console.status and self._orders.get_subscription_count())

    def order(self, name):
        """Call a method of the stand-in, or of its firmware."""
        self._orders.publish(self._orders.msg_type(data=name))
