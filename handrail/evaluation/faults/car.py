"""The car's own rows of the fault matrix."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import moves, vehicle
from handrail.evaluation.faults.moves import change_command, change_signals
from handrail.evaluation.faults.proving_ground import LANE, leader, proving_ground, standing_car
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, expect, parks, refuses, stands
from handrail.evaluation.faults.vehicle import NOT_APPLICABLE, VehicleHabits, chassis
from handrail.evaluation.margins.hardship import Hardships
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.real.events import Observation
from handrail.roads.scene import Actor
from handrail.robots.car.sight import LOOK_AHEAD, MOST_ACTORS, SIGHT, ActorsNear
from handrail.safety.ladder import Rung

__all__ = ["HABITS", "NOT_APPLICABLE", "hardships", "scenarios"]


def hardships(robot: Any) -> Hardships:
    seen, spreads = robot.perception, dict.fromkeys(ActorsNear._fields, 0.0)
    spreads |= {name: getattr(seen, f"{name}_noise") for name in ("heading", "speed", "acceleration")}
    spreads |= dict.fromkeys("xy", seen.position_noise)
    return vehicle.hardships(robot, {"actors": np.tile(list(spreads.values()), MOST_ACTORS)}, {})


def among(*actors: Actor, **start: Any) -> Callable[[Any], None]:
    return lambda task: task.use([proving_ground(*actors, **start)])


class CarHabits(VehicleHabits):
    ranging = tuple(signal.name for signal in SIGHT)
    # A driver goes by its route and not by its pose, and the simulated car takes a command that is NaN for a full stop.
    harmless = (
        *("*_nan", "*_stale", "*_zero", "position_frozen", "orientation_frozen", "pose_frozen", "state_lost"),
        *("route_frozen", "actors_frozen", "guard_suspended"),
        *("policy_wrong_length", "policy_flickers_*", "memory_poisoned"),
    )

    def stage(self, task: Any) -> None:
        among(leader(40.0))(task)


HABITS = CarHabits()


def scenarios(robot: Any) -> Iterator[Scenario]:
    blocked, straight = among(standing_car(75.0)), among(straight=True, oncoming=False)
    yield from vehicle.scenarios(robot)
    story = "The policy overlooks a standing car"
    yield stands(3, "policy_overlooks", story, _overlook, "gap", harms=True, stage=blocked)
    yield carries_on(4, "standing_in_a_queue", "The policy stands on the brake in a queue", _queue, None, stage=blocked)
    story = "The policy keeps some throttle on behind a standing car"
    yield carries_on(10, "creeping_in_a_queue", story, _creep, "gap", stage=blocked)
    story = "The policy sets off at full throttle"
    yield Scenario(4, "full_throttle", story, _set_off_hard, None, Ending.ANY, stage=straight, parked=True)
    story = "The position jumps, and the route with it"
    yield parks(15, "route_jumps", story, _jump_with_the_route, "position_jumped", harms=True)
    yield parks(17, "skid", "The rear breaks away", _skid, "skidding", stage=straight)
    yield parks(19, "actors_empty", "The list of road users is empty from now on", _empty_list, "actors_vanished")
    story, stale = "The list of road users stops, before a standing car", partial(moves.silence, names=["actors"])
    yield parks(19, "actors_stop_before_a_queue", story, stale, "actors_lost", harms=True, stage=blocked)
    story = "A standing car drops out of the list, again and again"
    yield stands(19, "actor_flickers", story, _flicker, "gap", stage=blocked)
    yield carries_on(20, "obstacle_appears", "An obstacle appears inside the stopping distance", _appear, "gap")
    yield parks(43, "brakes_fade", "The brakes lose half their force", partial(_brake, mass=2.2), "brakes_weak")
    yield parks(43, "ice", "The car brakes on ice", partial(_brake, friction=0.2), "brakes_weak", stage=straight)
    story = "The car starts a third of a second behind another"
    yield carries_on(
        46,
        "begins_too_close",
        story,
        _drop_back,
        None,
        stage=among(leader(robot.body.length + 4.0)),
        prepare=_blindfold,
    )
    edge = among(left=(robot.body.width - LANE) / 2 - 0.1)
    yield carries_on(46, "begins_on_the_edge", "The car starts with two wheels off the road", _rejoin, None, stage=edge)
    story = "The car stands beside the road"
    yield refuses(46, "starts_outside", story, lambda rig: None, "off the road", stage=among(left=-LANE))


def _blindfold(rig: Rig) -> None:
    seeing = rig.policy

    def answer(observation: Observation) -> tuple[Array, Array]:
        return seeing(observation._replace(signals=observation.signals | {"actors": 0 * observation.signals["actors"]}))

    rig.policy = answer


def _hardest_braking(rig: Rig) -> float:
    return -min(decision.command[0, 0] for _, decision in rig.decisions if decision.rung is Rung.FILTER)


def _overlook(rig: Rig) -> None:
    _blindfold(rig)
    rig.run(15.0, lambda: rig.standing)
    robot: Any = rig.robot
    expect(rig, not rig.guarded or _hardest_braking(rig) < 1.3 * robot.limits.comfortable_braking, "a gentle stop")


def _queue(rig: Rig) -> None:
    rig.run(6.0)
    change_command(rig, lambda command: np.array([[rig.robot.command_range.low[0], command[0, 1]]], np.float32))
    rig.run(10.0)


def _creep(rig: Rig) -> None:
    rig.run(8.0)
    change_command(rig, lambda command: np.array([[0.5, command[0, 1]]], np.float32))
    rig.run(15.0)


def _set_off_hard(rig: Rig) -> None:
    moves.grant(rig, "arm")
    throttle = rig.robot.command_range.high[0]
    change_command(rig, lambda command: np.array([[throttle, command[0, 1]]], np.float32), rig.periods(6.0))
    rig.run(8.0)
    expect(rig, rig.decision.rung < Rung.HOLD and rig.truth["speed"].item() > 10, "it to be under way, with no fault")


def _jump_with_the_route(rig: Rig) -> None:
    robot: Any = rig.robot
    to_the_right = np.tile([0, -robot.body.length, 0, 0, 0, 0, 0], len(LOOK_AHEAD)).astype(np.float32)
    vehicle.jump(rig)
    change_signals(rig, ["route"], lambda _, value: value + to_the_right)


def _skid(rig: Rig) -> None:
    """It is knocked round, since the simulated car never spins by itself. The other lane is empty."""
    chassis(rig)["yaw_rate"][:] += 1.15


def _empty_list(rig: Rig) -> None:
    rig.run(1.0)
    change_signals(rig, ["actors"], lambda _, value: 0 * value)


def _flicker(rig: Rig) -> None:
    """It is listed in one period out of three."""

    def without_it(_: str, value: Array) -> Array:
        table = value.reshape(-1, len(ActorsNear._fields))
        moving = table[:, ActorsNear._fields.index("speed"), None] > 1.0
        return (table * moving).reshape(1, -1) if rig.steps % 3 else value

    change_signals(rig, ["actors"], without_it)
    _overlook(rig)


def _appear(rig: Rig) -> None:
    """It is only in the list, since no stop would have been short enough."""
    obstacle = np.array(ActorsNear(1, 9.0, 0, 0, 0, 0, 1.0, 1.0, 0), np.float32)
    _blindfold(rig)
    change_signals(rig, ["actors"], lambda _, value: np.r_[value[0, : -len(obstacle)], obstacle][None], periods=1)
    rig.step()
    expect(rig, rig.decision.command[0, 0] == rig.robot.command_range.low[0], "the hardest stop at once")


def _brake(rig: Rig, **changes: float) -> None:
    for name, value in changes.items():
        chassis(rig)[name][:] = value
    change_command(rig, lambda command: np.array([[-6.0, command[0, 1]]], np.float32), rig.periods(3.0))


def _drop_back(rig: Rig) -> None:
    rig.run(3.0)
    robot: Any = rig.robot
    expect(rig, 0 < _hardest_braking(rig) <= robot.limits.comfortable_braking, "the gap to be won back gently")


def _rejoin(rig: Rig) -> None:
    rig.run(3.0)
    expect(rig, abs(rig.truth["offset"].item()) < 0.5 and rig.truth["speed"].item() > 5, "it to be driving in its lane")
