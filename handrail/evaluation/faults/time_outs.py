"""Each time-out to the tick: a fault that lasts one period too few, just enough, and one more."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from handrail.evaluation.faults import moves
from handrail.evaluation.faults.moves import Script, silence, silence_policy
from handrail.evaluation.faults.operator import hold_deadman, steer
from handrail.evaluation.faults.scenario import Ending, Scenario, expect
from handrail.evaluation.rig import Rig
from handrail.real.events import Deadman, Manual, Request
from handrail.robots.robot import Robot
from handrail.safety.guard import Guard
from handrail.safety.phases import Phase


def scenarios(robot: Robot) -> Iterator[Scenario]:
    timeouts, first, essential = robot.timeouts, robot.signals[0].name, Guard(robot).backup.essential

    def periods(seconds: float) -> int:
        return round(seconds / robot.period)

    def named(cause: str) -> Script:
        return lambda rig: cause in rig.causes

    def spoil(rig: Rig, count: int) -> None:
        moves.change_command(rig, lambda command: np.nan * command, count)

    def hold(rig: Rig, count: int) -> None:
        """Latched at once, and reset after exactly this long."""
        rig.alter(Deadman, lambda event: event._replace(held=False), 1)
        rig.postpone(Request(rig.now, "reset"), count)

    def pause_manual(rig: Rig, count: int) -> None:
        steer(rig, moves.base_controller(rig), 5.0)
        rig.run(rig.moment)
        rig.alter(Manual, lambda event: None, count)

    # For each: the fault, the least number of periods of it that fire the time-out, and how that shows.
    edges: dict[str, tuple[Callable[[Rig, int], object], int, Script]] = {
        "command": (silence_policy, timeouts.command_periods - 1, named("command_stale")),
        "state": (lambda rig, count: silence(rig, [first], count), timeouts.state_periods, named(f"{first}_lost")),
        "latch": (spoil, periods(timeouts.latch), lambda rig: rig.loop.latched),
        "park": (hold, periods(timeouts.park) + 1, named("held_too_long")),
        "deadman": (
            lambda rig, count: rig.alter(Deadman, lambda event: None, count),
            int(np.ceil(round(timeouts.deadman / robot.period, 6))),
            named("deadman_released"),
        ),
        "manual": (
            pause_manual,
            periods(timeouts.manual) + 1,
            lambda rig: any(d.phase is Phase.PAUSED for _, d in rig.decisions),
        ),
    }
    for name in essential:
        lost_for = timeouts.state_periods - 1 + periods(timeouts.cut)
        edges[f"{name}_cut"] = (
            partial(lambda rig, count, name: silence(rig, [name], count), name=name),
            lost_for,
            named(f"{name}_gone"),
        )
    for (name, (fault, least, fired)), (word, offset) in product(
        edges.items(), (("under", -1), ("at", 0), ("over", 1))
    ):
        script = partial(_edge, fault=fault, periods=least + offset, fired=fired, due=offset >= 0)
        story = f"A fault lasts {least + offset} periods; the {name.replace('_', ' ')} time-out fires at {least}"
        yield Scenario(
            0, f"{word}_{name}_timeout", story, script, None, Ending.ANY, failsafe=False, prepare=hold_deadman
        )


def _edge(
    rig: Rig, fault: Callable[[Rig, int], object], periods: int, fired: Callable[[Rig], object], due: bool
) -> None:
    fault(rig, periods)
    rig.run((periods + 3) * rig.robot.period)
    expect(rig, bool(fired(rig)) == due, f"the time-out {'' if due else 'not '}to fire after {periods} periods")
