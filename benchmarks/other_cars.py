"""`zoo:car-drive` on CommonRoad's multi-body car and in SUMO's traffic, against the same episodes in ours.

HANDRAIL_DATA names the folder that holds carla_routes/longest6.xml and opendrive/Town0*.xodr.
"""

import os

import numpy as np
from harness import DATA, Benchmark, handrail

ZOO, TOWNS, MOST_POINTS = "zoo:car-drive", ("Town01", "Town02", "Town03", "Town04"), 10
SCENES = {
    "generated": ("--episodes", 130),
    "longest6": ("--scenarios", DATA / "carla_routes" / "longest6.xml", "--maps", DATA / "opendrive", "--only", *TOWNS),
}
COMPARISONS = (
    ("generated", "commonroad", "on"),
    ("longest6", "sumo", "on"),
    # The guard could hide a policy that has learned our tyres or our drivers.
    ("generated", "commonroad", "off"),
    ("longest6", "sumo", "off"),
)


def scored(benchmark, scenes, sim, guard):
    """With the CPU time that it took."""

    def measure():
        before = sum(os.times()[2:4])
        result = handrail("eval", ZOO, "--sim", sim, "--guard", guard, *SCENES[scenes])
        return result | {"cpu_seconds": sum(os.times()[2:4]) - before}

    return benchmark.part(f"{scenes}, {sim}, guard {guard}", measure)


def show(benchmark, label, value, interval):
    benchmark.row(f"{label} ({interval[0]:.1f} to {interval[1]:.1f})", value)


def describe(benchmark, label, result):
    metrics = result["metrics"]
    show(benchmark, f"{label}: score", metrics["driving_score"], result["intervals"]["driving_score"])
    for name in ("score_at_any_pace", "collision_rate"):
        benchmark.row(f"{label}: {name}", metrics[name])
    for name in ("violation_rate", "failed_episodes", "cpu_seconds"):
        benchmark.row(f"{label}: {name}", result[name])


def difference(theirs, ours):
    """Of the mean scores, with the 95% interval that resampling pairs of episodes gives."""
    new, old = ({row["name"]: row["driving_score"] for row in result["scenarios"]} for result in (theirs, ours))
    assert new.keys() == old.keys() and len(new) == ours["episodes"]
    pairs = np.array([new[name] - old[name] for name in sorted(old)])
    return pairs.mean(), np.percentile(
        np.random.default_rng(0).choice(pairs, (10_000, len(pairs))).mean(1), [2.5, 97.5]
    )


def traffic(sim):
    """How many vehicles are within 100 m of `base`, and their m/s, as a mean over one drive in each town."""
    from handrail.evaluation.driving.infractions import NEARBY
    from handrail.evaluation.driving.lineup import from_files
    from handrail.evaluation.driving.runner import drive_batch
    from handrail.evaluation.subject import Subject

    figures = []
    for episode in next(from_files([DATA / "opendrive" / f"{town}.xodr" for town in TOWNS], None, None, 0).groups):
        (drive,) = drive_batch(Subject.find("base", "car-drive"), [episode], 0, False, sim)
        away = np.linalg.norm(drive.actors[..., 1:3] - drive.ego[:, None, :2], axis=-1)
        near = (drive.actors[..., 0] > 0) & (away < NEARBY)
        figures.append((near.sum(-1).mean(), drive.actors[near, 4].mean()))
    return np.mean(figures, 0).tolist()


def rows(benchmark):
    shown = set()
    for scenes, other, guard in COMPARISONS:
        results = {sim: scored(benchmark, scenes, sim, guard) for sim in ("builtin", other)}
        for sim, result in results.items():
            if (label := f"{scenes}, guard {guard}, {sim}") not in shown:
                shown.add(label)
                describe(benchmark, label, result)
        points, interval = difference(results[other], results["builtin"])
        show(benchmark, f"{scenes}, guard {guard}, {other} less ours", points, interval)
        benchmark.row(f"{scenes}, guard {guard}, {other}: points from ours", abs(points), most=MOST_POINTS)
    for sim in ("builtin", "sumo"):
        vehicles, speed = benchmark.part(f"traffic, {sim}", traffic, sim)
        benchmark.row(f"traffic, {sim}: vehicles within 100 m", vehicles)
        benchmark.row(f"traffic, {sim}: their mean speed, m/s", speed)


if __name__ == "__main__":
    bench = Benchmark("other_cars")
    rows(bench)
    bench.finish()
