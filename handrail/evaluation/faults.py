"""Fault injection: the nodes' own two loops, in one process on an injected clock, with something going wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from handrail.evaluation.flight import Flight
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.loops import SECOND, Decision, GuardLoop, Observation, PolicyLoop
from handrail.safety.faults import PARKED
from handrail.safety.ladder import Rung
from handrail.tasks.env import Env

FAULT_TIME = 2.0
"""s into the episode."""


@dataclass(frozen=True)
class Scenario:
    name: str
    story: str
    seconds: float
    """How long the run lasts at most. It ends sooner once the robot has parked."""
    ends_on: tuple[Rung, ...]
    answer: Callable[[Array, Array], Array | None] = lambda own, reckless: own
    """What the guard hears once the fault has begun, given the policy's command and a reckless one."""
    silenced: tuple[str, ...] = ()
    """Signals that stop arriving."""


class Outcome(NamedTuple):
    scenario: Scenario
    guarded: Flight
    unguarded: Flight

    @property
    def passed(self) -> bool:
        flight = self.guarded
        dropped = flight.rungs[-1] == Rung.CUT and flight.causes[-1] != PARKED
        return not flight.violated and not dropped and flight.rungs[-1] in self.scenario.ends_on

    def as_data(self) -> dict[str, Any]:
        return {
            "name": self.scenario.name,
            "passed": self.passed,
            "violation": self.guarded.violated,
            "violation_without_guard": self.unguarded.violated,
            "final_rung": Rung(self.guarded.rungs[-1]).name,
        }


def scenarios(subject: Subject) -> list[Scenario]:
    blinding = tuple(signal.name for signal in subject.robot.signals if signal.name in ("position", "linear_velocity"))
    parked, flying = (Rung.CUT,), (Rung.POLICY, Rung.FILTER)
    parking = FAULT_TIME + subject.robot.timeouts.park + 30
    return [
        Scenario("policy_killed", "The policy stops answering", parking, parked, lambda own, reckless: None),
        Scenario("policy_nan", "The policy answers NaN", parking, parked, lambda own, reckless: own * np.nan),
        Scenario(
            "policy_reckless", "The policy heads for a limit at full effort", 8, flying, lambda own, reckless: reckless
        ),
        Scenario("state_lost", f"No more {' or '.join(blinding)}", 12, (Rung.BLIND,), silenced=blinding),
    ]


def inject(subject: Subject, scenario: Scenario, seed: int = 0) -> Outcome:
    return Outcome(scenario, fly(subject, scenario, seed, guard=True), fly(subject, scenario, seed, guard=False))


@torch.inference_mode()
def fly(subject: Subject, scenario: Scenario, seed: int, guard: bool) -> Flight:
    """Without the guard, the robot keeps its last command and the policy its last measurement, as real ones do."""
    task, robot = subject.make_task(1, seed), subject.robot
    env, loop = Env(task), GuardLoop(robot, task.goals)
    env.reset()
    policy = PolicyLoop(subject.make_controller(1, seed))
    reckless = PolicyLoop(robot.reckless(1, np.random.default_rng(seed)))
    decision = Decision(env.sent.numpy().copy(), Rung.POLICY, "none", {})
    heard: Signals = {}
    names = [signal.name for signal in (*robot.signals, *task.goals)]
    decisions, truths, violated = [], [], False

    for tick in range(round(scenario.seconds / robot.period)):
        now, faulty = round(tick * robot.period * SECOND), tick * robot.period >= FAULT_TIME
        fresh = {k: v.numpy().copy() for k, v in env.sense().items() if not (faulty and k in scenario.silenced)}
        heard.update(fresh)
        loop.receive(fresh, now)
        observation, overdue = loop.tick(now) if guard else (Observation(tick, False, heard), None)
        assert observation is not None, "every signal arrives before the fault begins"
        command = policy.answer(observation)
        answer = scenario.answer(command, reckless.answer(observation)) if faulty else command
        prompt = None
        if answer is not None:
            prompt = loop.answer(observation.number, answer, now) if guard else decision._replace(command=answer)
        decision = prompt or overdue or decision

        truth = env.step(torch.from_numpy(decision.command)).truth
        violated |= bool(robot.breached(truth, torch.tensor([decision.rung >= Rung.PARK])))
        decisions.append(decision)
        truths.append({name: truth[name][0].numpy().copy() for name in names})
        if violated or decision.cause == PARKED:
            break

    return Flight(
        title=f"{scenario.story}{'' if guard else ', without the guard'}",
        period=robot.period,
        truth={name: np.stack([truth[name] for truth in truths]) for name in names},
        rungs=np.array([decision.rung for decision in decisions]),
        causes=[decision.cause for decision in decisions],
        violated=violated,
    )
