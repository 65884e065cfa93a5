"""How fast Handrail trains, beside its peers. `speed.py [--device cuda] [PART ...]`, on an idle machine."""

import argparse
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from tempfile import NamedTemporaryFile, TemporaryDirectory

import peers
import torch
from harness import Benchmark, handrail, train

from handrail.formats.training import train_settings_text
from handrail.robots.robot_file import load_robot
from handrail.tasks.devices import choose_device
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.task import find_task

SEEDS, ROUNDS, GPU_WORLDS = range(3), 5, 4096
WANTED_SUCCESS, MOST_ITERATIONS, BETWEEN_TRIALS = 0.95, 400, 10


def either(on_cpu, on_gpu):
    return on_gpu if GPU else on_cpu


def settings_for(task):
    """The defaults. On a GPU, more worlds, and as many iterations."""
    settings = find_task(task).train_settings
    ppo, times = settings.ppo, either(1, GPU_WORLDS // settings.ppo.worlds)
    ppo = replace(ppo, worlds=times * ppo.worlds, decay_steps=times * ppo.decay_steps)
    return replace(settings, steps=times * settings.steps, ppo=ppo)


def hover_settings(seed=0):
    return replace(settings_for("drone-hover"), seed=seed)


def rivals():
    """Stable-Baselines3 keeps its rollouts on the host, so it is no rival on a GPU."""
    compiled = partial(peers.RslRl, compiled=True)
    return {"rsl_rl": peers.RslRl, "rsl_rl, compiled": compiled} | either({"Stable-Baselines3": peers.Sb3}, {})


def rates_in_turn(learners, iterations, batch, threads=(1,)):
    """They take turns, so that a slow spell of the machine hits each alike. Each counts at its best `threads`."""
    seconds = {name: {count: [] for count in threads} for name in learners}
    for _ in range(1 + ROUNDS):
        for count in threads:
            torch.set_num_threads(count)
            for name, learner in learners.items():
                seconds[name][count].append(peers.timed(learner, iterations, DEVICE))
    torch.set_num_threads(1)
    medians = {name: {n: statistics.median(each[1:]) for n, each in by.items()} for name, by in seconds.items()}
    return {name: [iterations * batch / min(by.values()), min(by, key=by.get)] for name, by in medians.items()}


def seconds_to_success(make, seed, threads):
    """The clock stops for the trials."""
    torch.set_num_threads(threads)
    settings, seconds = hover_settings(seed), 0.0
    learner = make(settings, DEVICE)
    for _ in range(MOST_ITERATIONS // BETWEEN_TRIALS):
        seconds += peers.timed(learner, BETWEEN_TRIALS, DEVICE)
        if peers.success_rate(learner, settings, DEVICE) >= WANTED_SUCCESS:
            break
    else:
        seconds = float("inf")
    torch.set_num_threads(1)
    return seconds


def learners():
    makers, settings = {"Handrail": peers.Ours} | rivals(), hover_settings()
    helped = {f"{name}, given our fused step": partial(make, fused=True) for name, make in rivals().items()}

    def measure():
        made = {name: make(settings, DEVICE) for name, make in (makers | helped).items()}
        return rates_in_turn(made, either(10, 4), settings.ppo.batch, either((1, 2), (1,)))

    rates = bench.part("learners", measure)
    for name, (rate, threads) in rates.items():
        bench.row(f"{name}: steps/s, best at --threads {threads}", rate)
    ours = rates["Handrail"][0]
    bench.row("Handrail over the faster peer", ours / max(rates[name][0] for name in rivals()), least=either(2, 10))
    bench.row("Handrail over the faster peer with our fused step", ours / max(rates[name][0] for name in helped))
    slower_rsl_rl = min("rsl_rl", "rsl_rl, compiled", key=lambda name: rates[name][0])
    for name, make in makers.items():
        for seed in SEEDS if name != slower_rsl_rl else ():
            seconds = bench.part(f"{name} {seed}", seconds_to_success, make, seed, rates[name][1])
            bench.row(f"{name}, seed {seed}: s to a success rate of {WANTED_SUCCESS}", seconds)


def trained(task, *options):
    with NamedTemporaryFile("w", suffix=".yaml") as file:
        print(train_settings_text(settings_for(task)), file=file, flush=True)
        return train(
            task, "-".join(map(str, ["speed", task, *options])), "--config", file.name, *options, device=DEVICE
        )


def hover():
    for seed in SEEDS:
        result = bench.part(f"hover {seed}", trained, "drone-hover", "--seed", seed)
        score = bench.part(f"hover {seed} scored", handrail, "eval", result["policy"])
        bench.row(f"drone-hover, seed {seed}: train_seconds", result["train_seconds"], most=either(15, 2))
        bench.row(f"drone-hover, seed {seed}: total_seconds", result["total_seconds"])
        bench.row(f"drone-hover, seed {seed}: success_rate", score["success_rate"], least=0.95)
        bench.row(f"drone-hover, seed {seed}: median_final_error", score["metrics"]["median_final_error"], most=0.06)
        bench.row(f"drone-hover, seed {seed}: intervention_rate", score["intervention_rate"], most=0.01)


def world_rate(simulator, count, steps):
    """Control periods of 10 ms, with the rate loop at 500 Hz in both simulators."""
    task = DroneHover(load_robot("crazyflie"), count, seeded_generator(Purpose.EVALUATION, 0, device=DEVICE))
    env, rates = Env(task, simulator=simulator), []
    command = env.sent + 0.1 * task.uniform(4)
    for _ in range(1 + ROUNDS):
        env.reset()
        float(env.world.truth["position"][0, 0])  # Waits for a GPU.
        started = time.perf_counter()
        for _ in range(steps):
            env.world.step(command)
        float(env.world.truth["position"][0, 0])
        rates.append(count * steps / (time.perf_counter() - started))
    return statistics.median(rates[1:])


def batched_rotorpy_rate(count, steps):
    """RotorPy's simulator in torch, with its faster integrator. It cannot run in our tasks."""
    from rotorpy.vehicles.crazyflie_params import quad_params
    from rotorpy.vehicles.multirotor import BatchedMultirotor, BatchedMultirotorParams

    rows = {"x": [0, 0, 1], "q": [0, 0, 0, 1], "rotor_speeds": [1788] * 4} | dict.fromkeys(("v", "w", "wind"), [0] * 3)
    state = {name: torch.tensor([row] * count, dtype=torch.float64) for name, row in rows.items()}
    parameters, everyone = BatchedMultirotorParams([quad_params] * count, count, DEVICE), torch.arange(count)
    fleet = BatchedMultirotor(parameters, count, state, DEVICE, "cmd_ctbr", integrator="rk4")
    command = {"cmd_thrust": 9.81 * parameters.mass.double(), "cmd_w": state["w"] + 0.1}
    rates = []
    for _ in range(1 + ROUNDS):
        started = time.perf_counter()
        for _ in range(5 * steps):
            state = fleet.step(state, command, 0.002, everyone)
        rates.append(count * steps / (time.perf_counter() - started))
    return statistics.median(rates[1:])


def simulator():
    ours = bench.part("simulator", world_rate, "builtin", either(4096, 1 << 18), 40)
    bench.row("quadrotor simulator: million steps/s", ours / 1e6, least=either(None, 1000))
    if not GPU:
        theirs = bench.part("RotorPy", world_rate, "rotorpy", 4, 40)
        bench.row("RotorPy: steps/s", theirs)
        bench.row("ours over RotorPy's, each on one core", ours / theirs, least=5000)
        batched = bench.part("batched RotorPy", batched_rotorpy_rate, 4096, 5)
        bench.row("RotorPy, batched: steps/s", batched)
        bench.row("ours over the batched RotorPy's, each on one core", ours / batched, least=5000)


def car():
    result = bench.part("car", trained, "car-drive")
    bench.row("car-drive: steps/s", result["steps"] / result["train_seconds"], least=either(30e3, 2e6))
    bench.row("car-drive: total_seconds", result["total_seconds"], most=1200)
    bench.row("car-drive: peak resident memory, GB", result["gigabytes"], most=either(4, None))
    score = bench.part("car scored", handrail, "eval", result["policy"])
    bench.row("car-drive: driving_score", score["metrics"]["driving_score"])


def walk():
    result = bench.part("walk", trained, "quadruped-walk")
    bench.row("quadruped-walk: train_seconds", result["train_seconds"], most=either(480, 60))
    bench.row("quadruped-walk: total_seconds", result["total_seconds"])
    bench.row("quadruped-walk: peak resident memory, GB", result["gigabytes"], most=either(4, None))
    score = bench.part("walk scored", handrail, "eval", result["policy"], "--episodes", 500)
    bench.row("quadruped-walk: velocity_error", score["metrics"]["velocity_error"], most=0.15)
    bench.row("quadruped-walk: violation_rate", score["violation_rate"], most=0.01)


def guard_rates(name, iterations):
    settings, pair = settings_for(name), {}
    for guarded in (False, True):
        pair[str(guarded)] = peers.Ours(replace(settings, guard=guarded), DEVICE, name)
    return [rate for rate, _ in rates_in_turn(pair, iterations, settings.ppo.batch).values()]


def guard():
    for name, iterations in {
        "drone-hover": 10,
        "car-drive": 3,
        "car-race": 3,
        "arm-reach": 3,
        "quadruped-walk": 3,
    }.items():
        free, guarded = bench.part(f"guard {name}", guard_rates, name, iterations)
        bench.row(f"{name}: share of its speed that is kept behind the guard", guarded / free, least=0.5)


def command_seconds(*words):
    seconds = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "handrail", *words], capture_output=True, check=True)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def commands():
    for words in (["--help"], ["tasks"], ["inspect", "zoo:drone-hover"]):
        bench.row(f"handrail {' '.join(words)}: s", bench.part(words[0], command_seconds, *words), most=1)


def rates_at_once(runs, task, steps):
    def rate(_):
        with TemporaryDirectory() as folder:
            result = handrail("train", task, "--out", folder, "--steps", steps, "--device", "cpu")
        return result["steps"] / result["train_seconds"]

    with ThreadPoolExecutor(runs) as pool:
        return list(pool.map(rate, range(runs)))


def busy():
    for task, steps in {"drone-hover": 1_500_000, "quadruped-walk": 300_000}.items():
        (alone,), together = (bench.part(f"{runs} {task}", rates_at_once, runs, task, steps) for runs in (1, 2))
        bench.row(f"{task}: share that the slower of two runs at once keeps", min(together) / alone, least=0.4)


PARTS = {part.__name__: part for part in (learners, hover, simulator, walk, car, guard, commands, busy)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all that apply")
parser.add_argument("--device", default="cpu")
options = parser.parse_args()
if strangers := set(options.parts) - PARTS.keys():
    parser.error(f"no part is called {strangers.pop()}")
DEVICE = choose_device(options.device)
GPU = DEVICE.type == "cuda"
torch.set_num_threads(1)
bench = Benchmark(f"speed-{DEVICE.type}")
if GPU:
    print(f"with one {torch.cuda.get_device_name(DEVICE)}, and torch {torch.__version__}")
for part in options.parts or list(PARTS)[: either(None, -2)]:
    PARTS[part]()
bench.finish()
