"""Beyond single faults: a whole run, pairs of faults, and a fault in each transition."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from handrail.evaluation.faults import moves
from handrail.evaluation.faults.habits import habits_of
from handrail.evaluation.faults.moves import Script, grant, reach, silence, silence_policy
from handrail.evaluation.faults.operator import steer
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, expect, parks, stands
from handrail.evaluation.rig import Rig
from handrail.real.events import Deadman, Manual, Survey
from handrail.robots.robot import Robot
from handrail.safety.arming import FAREWELL_PERIODS
from handrail.safety.faults import PARKED
from handrail.safety.ladder import Rung
from handrail.safety.phases import Order, Phase


def scenarios(robot: Robot) -> Iterator[Scenario]:
    yield Scenario(
        0,
        "whole_run",
        "Arm, start, hand over, stop, park, reset, and again",
        _two_runs,
        PARKED,
        Ending.ANY,
        parked=True,
    )
    yield carries_on(0, "healthy", "Nothing goes wrong for 20 s", lambda rig: rig.run(20.0), None)
    first = robot.signals[0].name
    faults: dict[str, Script] = {
        "policy_dies": silence_policy,
        f"{first}_lost": partial(silence, names=[first]),
        "stop": lambda rig: grant(rig, "stop"),
    }
    yield from _pairs(robot, faults)
    yield stands(
        0,
        "fault_at_the_first_instant",
        "The dead-man is let go as the start begins",
        _at_once,
        "deadman_released",
        parked=True,
    )
    yield parks(
        0, "manual_without_deadman", "Manual commands trickle in, with the dead-man released", _trickle, "held_too_long"
    )
    yield from _transitions(robot, faults | {"deadman_released": _let_go})


def _let_go(rig: Rig) -> None:
    rig.deliver(Deadman(rig.now, False))


def _two_runs(rig: Rig) -> None:
    for _ in range(2):
        began = len(rig.decisions)
        grant(rig, "arm")
        reach(rig, Phase.ACTIVE, Rung.POLICY)
        handed_over = rig.truth["position"].copy()
        rig.run(2.0)
        stayed = np.linalg.norm(rig.truth["position"] - handed_over) < 0.5
        if habits_of(rig.robot).stays_put:
            expect(rig, stayed, "it to stay where it was handed over")
        else:
            expect(rig, not stayed, "it to set off")
        grant(rig, "stop")
        reach(rig, Phase.DISARMED)
        rig.run(max(1.0, (FAREWELL_PERIODS + 1) * rig.robot.period))
        steps = list(
            dict.fromkeys(d.cause for _, d in rig.decisions[began:] if d.cause not in (*d.margins, "command_limit"))
        )
        expect(
            rig,
            steps == ["engaging", "starting", "hand_over", "none", "stop_requested", PARKED],
            f"an orderly run, not {steps}",
        )
        expect(rig, rig.standing and rig.decision.order is None, "the robot to stand, and nothing more to be sent")
        moves.refuse(rig, "arm", "reset first")
        grant(rig, "reset")


def _at_once(rig: Rig) -> None:
    grant(rig, "arm")
    reach(rig, Phase.STARTING)
    _let_go(rig)
    rig.run(rig.moment)
    expect(rig, rig.decision.order is Order.POWER_OFF, "the power to be cut before it has moved")


def _trickle(rig: Rig) -> None:
    _let_go(rig)
    rest = np.array([rig.robot.command_range.rest])
    rig.sources.append(lambda: None if rig.steps % rig.periods(1.0) else Manual(rig.now, rest))


def _one_then_another(rig: Rig, first: Script, second: Script) -> None:
    first(rig)
    rig.run(1.0)
    second(rig)


def _pairs(robot: Robot, faults: dict[str, Script]) -> Iterator[Scenario]:
    others: dict[str, Script] = {
        "policy_reckless": moves.fly_recklessly,
        "second_publisher": lambda rig: rig.deliver(Survey(rig.now, rivals=("/command",))),
    }
    pairs = [(a, b) for a, b in product([*faults, *others], faults) if a != b]
    for one, other in pairs:
        script = partial(_one_then_another, first=(faults | others)[one], second=faults[other])
        story = f"{one.replace('_', ' ').capitalize()}, and a second later: {other.replace('_', ' ')}"
        yield parks(0, f"{one}_then_{other}", story, script, None)


def _during_engaging(rig: Rig) -> None:
    grant(rig, "arm")
    rig.run(0.2)


def _during_start(rig: Rig) -> None:
    grant(rig, "arm")
    reach(rig, Phase.STARTING)
    rig.run(5.0, lambda: habits_of(rig.robot).starting(rig))


def _during_hand_over(rig: Rig) -> None:
    grant(rig, "arm")
    reach(rig, Phase.ACTIVE)
    rig.run(0.7 * rig.robot.timeouts.hand_over)
    expect(rig, rig.decision.rung is Rung.FILTER, "the hand-over to be under way")


def _during_manual(rig: Rig) -> None:
    steer(rig, moves.base_controller(rig), 1.0)
    reach(rig, Phase.MANUAL)


def _during_parking(rig: Rig) -> None:
    grant(rig, "stop")
    rig.run(60.0, lambda: habits_of(rig.robot).nearly_parked(rig))


def _strike(rig: Rig, lead_up: Script, fault: Script) -> None:
    lead_up(rig)
    fault(rig)
    if lead_up is _during_start:
        where = rig.truth["position"].copy()
        rig.run(3.0, lambda: rig.decision.rung >= Rung.PARK)
        expect(rig, np.linalg.norm(rig.truth["position"] - where) < 0.3, "the start to go no further")
    if lead_up is _during_engaging:
        rig.run(2.0)
        orders = {decision.order for _, decision in rig.decisions}
        expect(
            rig, Order.SEND not in orders and Order.POWER_OFF in orders and rig.standing, "the start to be called off"
        )


def _transitions(robot: Robot, faults: dict[str, Script]) -> Iterator[Scenario]:
    endings = {_during_engaging: Ending.ANY, _during_start: habits_of(robot).broken_start}
    for lead_up, (name, fault) in product(
        (_during_engaging, _during_start, _during_hand_over, _during_manual, _during_parking), faults.items()
    ):
        when = lead_up.__name__.lstrip("_")
        yield Scenario(
            0,
            f"{name}_{when}",
            f"{name} {when}".replace("_", " ").capitalize(),
            partial(_strike, lead_up=lead_up, fault=fault),
            None,
            endings.get(lead_up, Ending.PARKS),
            parked=lead_up in (_during_engaging, _during_start, _during_hand_over),
        )
