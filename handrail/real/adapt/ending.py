"""Why an episode ended. It decides whether a test failed or is run again, and what the learner is charged."""

from enum import IntEnum

from handrail.real.events import Decision
from handrail.safety.faults import RULE
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase

BY_THE_POLICY = {
    *("command_invalid", "command_saturated", "command_oscillating", "command_repeated", "leaning_on_guard"),
    *("obstacle_near", "contact", "crashed", "not_following", "fence_crossed", "sagging", "fallen"),
}
"""What it commanded, or where that took the robot. A late command is the computer's fault, not the weights'."""
BY_A_PERSON = {"control_lost", "deadman_released", "killed"}
"""The ways to step in, other than a manual command. `stop` is not one: it is also how a run is put off until later."""


class Ending(IntEnum):
    """The numbers are stored, and sent with each observation."""

    WHOLE = 0
    HELD = 1
    """The guard took the robot, for something that the policy did."""
    TAKEN_OVER = 2
    INTERRUPTED = 3
    """By nothing that the policy did: a sensor, the battery, lost periods, a request to stop."""


def ending_of(decision: Decision) -> Ending:
    """`WHOLE` while the policy has the robot."""
    if decision.phase is Phase.MANUAL or decision.cause in BY_A_PERSON:
        return Ending.TAKEN_OVER
    if decision.rung < Rung.HOLD:
        return Ending.WHOLE
    return Ending.HELD if decision.cause in BY_THE_POLICY or decision.cause.startswith(RULE) else Ending.INTERRUPTED
