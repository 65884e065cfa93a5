"""`zoo:drone-track` beside the classical controller, on the set-points of real Crazyflie flights.

    python benchmarks/track.py [FOLDER]

FOLDER holds three flights of the NanoBench data set. The policy has never seen them. Its rival has: besides the
shipped `base`, it meets a `base` whose ten gains were searched on these very flights.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from harness import DATA, Benchmark, handrail

from handrail.evaluation.episodes import run_batch
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY
from handrail.robots.quadrotor.geometric import Gains, GeometricController
from handrail.tasks.drone_track import AIRBORNE
from handrail.tasks.env import Env
from handrail.tasks.paths import read_waypoints

FLIGHTS = ("B2_circle_fast_rep1", "B3_figure8_fast_rep1", "B8_star_fast_rep1")
COLUMNS = ("t", "sp_ctrltarget_x", "sp_ctrltarget_y", "sp_ctrltarget_z")
EPISODES = 200
CANDIDATES, CRAFTS, ELITE, GENERATIONS = 32, 24, 6, 12


def base_on(reference):
    return replace(Subject.find("base", "drone-track"), reference=reference, columns=COLUMNS)


def rms_errors(subject, gains, crafts, *seed):
    """(candidates,) for `gains` (candidates, 10), behind the guard. Every candidate flies the same `crafts`."""
    env, copies = Env(subject.make_task(len(gains) * crafts, *seed), guard=True), len(gains)
    reset = env.world.reset
    env.world.reset = lambda mask, start, draws, seeds: reset(
        mask, start, draws[:crafts].repeat(copies, 1), seeds[:crafts].repeat(copies)
    )
    each = Gains(*np.repeat(gains, crafts, 0).astype(np.float32).T[..., None])
    errors = run_batch(env, GeometricController(subject.robot, NUMPY, each)).metrics["rms_error"]
    return errors.reduce(errors.values.reshape(copies, crafts), axis=-1)


def tune(subjects):
    """The cross-entropy method on the gains' logarithms, from the shipped gains, on crafts that the test leaves out."""
    rng, mean, spread = np.random.default_rng(0), np.log(Gains()), np.full(len(Gains()), 0.4)
    for generation in range(GENERATIONS):
        logs = mean + spread * rng.normal(size=(CANDIDATES, len(mean)))
        cost = sum(rms_errors(subject, np.exp(logs), CRAFTS, 1, generation) for subject in subjects)
        elite = logs[np.argsort(cost)[:ELITE]]
        mean, spread = elite.mean(0), 0.6 * spread + 0.4 * elite.std(0)
        print(f"  tuning {generation + 1}/{GENERATIONS}: {np.median(cost) / len(subjects):.4f} m", file=sys.stderr)
    return np.exp(mean).tolist()


def without_landing(path, folder):
    """The set-points end on the floor, where the guard lets neither controller go. This stops at the same height."""
    times, points = read_waypoints(path, COLUMNS)
    end = np.flatnonzero(points[:, 2] >= AIRBORNE)[-1] + 1
    np.savetxt(folder / path.name, np.c_[times, points][:end], delimiter=",", header=",".join(COLUMNS))
    return folder / path.name


def compare(path, gains):
    options = ("--task", "drone-track", "--reference", path, "--columns", ",".join(COLUMNS), "--episodes", EPISODES)
    tuned = rms_errors(base_on(path), np.array([gains]), EPISODES, 0, 0)  # Seed 0, first batch: as `eval` draws them.
    return handrail("eval", "zoo:drone-track", *options), handrail("eval", "base", *options), float(tuned[0])


def main(folder):
    whole = [folder / f"{name}.csv" for name in FLIGHTS]
    if missing := [path.name for path in whole if not path.is_file()]:
        sys.exit(f"{folder} lacks {', '.join(missing)}. Give the folder that holds the NanoBench flights.")
    torch.set_num_threads(1)
    bench = Benchmark("track")

    for policy in ("zoo:drone-track", "base"):
        result = bench.part(policy, handrail, "eval", policy, "--task", "drone-track")
        bench.row(f"generated paths, {policy}: rms_error", result["metrics"]["rms_error"])
        bench.row(f"generated paths, {policy}: success_rate", result["success_rate"])
        most = 0.01 if policy != "base" else None
        bench.row(f"generated paths, {policy}: intervention_rate", result["intervention_rate"], most=most)

    gains = bench.part("gains", tune, [base_on(path) for path in whole])
    print(f"  tuned on the flights: {Gains(*np.round(gains, 2).tolist())}")
    with TemporaryDirectory() as scratch:
        airborne = [without_landing(path, Path(scratch)) for path in whole]
        for span, paths in (("to the end", whole), ("until the landing", airborne)):
            for path in paths:
                label = f"{path.name[:2]} {span}"
                zoo, base, tuned = bench.part(label, compare, path, gains)
                shipped = base["metrics"]["rms_error"]
                bench.row(f"{label}: rms_error of base", shipped)
                bench.row(f"{label}: rms_error of base, tuned on the flights", tuned)
                bench.row(f"{label}: rms_error of the policy", zoo["metrics"]["rms_error"], most=min(shipped, tuned))
                bench.row(f"{label}: violation_rate of the policy", zoo["violation_rate"], most=0)
                # No target: the flights begin and end inside the guard's margin to the floor, where it has to step in.
                bench.row(f"{label}: intervention_rate of the policy", zoo["intervention_rate"])
    bench.finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DATA / "crazyflie")
