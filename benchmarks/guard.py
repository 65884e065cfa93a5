"""The guard against reckless pilots, at the corners of the ranges and past them; its landings; and its speed."""

import time

import numpy as np
import torch
from harness import Benchmark, handrail

from handrail.evaluation.episodes import run_batch
from handrail.formats.settings import parse
from handrail.robots.robot_file import load_robot
from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.sim.world import make_world
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.env import Env, Purpose, seeded_generator

PAST_THE_RANGES = {
    "50 ms of delay": {"delay": 0.05},
    "80 ms of delay": {"delay": 0.08},
    "a rate gain of 7/s": {"rate_gain": 7},
    "5 m/s of wind": {"wind": 5},
    "25% more mass": {"mass": 1.25},
}


def make_env(robot, count):
    return Env(DroneHover(robot, count, seeded_generator(Purpose.EVALUATION, 1)), guard=True)


def reckless(env):
    episodes = run_batch(env, env.task.robot.reckless(env.task.count, np.random.default_rng(1)))
    return float(episodes.violated.mean())


def at_corners(name):
    env = make_env(load_robot(name), 10_000)
    reset = env.world.reset
    # The last draw is the wind's bearing, which has no ends.
    env.world.reset = lambda mask, start, draws, seeds: reset(
        mask, start, torch.cat([draws[:, :-1].round(), draws[:, -1:]], 1), seeds
    )
    return reckless(env)


def ringing(name):
    """The highest rate gain with the longest lag and delay. The other parameters are drawn as usual."""
    robot = load_robot(name)
    env, ranges = make_env(robot, 10_000), robot.randomisation
    worst = {key: getattr(ranges, key).high for key in ("rate_gain", "rotor_lag", "delay")}
    env.world = make_world(parse(type(robot), {"randomisation": worst}, robot), 10_000, torch.device("cpu"))
    return reckless(env)


def past_the_ranges(change):
    """The guard believes the default robot file; the world is worse."""
    robot = load_robot("crazyflie")
    env, worse = make_env(robot, 2000), parse(type(robot), {"randomisation": change}, robot)
    env.world = make_world(worse, 2000, torch.device("cpu"))
    return reckless(env)


def blind_landings(name):
    env, climb = make_env(load_robot(name), 2000), 0.0
    base, memory = env.task.robot.base(torch.zeros(0)), torch.zeros(2000, 3)
    env.reset()
    for step in range(1500):
        if step == 300:
            start = env.world.truth["position"].clone()
        if step >= 300:
            env.world.measured["position"].fill_(np.nan)
            env.world.measured["linear_velocity"].fill_(np.nan)
            climb = max(climb, float((env.world.truth["position"] - start)[:, 2].max()))
        command, memory = base.step(env.sense(), memory)
        truth = env.step(command).truth
    drift = (truth["position"] - start)[:, :2].norm(dim=-1)
    return {
        "share on the ground after 12 s": float((truth["position"][:, 2] == 0).float().mean()),
        "median touchdown speed, m/s": float(truth["touchdown_speed"].median()),
        "99th percentile of it, m/s": float(truth["touchdown_speed"].quantile(0.99)),
        "highest climb, m": climb,
        "median drift, m": float(drift.median()),
        "99th percentile of it, m": float(drift.quantile(0.99)),
    }


def step_milliseconds(unrolled):
    """`admit` and `check` for one robot, on the states of a reckless flight."""
    env = make_env(load_robot("crazyflie"), 1)
    robot, times = env.task.robot, []
    guard, pilot = Guard(robot, env.task.goals), robot.reckless(1, np.random.default_rng(0))
    admit, check = guard.for_one_robot() if unrolled else (guard.admit, guard.check)
    memory, clock, age = guard.new_memory(1), np.zeros((1, 1), np.float32), np.zeros((1, 1), np.float32)
    alarms = np.zeros((1, len(ALARMS)), bool)
    env.reset()
    for _ in range(3000):
        signals = {name: value.numpy() for name, value in env.sense().items()}
        command, clock = pilot.step(signals, clock)
        started = time.perf_counter()
        memory, _ = admit(memory, signals, {signal.name: age for signal in robot.signals})
        memory, _, _ = check(memory, command, age, alarms)
        times.append(time.perf_counter() - started)
        env.step(torch.from_numpy(command))
    return (1000 * np.percentile(times, [50, 99])).tolist()


torch.set_num_threads(1)
bench = Benchmark("guard")
median, slow = bench.part("speed", step_milliseconds, True)
bench.row("one step for one robot, median ms", median, most=0.5)
bench.row("one step for one robot, 99th percentile ms", slow)
bench.row("the same as numpy arrays, not unrolled, median ms", bench.part("numpy", step_milliseconds, False)[0])

for options in ("--robot crazyflie", "--robot iris", "--control motor_speeds", "--control attitude"):
    words = ("eval", "reckless", "--task", "drone-hover", "--episodes", 10_000, *options.split())
    on, off = (bench.part(f"{options} {guard}", handrail, *words, "--guard", guard) for guard in ("on", "off"))
    bench.row(f"{options}: violation_rate with the guard", on["violation_rate"], most=0)
    bench.row(f"{options}: violation_rate without", off["violation_rate"], least=0.9)
    # Attitude control keeps a wider allowance, so fewer of its flights come within the fixed 0.5 m.
    bench.row(f"{options}: near_limit_rate", on["near_limit_rate"], least=None if "attitude" in options else 0.9)
    bench.row(f"{options}: least_clearance, m", on["least_clearance"])
for name in ("crazyflie", "iris"):
    bench.row(f"{name}, every parameter at an end of its range: violation_rate", bench.part(name, at_corners, name))
    bench.row(f"{name}, the rate loop that rings most: violation_rate", bench.part(f"ringing {name}", ringing, name))
for label, change in PAST_THE_RANGES.items():
    bench.row(f"{label} that the guard is not told of: violation_rate", bench.part(label, past_the_ranges, change))
for name in ("crazyflie", "iris"):
    for label, value in bench.part(f"blind {name}", blind_landings, name).items():
        bench.row(f"{name}, blind from a hover: {label}", value)
bench.finish()
