"""The simulator node with traffic scenes that end after a second."""

from dataclasses import replace

from handrail.ros_nodes.shell import run
from handrail.ros_nodes.sim_node import SimNode
from handrail.tasks import car_drive

if __name__ == "__main__":
    generate = car_drive.generate
    car_drive.generate = lambda *arguments: [replace(scene, duration=1.0) for scene in generate(*arguments)]
    run(SimNode)
