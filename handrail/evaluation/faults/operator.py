"""Rows 31 to 37: what people do."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import moves
from handrail.evaluation.faults.habits import habits_of
from handrail.evaluation.faults.moves import grant, reach, refuse, silence_policy
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, expect, parks, refuses, stands
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.real.events import Deadman, Manual, Observation
from handrail.real.policy_loop import PolicyLoop
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase


def scenarios(robot: Robot) -> Iterator[Scenario]:
    held: dict[str, Any] = {"changes": {"deadman": True}, "prepare": hold_deadman}
    yield parks(31, "stop_button", "Stop is pressed", _stop, "stop_requested")
    yield Scenario(31, "kill_button", "Kill is pressed", lambda rig: grant(rig, "kill"), "killed", Ending.DROPS)
    yield parks(32, "deadman_released", "The dead-man is let go", _release, "deadman_released", **held)
    yield parks(32, "deadman_silent", "The dead-man's link is lost", _silence_deadman, "deadman_released", **held)
    yield refuses(33, "deadman_stuck", "The dead-man has never been up", lambda rig: None, "let it go once", **held)
    yield refuses(33, "arm_during_fault", "Arm is pressed while the policy answers NaN", _spoil, "command_invalid")
    yield Scenario(
        33, "arm_is_not_queued", "A refused arm is not granted later", _no_queue, None, Ending.ANY, parked=True
    )
    yield parks(34, "reset_too_early", "Reset is pressed while the fault lasts", _reset_early, "command_stale")
    yield carries_on(34, "reset_then_arm", "The fault ends; reset, then arm", _reset_then_arm, "paused")
    if habits_of(robot).holds_a_goal:
        invalid = partial(parks, 35, cause="goal_invalid", harms=True)
        yield invalid("goal_nan", "The goal is NaN", lambda rig: moves.go_to(rig, np.full((1, 3), np.nan)))
        story = "The goal is outside the limits"
        yield invalid("goal_outside", story, lambda rig: moves.go_to(rig, moves.beyond_the_limits(rig)))
    yield carries_on(36, "manual", "Somebody steers by hand for a while", _manual, "paused")
    yield parks(36, "manual_reckless", "Somebody steers at a limit by hand", _manual_reckless, "paused", harms=True)
    yield parks(
        36, "manual_after_policy_died", "Somebody takes over from a dead policy", _manual_rescue, "command_stale"
    )
    yield stands(36, "pilot_takes_over", "The pilot switches the mode", _pilot, "control_lost")
    yield carries_on(
        37, "disarm_in_motion", "Disarm is pressed in motion", lambda rig: refuse(rig, "disarm", "not at rest"), None
    )
    yield parks(37, "policy_swapped", "Another policy is started in motion", _swap, "policy_replaced")


def hold_deadman(rig: Rig) -> None:
    rig.sources.append(lambda: Deadman(rig.now, True))


def steer(rig: Rig, pilot: PolicyLoop, seconds: float) -> None:
    """Send the pilot's commands on the manual topic, instead of as the policy's."""
    own, end, commands = rig.policy, rig.steps + rig.periods(seconds), []

    def watch(observation: Observation) -> tuple[Array, Array]:
        commands.append(pilot.answer(observation._replace(restart=False))[0])
        return own(observation) if rig.guarded else (commands[-1], np.empty(0))

    rig.policy = watch
    rig.sources.append(lambda: Manual(rig.now, commands[-1]) if commands and rig.steps < end else None)


def _stop(rig: Rig) -> None:
    grant(rig, "stop")
    steer(rig, moves.base_controller(rig), 5.0)
    rig.run(rig.moment)
    for request in ("arm", "reset"):
        refuse(rig, request, "")
    expect(rig, rig.decision[1:3] == (Rung.PARK, "stop_requested"), "stop to beat manual commands, arm and reset")


def _release(rig: Rig) -> None:
    rig.alter(Deadman, lambda event: event._replace(held=False), periods=1)


def _silence_deadman(rig: Rig) -> None:
    rig.alter(Deadman, lambda event: None)


def _spoil(rig: Rig) -> None:
    moves.change_command(rig, lambda command: np.nan * command)


def _no_queue(rig: Rig) -> None:
    _spoil(rig)
    rig.run(rig.moment)
    refuse(rig, "arm", "command_invalid")
    rig.heal()
    rig.run(2.0)
    expect(rig, all(decision.order is None for _, decision in rig.decisions), "nothing to be sent")
    grant(rig, "arm")


def _latch(rig: Rig) -> None:
    silence_policy(rig)
    rig.run(rig.robot.timeouts.latch + rig.moment)


def _reset_early(rig: Rig) -> None:
    _latch(rig)
    refuse(rig, "reset", "command_stale")


def _reset_then_arm(rig: Rig) -> None:
    _latch(rig)
    rig.heal()
    rig.run(1.1)
    expect(rig, rig.decision.cause == "command_stale", "the fault to stay latched")
    grant(rig, "reset")
    rig.run(0.5)
    expect(rig, (rig.decision.phase, rig.decision.rung) == (Phase.PAUSED, Rung.HOLD), "a reset alone to move nothing")
    grant(rig, "arm")


def _manual(rig: Rig) -> None:
    steer(rig, moves.base_controller(rig), 1.0)
    reach(rig, Phase.MANUAL, seconds=rig.moment)
    reach(rig, Phase.PAUSED, seconds=2.5)
    rig.run(1.0)
    expect(rig, rig.decision.phase is Phase.PAUSED, "the policy not to resume by itself")
    grant(rig, "arm")


def _manual_reckless(rig: Rig) -> None:
    steer(rig, PolicyLoop(rig.robot.reckless(1, np.random.default_rng(rig.seed))), 5.0)


def _manual_rescue(rig: Rig) -> None:
    _latch(rig)
    steer(rig, moves.base_controller(rig), 3.0)
    reach(rig, Phase.MANUAL, Rung.POLICY, seconds=3.0)


def _pilot(rig: Rig) -> None:
    assert rig.autopilot
    rig.autopilot.take_over()
    before = len(rig.decisions)
    rig.run(1.0)
    refuse(rig, "arm", "control_lost")
    expect(rig, all(decision.order is None for _, decision in rig.decisions[before:]), "nothing more to be sent")


def _swap(rig: Rig) -> None:
    rig.session += 1
    rig.deliver(rig.policy_info()._replace(sha256="another"))
    rig.run(1.1)
    grant(rig, "reset")
    rig.step()
    refuse(rig, "arm", "only at rest")
