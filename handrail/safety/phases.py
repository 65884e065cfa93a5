"""Who has the robot, from power-up to power-down. The rungs of the ladder apply within the armed phases."""

from enum import Enum


class Phase(Enum):
    DISARMED = "nothing is sent"
    ENGAGING = "the driver asks the robot for control"
    STARTING = "the backup brings the robot to where the policy takes over"
    ACTIVE = "the policy commands"
    MANUAL = "the manual topic commands"
    PAUSED = "the backup holds the robot until it is armed again, or parks it"
    YIELDED = "the pilot or the robot's own failsafe has it, and nothing is sent"
