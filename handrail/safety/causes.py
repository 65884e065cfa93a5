"""What each cause means, for people."""

MEANINGS = {
    "none": "all is well",
    "command_limit": "the command was larger than the limits allow, and was clipped",
    "hand_over": "the backup's command is fading into the policy's, or the operator's",
    "fence": "after this command, the robot could not have stopped inside the fence",
    "floor": "after this command, the robot could not have stopped above the floor",
    "ceiling": "after this command, the robot could not have stopped under the ceiling",
    "speed": "the robot was about to pass its speed limit",
    "tilt": "the robot was about to pass its tilt limit",
    "spin": "the robot was turning too fast for its motion to be predicted",
    "starting": "the backup is bringing the robot to where the policy takes over",
    "paused": "the backup holds the robot until it is armed again",
    "goal_invalid": "the goal is not finite, has the wrong size, or lies outside the limits",
    "command_invalid": "the command is not finite or has the wrong size",
    "command_stale": "the policy has not answered in time",
    "command_saturated": "the policy's command stayed at the end of its range",
    "command_oscillating": "the policy's command kept swinging across its range",
    "policy_replaced": "another policy process has answered",
    "tick_overrun": "the guard's own loop was late again and again",
    "second_publisher": "another node publishes on a topic that must have one publisher",
    "deadman_released": "the dead-man is released, or its messages have stopped",
    "obstacle_near": "an obstacle lies within the stopping distance",
    "held_too_long": "the robot was held for as long as timeouts.park allows",
    "leaning_on_guard": "the guard has had to steer most of the time",
    "often_filtered": "the guard has had to steer often",
    "start_failed": "the robot did not reach its starting point in time",
    "stop_requested": "somebody asked it to stop",
    "battery_falling": "the battery is under its warning level",
    "battery_low": "the battery is under its parking level",
    "running_hot": "the temperature is over its warning level",
    "overheated": "the temperature is over its parking level",
    "thrust_weak": "the robot gets less thrust than the weakest in its robot file",
    "pushed": "a force stronger than the robot file's wind is pushing the robot",
    "contact": "the velocity changed at once, as when the robot hits something",
    "position_jumped": "the position moved further than the velocity explains",
    "velocity_inconsistent": "the position keeps moving otherwise than the velocity says",
    "position_drifted": "the position disagrees with the second source",
    "backup_failed": "the backup's own command was not finite",
    "guard_failed": "the guard raised an exception",
    "crashed": "the robot lies overturned on the ground",
    "parked": "the robot has come to rest",
    "disarmed": "the robot is not armed",
    "engaging": "the driver is asking the robot for control",
    "engage_failed": "the robot did not grant control in time",
    "killed": "somebody ordered the power off",
    "control_lost": "the pilot or the robot's own failsafe has taken over",
}
OF_A_SIGNAL = {
    "lost": "{} is missing, stale or invalid",
    "frozen": "{} keeps its exact value, although it should have changed",
    "gone": "{} has been missing for too long to go on",
}


def explain(cause: str) -> str:
    """A robot from another package may have causes that only their names explain."""
    signal, _, ending = cause.rpartition("_")
    by_name = OF_A_SIGNAL[ending].format(signal) if ending in OF_A_SIGNAL else cause.replace("_", " ")
    return MEANINGS.get(cause, by_name)
