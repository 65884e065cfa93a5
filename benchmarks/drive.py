"""Training `car-drive` with the defaults, and the zoo policy on recorded traffic and on CARLA's longest6 routes.

HANDRAIL_DATA names the folder that holds commonroad/recorded, carla_routes/longest6.xml and opendrive/Town0*.xodr.
"""

import os
import resource
import shutil
import sys
from pathlib import Path

from harness import ROOT, Benchmark, handrail

DATA = Path(os.environ.get("HANDRAIL_DATA", ROOT.parent / "shared" / "data"))
RUN = ROOT / "runs" / "benchmarks" / "car-drive"
SHOWN = ("score_at_any_pace", "nuplan_score", "route_completion", "at_fault_collision_rate", "offroad_rate")


def train():
    shutil.rmtree(RUN, ignore_errors=True)
    trained = handrail("train", "car-drive", "--out", RUN, "--device", "cpu")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return trained | {"gigabytes": peak / 1e9}


def show(name, policy, *options, **targets):
    result = bench.part(name, handrail, "eval", policy, "--task", "car-drive", *options)
    bench.row(f"{name}: episodes", result["episodes"])
    for metric in ("driving_score", *SHOWN):
        bench.row(f"{name}: {metric}", result["metrics"][metric], **targets.get(metric, {}))
    bench.row(f"{name}: intervention_rate", result["intervention_rate"])
    return result["metrics"]["driving_score"]


bench = Benchmark("drive")
trained = bench.part("training", train)
bench.row("training: minutes, start to file", trained["total_seconds"] / 60, most=20)
bench.row("training: peak resident memory, GB", trained["gigabytes"], most=4)
bench.row("training: steps a second", trained["steps"] / trained["train_seconds"])

score = show("generated", trained["policy"], driving_score={"least": 90})
show("generated, no guard", trained["policy"], "--guard", "off")
best = max(show("generated, base", "base"), show("generated, base, no guard", "base", "--guard", "off"))
bench.row("generated: points above the better base", score - best, least=0)

recorded = ("--scenarios", DATA / "commonroad" / "recorded")
show("recorded", "zoo:car-drive", *recorded, nuplan_score={"least": 80}, at_fault_collision_rate={"most": 0.04})
show("recorded, base", "base", *recorded)

routes = ("--scenarios", DATA / "carla_routes" / "longest6.xml", "--maps", DATA / "opendrive", "--only", "Town0[1-4]")
show("longest6", "zoo:car-drive", *routes, driving_score={"least": 75})
show("longest6, base", "base", *routes)
bench.finish()
