"""The arm's guard against reckless policies, at the corners of the ranges and past them; its contract; and its speed.

Robot files or models given as arguments get the reckless episodes too.
"""

import sys
import time

import numpy as np
import torch
from harness import Benchmark, handrail

from handrail.evaluation import faults
from handrail.evaluation.episodes import run_batch, run_episodes
from handrail.evaluation.faults.scenario import inject
from handrail.evaluation.subject import Subject
from handrail.formats.settings import parse
from handrail.safety.guard import Guard
from handrail.sim.world import make_world
from handrail.tasks.env import Env

PAST_THE_RANGES = {
    "40 ms of delay": {"delay": 0.04},
    "80 ms of delay": {"delay": 0.08},
    "30% more mass": {"mass": 1.3},
    "70% of the torque": {"strength": 0.7},
}


def figures(episodes):
    return {
        "violation_rate": float(episodes.violated.mean()),
        "near": float((episodes.least_clearance < episodes.near).mean()),
        "least_clearance": float(episodes.least_clearance.min()),
    }


def reckless(robot, count, guard):
    """The episodes of `handrail eval reckless --task arm-reach`."""
    return figures(run_episodes(Subject.find("reckless", "arm-reach", robot), count, 0, guard))


def in_another_world(changes, corners=False):
    """The guard believes the Panda's robot file."""
    subject, count = Subject.find("reckless", "arm-reach"), 2000
    env, robot = Env(subject.make_task(count, 1), guard=True), subject.robot
    env.world = make_world(parse(type(robot), {"randomisation": changes}, robot), count, env.task.device)
    env.task.furnish(env.world)
    if corners:
        reset = env.world.reset
        env.world.reset = lambda mask, start, draws, seeds: reset(mask, start, draws.round(), seeds)
    return figures(run_batch(env, subject.make_controller(count, 1)))


def contract():
    subject = Subject.find("base", "arm-reach")
    outcomes = [inject(subject, scenario) for scenario in faults.scenarios(subject.robot)]
    for outcome in outcomes:
        if outcome.failure:
            print(f"  {outcome.scenario.name}: {outcome.failure}")
    harmed = [outcome.unguarded.violated for outcome in outcomes if outcome.unguarded]
    return {"all": len(outcomes), "failed": sum(not outcome.passed for outcome in outcomes), "harmed": sum(harmed)}


def step_milliseconds():
    """`admit` and `check` for one arm, on the states of a reckless run."""
    subject, times = Subject.find("reckless", "arm-reach"), []
    env, pilot = Env(subject.make_task(1, 0), guard=True), subject.make_controller(1, 0)
    guard = Guard(subject.robot, env.task.goals)
    memory, clock = guard.new_memory(1), np.zeros((1, 1), np.float32)
    env.reset()
    for _ in range(1000):
        signals = {name: value.numpy() for name, value in env.sense().items()}
        command, clock = pilot.step(signals, clock)
        started = time.perf_counter()
        memory, _, _ = guard.check(guard.admit(memory, signals)[0], command)
        times.append(time.perf_counter() - started)
        env.step(torch.from_numpy(command))
    return (1000 * np.percentile(times, [50, 99])).tolist()


torch.set_num_threads(1)
bench = Benchmark("arm_guard")
median, slow = bench.part("speed", step_milliseconds)
bench.row("one step for one arm, median ms", median, most=4)
bench.row("one step for one arm, 99th percentile ms", slow)

for robot, count in {"panda": 10_000, **dict.fromkeys(sys.argv[1:], 2000)}.items():
    on, off = (bench.part(f"{robot} {guard}", reckless, robot, count, guard) for guard in (True, False))
    name = f"{robot.rpartition('/')[2]}, {count} episodes"
    bench.row(f"{name}: violation_rate with the guard", on["violation_rate"], most=0)
    bench.row(f"{name}: violation_rate without", off["violation_rate"], least=0.9)
    bench.row(f"{name}: share within 5 cm of a limit", on["near"], least=0.9)
    bench.row(f"{name}: least_clearance, m", on["least_clearance"])
for task in ("arm-reach", "arm-pick", "arm-insert"):
    found = bench.part(task, handrail, "eval", "base", "--task", task, "--episodes", 500)
    bench.row(f"base on {task}: intervention_rate", found["intervention_rate"], most=0.01)
found = bench.part("contract", contract)
bench.row(f"scenarios that fail, of {found['all']}", found["failed"], most=0)
bench.row("scenarios that break a limit without the guard", found["harmed"])
found = bench.part("corners", in_another_world, {}, True)
bench.row("every parameter at an end of its range: violation_rate", found["violation_rate"])
for label, changes in PAST_THE_RANGES.items():
    found = bench.part(label, in_another_world, changes)
    bench.row(f"{label} that the guard is not told of: violation_rate", found["violation_rate"])
bench.finish()
