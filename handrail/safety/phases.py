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


ARMED = (Phase.STARTING, Phase.ACTIVE, Phase.MANUAL, Phase.PAUSED)
"""The phases in which the guard commands the robot."""


class Order(Enum):
    """What the driver is to do. Each names one of its methods, and is repeated every period while it holds."""

    ENGAGE = "engage"
    SEND = "send"
    POWER_OFF = "power_off"
    KILL = "kill"
    HAND_BACK = "hand_back"
