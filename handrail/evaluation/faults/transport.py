"""Rows 21 to 26: messages are lost, repeated, late, too many, or from the wrong node."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from handrail.evaluation.faults.habits import habits_of
from handrail.evaluation.faults.moves import refuse, silence, silence_policy
from handrail.evaluation.faults.scenario import Scenario, carries_on, expect, parks, refuses, stands
from handrail.evaluation.rig import Rig
from handrail.real.events import Answer, Event, Measured, Survey
from handrail.robots.robot import Robot


def scenarios(robot: Robot) -> Iterator[Scenario]:
    harmless, first = partial(carries_on, cause=None), robot.signals[0].name
    yield harmless(21, "messages_lost", "Every fourth measurement and every seventh answer is lost", _lose_some)
    yield parks(21, "state_in_bursts", "The state keeps dropping out", _bursts, None)
    yield parks(21, "state_too_slow", "The state comes just too seldom", _too_slow, None)
    for healthy in (2, 8):
        story = f"The policy answers for {healthy} periods, then fails for one"
        yield parks(
            21,
            f"policy_flickers_1_in_{healthy + 1}",
            story,
            partial(_flicker, healthy=healthy),
            "command_invalid",
            harms=healthy == 2,
        )
    yield harmless(22, "duplicates", "Every message comes twice", _duplicate)
    yield harmless(22, "reordered", "Old messages come after new ones", _reorder)
    yield stands(22, "state_repeated", "One measurement is sent again and again", _repeat, None, harms=True)
    yield stands(22, "backlog", "The state falls ever further behind", _backlog, None, harms=True)
    for periods in range(2, robot.timeouts.state_periods):
        story = f"The state comes {periods} periods later from now on, and then the policy dies"
        yield parks(22, f"state_{periods}_periods_late", story, partial(_lag, periods=periods), "command_stale")
    yield harmless(23, "flood", "Measurements come twenty times as often", _flood)
    yield parks(24, "second_publisher", "Another node begins to command the robot", _rival, "second_publisher")
    yield refuses(24, "second_publisher_before_arming", "Another node commands the parked robot", _rival, "publishers")
    yield parks(24, "policy_restarted", "The policy's process is replaced", _restart_policy, "policy_replaced")
    yield refuses(24, "second_policy", "Two policy nodes answer", _two_policies, "more than one policy")
    never = partial(silence, names=[first])
    yield refuses(
        25, "state_never_seen", f"No {first} was ever heard", lambda rig: None, f"{first}_lost", prepare=never
    )
    yield refuses(
        25, "policy_never_seen", "No policy ever answered", lambda rig: None, "policy", prepare=silence_policy
    )
    yield refuses(25, "qos_mismatch", "The robot's subscription does not match", _mismatch, "qos")
    yield stands(26, "link_lost", "Commands no longer reach the robot", _cut_link, "control_lost", harms=True)


def _lose_some(rig: Rig) -> None:
    rig.alter(Measured, lambda event: event if rig.steps % 4 else None)
    rig.alter(Answer, lambda event: event if rig.steps % 7 else None)


def _bursts(rig: Rig) -> None:
    gap = rig.robot.timeouts.state_periods + 3
    rig.alter(Measured, lambda event: event if rig.steps % (4 * gap) >= gap else None)


def _too_slow(rig: Rig) -> None:
    rig.alter(Measured, lambda event: None if rig.steps % (rig.robot.timeouts.state_periods + 1) else event)


def _flicker(rig: Rig, healthy: int) -> None:
    rig.alter(
        Answer, lambda event: event if rig.steps % (healthy + 1) else event._replace(command=event.command * np.nan)
    )


def _duplicate(rig: Rig) -> None:
    for kind in (Measured, Answer):
        rig.alter(kind, lambda event: [event, event])
    rig.run(1.0)
    count = rig.periods(0.5)
    expect(rig, len({step for step, _ in rig.decisions[-count:]}) == count, "one decision a period")


def _reorder(rig: Rig) -> None:
    """Each old message holds NaN, so taking it for the newest would show."""

    def old_measurement(event: Measured) -> list[Event]:
        spoiled = {name: np.nan * value for name, value in event.signals.items()}
        return [event, event._replace(signals=spoiled, stamp=(event.stamp or 0) - 2 * rig.period)]

    rig.alter(Measured, old_measurement)
    rig.alter(Answer, lambda event: [event._replace(number=event.number - 2, command=np.nan * event.command), event])


def _expect_blindness(rig: Rig) -> None:
    expect(rig, rig.run(2.0, lambda: rig.decision.cause.endswith("_lost")), "the state to count as lost")


def _repeat(rig: Rig) -> None:
    kept: dict[str, Measured] = {}
    rig.alter(Measured, lambda event: kept.setdefault(event.source, event)._replace(now=event.now))
    _expect_blindness(rig)


def _backlog(rig: Rig) -> None:
    began = rig.steps
    rig.alter(Measured, lambda event: rig.postpone(event, 1 + (rig.steps - began) // 2))
    _expect_blindness(rig)


def _lag(rig: Rig, periods: int) -> None:
    rig.alter(Measured, lambda event: rig.postpone(event, periods))
    rig.run(1.0)
    silence_policy(rig)
    habits_of(rig.robot).wait_for_the_hold(rig)
    held_at = rig.truth["position"].copy()
    rig.run(2.0)
    expect(rig, np.linalg.norm(rig.truth["position"] - held_at) < 0.3, "the backup to hold it on the late state")
    expect(rig, not any(cause.endswith("_jumped") for cause in rig.causes), "no false alarm")


def _flood(rig: Rig) -> None:
    rig.alter(Measured, lambda event: [event._replace(stamp=(event.stamp or 0) - early) for early in range(19, -1, -1)])
    before = len(rig.decisions)
    rig.run(1.0)
    expect(rig, len(rig.decisions) - before == rig.periods(1.0), "one decision a period")


def _rival(rig: Rig) -> None:
    rig.deliver(Survey(rig.now, rivals=("/command",)))
    rig.step()
    refuse(rig, "arm", "")


def _restart_policy(rig: Rig) -> None:
    rig.session += 1
    rig.deliver(rig.policy_info())


def _two_policies(rig: Rig) -> None:
    rig.alter(Answer, lambda event: [event, event._replace(session=event.session + 1)])


def _mismatch(rig: Rig) -> None:
    rig.deliver(Survey(rig.now, problems=(("qos", "/command: best effort publisher and reliable subscription"),)))


def _cut_link(rig: Rig) -> None:
    rig.link_up = False
