"""Rows 1 to 10: the policy fails."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from handrail.evaluation.faults import moves
from handrail.evaluation.faults.habits import habits_of
from handrail.evaluation.faults.moves import change_command, silence_policy
from handrail.evaluation.faults.scenario import Ending, Scenario, expect
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.real.events import Answer, Observation
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung


def scenarios(robot: Robot) -> Iterator[Scenario]:
    parks, refuses = (
        partial(Scenario, ending=Ending.PARKS, harms=True),
        partial(Scenario, 7, cause="policy", ending=Ending.REFUSES),
    )
    for name, what, change in (
        ("nan", "NaN", lambda command: command * np.nan),
        ("infinite", "infinity", lambda command: command + np.inf),
        ("wrong_length", "too few numbers", lambda command: command[:, 1:]),
    ):
        yield parks(
            1, f"policy_{name}", f"The policy answers {what}", partial(_invalid, change=change), "command_invalid"
        )
    yield Scenario(
        2, "command_out_of_range", "One command is far too large", _spike, "command_limit", Ending.CARRIES_ON
    )
    yield Scenario(
        3, "policy_reckless", "The policy heads for a limit at full effort", _reckless, None, Ending.ANY, True
    )
    yield parks(4, "command_oscillates", "The command swings from end to end", _oscillate, "command_oscillating")
    yield parks(4, "command_saturates", "The command stays at its upper end", _saturate, "command_saturated")
    yield parks(5, "policy_killed", "The policy stops answering", _killed, "command_stale")
    yield parks(5, "policy_late", "The policy answers a quarter of a second late", _late, "command_stale")
    yield parks(5, "policy_hangs", "The policy hangs for 3 s, then answers again", _hang, "command_stale")
    yield Scenario(6, "policy_frozen", "The policy repeats one command, promptly", _freeze, None, Ending.ANY, True)
    yield refuses("policy_wrong_rate", "The policy was trained at another rate", _other_rate)
    yield refuses("policy_wrong_units", "The policy commands in other units", _other_units)
    yield refuses("policy_wrong_robot", "The policy reads a signal that this robot lacks", _other_signals)
    yield refuses("policy_corrupt", "The policy's description of itself is cut off", _corrupt)
    if habits_of(robot).holds_a_goal:
        story = "The goal is further than any in training"
        yield Scenario(8, "goal_far_away", story, _far_goal, None, Ending.CARRIES_ON)
    yield Scenario(
        9, "memory_poisoned", "The policy's memory turns to NaN", _poison, "command_invalid", Ending.CARRIES_ON, True
    )
    yield parks(10, "policy_leans", "The policy presses on against a limit", _lean, "leaning_on_guard")


def _invalid(rig: Rig, change: Array) -> None:
    change_command(rig, change)
    rig.step()
    expect(rig, rig.decision.rung >= Rung.HOLD, "the backup to command at once")


def _killed(rig: Rig) -> None:
    silence_policy(rig)
    periods = rig.robot.timeouts.command_periods
    rig.run(periods * rig.robot.period)
    expect(rig, rig.decision.rung >= Rung.HOLD, f"the backup to command within {periods} periods")


def _spike(rig: Rig) -> None:
    low, _, high = map(np.array, rig.robot.command_range)
    change_command(rig, partial(habits_of(rig.robot).too_large, rig), periods=1)
    rig.step()
    expect(rig, (abs(rig.decision.command - (low + high) / 2) <= 0.501 * (high - low)).all(), "a command in its range")


def _steered_by_the_guard(rig: Rig, seconds: float) -> None:
    rig.run(seconds)
    expect(
        rig,
        any(decision.cause in decision.margins for _, decision in rig.decisions[-rig.periods(seconds) :]),
        "a limit to call the backup",
    )


def _reckless(rig: Rig) -> None:
    moves.fly_recklessly(rig)
    _steered_by_the_guard(rig, 6.0)


def _freeze(rig: Rig) -> None:
    _, rest, high = map(np.array, rig.robot.command_range)
    command = (rest + 0.2 * (high - rest))[None].astype(np.float32)
    change_command(rig, lambda own: command)
    _steered_by_the_guard(rig, 6.0)


def _oscillate(rig: Rig) -> None:
    low, _, high = (np.array([values], np.float32) for values in rig.robot.command_range)
    beat = rig.periods(0.1) if rig.robot.period < 0.05 else 1
    change_command(rig, lambda own: high if rig.steps // beat % 2 else low)


def _saturate(rig: Rig) -> None:
    change_command(rig, lambda own: np.array([rig.robot.command_range.high], np.float32))


def _late(rig: Rig) -> None:
    rig.alter(Answer, lambda answer: rig.postpone(answer, rig.periods(0.25) + rig.robot.timeouts.command_periods))


def _hang(rig: Rig) -> None:
    silence_policy(rig, rig.periods(max(3.0, 2 * rig.robot.timeouts.latch)))


def _other_rate(rig: Rig) -> None:
    rig.deliver(rig.policy_info(period_s=2 * rig.robot.period))


def _other_units(rig: Rig) -> None:
    rig.deliver(rig.policy_info(outputs=tuple(replace(part, unit="deg") for part in rig.robot.commands)))


def _other_signals(rig: Rig) -> None:
    rig.deliver(rig.policy_info(inputs=(replace(rig.robot.signals[0], name="wing_angle"),)))


def _corrupt(rig: Rig) -> None:
    rig.deliver((info := rig.policy_info())._replace(metadata=info.metadata[:-20]))


def _far_goal(rig: Rig) -> None:
    corners = rig.robot.boundary().reshape(-1, 3)
    furthest = corners[np.linalg.norm(corners - rig.truth["position"], axis=1).argmax()]
    moves.go_to(rig, furthest + 0.3 * (moves.middle(rig) - furthest))
    rig.run(5.0)


def _poison(rig: Rig) -> None:
    healthy, poisoned = rig.policy, [True]

    def answer(observation: Observation) -> tuple[Array, Array]:
        poisoned[0] &= not observation.restart
        command, memory = healthy(observation)
        return command * (np.nan if poisoned[0] else 1), memory

    rig.policy = answer


def _lean(rig: Rig) -> None:
    base, habits = moves.base_controller(rig), habits_of(rig.robot)
    low, _, high = np.array(rig.robot.command_range, np.float32)

    def answer(observation: Observation) -> tuple[Array, Array]:
        """Never at the end of its range."""
        command, memory = base.answer(habits.pressing_on(rig, observation))
        return command.clip(0.9 * low + 0.1 * high, 0.1 * low + 0.9 * high), memory

    rig.policy = answer
