"""Steps that several scripts share."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from handrail.evaluation.faults.scenario import expect
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import NUMPY, Array
from handrail.real.events import Answer, Goal, Measured, Observation
from handrail.real.policy_loop import PolicyLoop
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase

FOREVER = float("inf")
Script = Callable[[Rig], object]


def silence_policy(rig: Rig, periods: float = FOREVER) -> None:
    rig.alter(Answer, lambda answer: None, periods)


def change_command(rig: Rig, change: Callable[[Array], Array], periods: float = FOREVER) -> None:
    rig.alter(Answer, lambda answer: answer._replace(command=change(answer.command)), periods)


def change_signals(
    rig: Rig, names: Collection[str], change: Callable[[str, Array], Array | None], periods: float = FOREVER
) -> None:
    """A change to None drops the signal."""

    def alteration(event: Measured) -> Measured:
        changed = {name: change(name, value) if name in names else value for name, value in event.signals.items()}
        return event._replace(signals={name: value for name, value in changed.items() if value is not None})

    rig.alter(Measured, alteration, periods)


def silence(rig: Rig, names: Collection[str], periods: float = FOREVER) -> None:
    change_signals(rig, names, lambda name, value: None, periods)


def read(rig: Rig, name: str, value: float, periods: float = FOREVER) -> None:
    change_signals(rig, [name], lambda _, reading: np.full_like(reading, value), periods)


def sensing(name: str, value: Callable[[Rig], Array]) -> dict[str, Any]:
    """The fields of a scenario whose robot has this optional sensor."""

    def prepare(rig: Rig) -> None:
        rig.sources.append(lambda: Measured(rig.now, {name: np.array(value(rig))}, "sensors"))

    return {"changes": {"sensors": [name]}, "prepare": prepare}


def turn_over(rig: Rig) -> None:
    """What a level robot's orientation reads in north, east, down. It reads the same with w first."""
    change_signals(rig, ["orientation"], lambda _, value: np.array([[1.0, 0, 0, 0]]))


def feel_gravity(rig: Rig) -> None:
    """Give it an accelerometer, which says that it is level and at rest."""
    rig.sources.append(lambda: Measured(rig.now, {"acceleration": np.array([[0, 0, 9.81]])}, "imu"))


def put_w_first(rig: Rig) -> None:
    turn_over(rig)
    feel_gravity(rig)


def overhear(rig: Rig) -> list[Observation]:
    """From now on, the list grows by each observation that the policy is given."""
    seen: list[Observation] = []
    rig.listeners.append(lambda event, output: seen.extend([output.observation] if output.observation else []))
    return seen


def go_to(rig: Rig, goal: Array) -> None:
    position = np.array(goal, np.float32).reshape(1, 3)
    rig.alter(Goal, lambda event: event._replace(signals={"goal_position": position}))


def middle(rig: Rig) -> Array:
    return rig.robot.boundary().reshape(-1, 3).mean(0)


def fly_recklessly(rig: Rig) -> None:
    rig.policy = PolicyLoop(rig.robot.reckless(1, np.random.default_rng(rig.seed))).answer


def base_controller(rig: Rig) -> PolicyLoop:
    return PolicyLoop(rig.robot.base(NUMPY))


def beyond_the_limits(rig: Rig) -> Array:
    """A point 2 m past the limits along x, level with their middle."""
    corners = rig.robot.boundary().reshape(-1, 3)
    return np.array([[corners[:, 0].max() + 2, *corners.mean(0)[1:]]], np.float32)


def grant(rig: Rig, request: str) -> None:
    reply = rig.request(request)
    expect(rig, reply.accepted, f"{request} to be granted, not {reply.message!r}")


def refuse(rig: Rig, request: str, reason: str) -> None:
    reply = rig.request(request)
    expect(
        rig, not reply.accepted and reason in reply.message, f"{request} to be refused for {reason}: {reply.message!r}"
    )


def reach(rig: Rig, phase: Phase, rung: Rung | None = None, seconds: float = 30.0) -> None:
    reached = rig.run(seconds, lambda: rig.decision.phase is phase and rung in (None, rig.decision.rung))
    expect(rig, reached, f"{phase.name}{f' on {rung.name}' if rung is not None else ''} within {seconds:g} s")
