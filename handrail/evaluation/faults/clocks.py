"""Rows 27 to 30: stamps and clocks go wrong."""

from collections.abc import Callable, Iterator
from functools import partial

from handrail.evaluation.faults.moves import reach
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, expect, parks, refuses, stands
from handrail.evaluation.rig import Rig
from handrail.real.events import SECOND, Measured, Survey, Tick
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase

MINUTE = 60 * SECOND


def scenarios(robot: Robot) -> Iterator[Scenario]:
    harmless, stale = partial(carries_on, cause=None), partial(stands, 27, cause=None)
    yield stale("stamps_zero", "The stamps are zero", partial(_stale_stamps, stamp=lambda rig, stamp: 0))
    yield stale(
        "stamps_run_backwards",
        "The stamps fall",
        partial(_stale_stamps, stamp=lambda rig, stamp: stamp - 2 * rig.steps * rig.period),
    )
    yield stale(
        "stamps_run_ahead",
        "Each stamp is further in the future",
        partial(_stale_stamps, stamp=lambda rig, stamp: stamp + rig.steps * SECOND),
    )
    yield harmless(
        27, "one_stamp_from_the_future", "One stamp is a minute ahead", partial(_shift, by=MINUTE, periods=1)
    )
    yield harmless(28, "clock_steps_forward", "The robot's clock steps a minute on", partial(_shift, by=MINUTE))
    yield harmless(28, "clock_steps_back", "The robot's clock steps a minute back", partial(_shift, by=-MINUTE))
    nudge = partial(_shift, by=-round(1.8 * robot.period * SECOND))
    yield harmless(28, "clock_slips_back", "The robot's clock steps back by under two periods", nudge)
    for name, by in (("ahead", 2 * SECOND), ("behind", -2 * SECOND)):
        yield refuses(
            28,
            f"robot_clock_{name}",
            f"Before arming, the robot's clock is 2 s {name}",
            partial(_shift, by=by),
            "clock",
        )
    yield refuses(28, "state_too_old", "Before arming, the state takes too long to arrive", _slow_link, "latency")
    yield harmless(29, "sim_clock_paused", "A simulated clock stands still", _pause)
    yield Scenario(29, "sim_clock_rewound", "A simulation begins anew", _rewind, None, Ending.ANY)
    yield refuses(29, "sim_clock_on_hardware", "A real robot is run on simulated time", _sim_time, "clock")
    yield carries_on(30, "one_overrun", "The guard's loop stalls once", _stall_once, None)
    yield parks(30, "overruns", "The guard's loop keeps stalling", _stall_often, "tick_overrun")


def _stale_stamps(rig: Rig, stamp: Callable[[Rig, int], int]) -> None:
    rig.alter(Measured, lambda event: event._replace(stamp=stamp(rig, event.stamp)))
    expect(rig, rig.run(0.5, lambda: rig.decision.cause.endswith("_lost")), "the state to count as lost")


def _shift(rig: Rig, by: int, periods: float = float("inf")) -> None:
    rig.alter(Measured, lambda event: event._replace(stamp=event.stamp + by), periods)


def _slow_link(rig: Rig) -> None:
    rig.alter(
        Measured, lambda event: event._replace(wall=event.wall + round((rig.robot.longest_delay + 0.01) * SECOND))
    )


def _pause(rig: Rig) -> None:
    outputs = [rig.deliver(Tick(rig.now)) for _ in range(1000)]
    expect(rig, not any(output.decision or output.observation for output in outputs), "nothing while no time passes")


def _rewind(rig: Rig) -> None:
    rig.now -= MINUTE
    rig.env.reset()
    output = rig.deliver(Tick(rig.now))
    expect(rig, output.observation and output.observation.restart and not output.decision, "a fresh start")
    expect(rig, not rig.loop.judge.sighted, "the old state to count no longer")
    reach(rig, Phase.ACTIVE, Rung.POLICY, seconds=2.0)


def _sim_time(rig: Rig) -> None:
    rig.deliver(Survey(rig.now, problems=(("clock", "use_sim_time is set"),)))


def _stall_once(rig: Rig) -> None:
    rig.alter(Tick, lambda tick: None, rig.robot.timeouts.command_periods + 1)
    rig.alter(Tick, lambda tick: [tick, tick])


def _stall_often(rig: Rig) -> None:
    stall = rig.robot.timeouts.command_periods + 1
    rig.alter(Tick, lambda tick: tick if rig.steps % (4 * stall) >= stall else None)
