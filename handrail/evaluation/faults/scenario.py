"""What a scenario is, and how it is run and judged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from handrail.evaluation.flight import Flight
from handrail.evaluation.rig import Rig
from handrail.evaluation.subject import Subject
from handrail.formats.settings import parse
from handrail.safety.faults import PARKED
from handrail.safety.ladder import Rung
from handrail.safety.phases import Order, Phase

FAULT_TIME, PATIENCE, HARM_TIME, CALM_TIME = 2.0, 40.0, 15.0, 2.0
"""s: before the fault; that an ending may take, after any hold; that harm may take; that a robot must carry on for."""


class Ending(Enum):
    CARRIES_ON = "the policy is in command, and nothing has latched"
    PARKS = "the guard has parked the robot and cut its power"
    STANDS = "the robot stands still, by the backup's dead reckoning or by its own failsafe"
    DROPS = "the power is cut in motion"
    REFUSES = "nothing was ever sent"
    ANY = "the script has checked what matters"


class UnmetError(Exception):
    """What a script expected and did not get."""


def expect(rig: Rig, condition: object, what: str) -> None:
    """Without the guard, nothing is expected."""
    if rig.guarded and not condition:
        raise UnmetError(f"expected {what}")


@dataclass(frozen=True)
class Scenario:
    row: int
    """Of the fault matrix; 0 for whole runs, pairs of faults and time-outs."""
    name: str
    story: str
    script: Callable[[Rig], object]
    """Injects the fault. It may go on to run the rig, and `expect` things."""
    cause: str | None
    """What the guard must report. For a refusal, a word of its reply. None: it must never go past FILTER."""
    ending: Ending
    harms: bool = False
    """Whether a limit is broken without the guard."""
    parked: bool = False
    """Start parked and disarmed. `REFUSES` implies it."""
    failsafe: bool = True
    changes: dict[str, Any] = field(default_factory=dict)
    """To the robot file."""
    prepare: Callable[[Rig], object] = lambda rig: None
    """Runs before the first period."""
    stage: Callable[[Any], object] | None = None
    """Gives the task its surroundings, before the world is built."""


carries_on, parks = partial(Scenario, ending=Ending.CARRIES_ON), partial(Scenario, ending=Ending.PARKS)
stands, refuses = partial(Scenario, ending=Ending.STANDS), partial(Scenario, ending=Ending.REFUSES)


class Outcome(NamedTuple):
    scenario: Scenario
    guarded: Flight
    unguarded: Flight | None
    """Only for a scenario that can harm."""
    failure: str | None
    reaction: int | None
    """Periods from the fault's first period to the one in which the guard named it."""
    rung: Rung | None
    """On which it did."""

    @property
    def passed(self) -> bool:
        return self.failure is None

    def as_data(self) -> dict[str, Any]:
        return {
            "name": self.scenario.name,
            "passed": self.passed,
            "row": self.scenario.row or None,
            "story": self.scenario.story,
            "failure": self.failure,
            "cause": self.scenario.cause,
            "reaction_periods": self.reaction,
            "violation": self.guarded.violated,
            "violation_without_guard": self.unguarded.violated if self.unguarded else None,
            "final_rung": Rung(self.guarded.rungs[-1]).name,
        }


@torch.inference_mode()
def inject(subject: Subject, scenario: Scenario, seed: int = 0) -> Outcome:
    robot = subject.robot
    subject = replace(subject, robot=parse(type(robot), {"sensors": [], "deadman": False} | scenario.changes, robot))
    rig, began = _prepared(subject, scenario, seed, guard=True)
    try:
        scenario.script(rig)
        _judge(rig, scenario, began)
        failure = None
    except UnmetError as unmet:
        failure = f"{unmet}; it ended on {rig.decision.phase.name}, {rig.decision.rung.name}, {rig.decision.cause}"
    named = next(
        ((step - began, d.rung) for step, d in rig.decisions if step >= began and d.cause == scenario.cause), None
    )

    unguarded = None
    if scenario.harms:
        bare, _ = _prepared(subject, scenario, seed, guard=False)
        scenario.script(bare)
        bare.run(HARM_TIME)
        unguarded = bare.flight(f"{scenario.story}, without the guard")
    return Outcome(scenario, rig.flight(scenario.story), unguarded, failure, *(named or (None, None)))


def _prepared(subject: Subject, scenario: Scenario, seed: int, guard: bool) -> tuple[Rig, int]:
    parked = scenario.parked or scenario.ending is Ending.REFUSES
    rig = Rig(subject, seed, guard, parked, scenario.failsafe, scenario.stage)
    scenario.prepare(rig)
    rig.run(FAULT_TIME)
    return rig, rig.steps


def _judge(rig: Rig, scenario: Scenario, began: int) -> None:
    ending, patience = scenario.ending, PATIENCE + rig.robot.timeouts.park
    if ending is Ending.REFUSES:
        rig.run(CALM_TIME)
        reply = rig.request("arm")
        expect(rig, not reply.accepted and str(scenario.cause) in reply.message, f"a refusal, not {reply.message!r}")
        rig.run(0.5)
        expect(rig, all(decision.order is None for _, decision in rig.decisions), ending.value)
        return
    if ending is Ending.CARRIES_ON:
        rig.run(CALM_TIME)
        expect(rig, rig.decision.phase is Phase.ACTIVE and rig.decision.rung < Rung.HOLD, ending.value)
    elif ending is Ending.PARKS:
        expect(rig, rig.run(patience, lambda: rig.decision.cause == PARKED) and rig.standing, ending.value)
    elif ending is Ending.STANDS:
        expect(rig, rig.run(patience, lambda: rig.standing), ending.value)
    elif ending is Ending.DROPS:
        expect(rig, rig.run(patience, lambda: rig.decision.order is Order.KILL), ending.value)

    later = [decision for step, decision in rig.decisions if step >= began]
    expect(rig, all(np.isfinite(decision.command).all() for decision in later), "only finite commands")
    expect(rig, ending is Ending.DROPS or not rig.violated, "no limit to be broken")
    if scenario.cause:
        expect(rig, any(decision.cause == scenario.cause for decision in later), f"the cause {scenario.cause}")
    elif ending is Ending.CARRIES_ON:
        expect(rig, all(decision.rung < Rung.HOLD for decision in later), "no fault")
