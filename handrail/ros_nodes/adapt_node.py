"""The policy node of `handrail adapt`. It also sets the goals."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray

from handrail.formats.arrays import Array
from handrail.real.adapt.ending import Ending
from handrail.real.adapt.folder import Folder
from handrail.real.adapt.loop import AdaptLoop
from handrail.real.events import Observation
from handrail.real.wire import whole_number
from handrail.ros_nodes import messages
from handrail.ros_nodes.policy_node import PolicyNode
from handrail.ros_nodes.raw import RawPacker
from handrail.ros_nodes.shell import run
from handrail.safety.ladder import Rung


class AdaptNode(PolicyNode):
    def __init__(self, node: Any) -> None:
        super().__init__(node)
        chores, folder = ThreadPoolExecutor(1), Folder(Path(self.parameter("folder", "")))
        self._adapt = AdaptLoop(folder, self._robot, chores, np.random.default_rng([self._session]))
        self._inputs, self._pack_goal = self._adapt.signals, RawPacker()
        self._goals = node.create_publisher(Float64MultiArray, messages.GOAL, messages.NEWEST)

    def close(self) -> None:
        self._adapt.close()

    def _answer(self, observation: Observation) -> tuple[Array, Array]:
        rung, manual, ending = (whole_number(observation.signals, name) for name in ("rung", "manual", "ending"))
        rung = Rung.CUT if rung is None else rung
        command, goal = self._adapt.answer(observation, rung, bool(manual), Ending(ending or 0))
        self._goals.publish(self._pack_goal(goal))
        return command, np.empty((1, 0))


if __name__ == "__main__":
    run(AdaptNode)
