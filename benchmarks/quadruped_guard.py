"""The quadruped's guard: the whole fault matrix, how its stops end, its fence, and a reckless policy.

Further policy files may be named on the command line. Their stops are measured too.
"""

import sys

import numpy as np
import torch
from harness import Benchmark

from handrail.evaluation import faults
from handrail.evaluation.faults.scenario import inject
from handrail.evaluation.quadruped_trials import FAULTS, at_the_fence, stops
from handrail.evaluation.subject import Subject
from handrail.robots.quadruped.reckless import STYLES

TASK, OURS, ROBOTS = "quadruped-walk", ("zoo:quadruped-walk", "base"), 500


def matrix(policy):
    subject = Subject.find(policy, TASK)
    return [inject(subject, scenario).as_data() for scenario in faults.scenarios(subject.robot)]


def summary(trial, chosen=slice(None)):
    return {
        "fell": float(trial.fell[chosen].mean()),
        "filtered": float(trial.filtered[chosen].mean()),
        "left": float((trial.room[chosen] < 0).mean()),
        "room": float(trial.room[chosen].min()),
        **{name: float(np.quantile(getattr(trial, name)[chosen], 0.95)) for name in ("distance", "landing")},
        **{name: float(getattr(trial, name)[chosen].max()) for name in ("load", "late")},
    }


def stopping(policy, fault):
    return summary(stops(Subject.find(policy, TASK), np.full(ROBOTS, fault), 0))


def fence(policy, guard):
    return summary(at_the_fence(Subject.find(policy, TASK), ROBOTS, 0, guard))


def reckless(guard):
    subject = Subject.find("reckless", TASK)
    trial, styles = stops(subject, np.full(2 * ROBOTS, -1), 0, guard), subject.make_controller(2 * ROBOTS, 0).styles
    return {"all": summary(trial)} | {name: summary(trial, styles == at) for at, name in enumerate(STYLES)}


torch.set_num_threads(1)
bench = Benchmark("quadruped_guard")
for policy in (*OURS, *sys.argv[1:]):
    print(f"{policy}, {ROBOTS} robots for each fault, at a top speed of the gait")
    found = bench.part(f"{policy} no fault", stopping, policy, -1)
    bench.row("no fault: share that fall", found["fell"])
    bench.row("no fault: share of periods filtered", found["filtered"], most=0.02 if policy == OURS[0] else None)
    for at, fault in enumerate(FAULTS):
        found = bench.part(f"{policy} {fault}", stopping, policy, at)
        bench.row(f"{fault}: share that fall", found["fell"], most=0.02 if (policy, at) == (OURS[0], 0) else None)
        bench.row(f"{fault}: m to rest, 95th percentile", found["distance"])
        bench.row(f"{fault}: m/s of landing, 95th percentile", found["landing"], most=1 if policy in OURS else None)
    found, bare = (bench.part(f"{policy} fence {guard}", fence, policy, guard) for guard in (True, False))
    bench.row("fence: share that leave it", found["left"], most=0.02 if policy == OURS[0] else None)
    bench.row("fence: least room, m", found["room"])
    bench.row("fence: share that leave it without the guard", bare["left"])

print(f"reckless, {2 * ROBOTS} robots")
found, bare = (bench.part(f"reckless {guard}", reckless, guard) for guard in (True, False))
bench.row("largest implied torque, times the limit", found["all"]["load"], most=1.001)
bench.row("the same without the guard", bare["all"]["load"], least=2)
bench.row("periods from a measured fall to damping", found["all"]["late"], most=0)
for style in found:
    bench.row(f"{style}: share that fall", found[style]["fell"])
    bench.row(f"{style}: share that fall without the guard", bare[style]["fell"])

for policy in OURS:
    outcomes = bench.part(f"{policy} matrix", matrix, policy)
    failed = [outcome for outcome in outcomes if not outcome["passed"]]
    bench.row(f"{policy}: scenarios", len(outcomes))
    bench.row(f"{policy}: scenarios that fail", len(failed), most=0)
    for outcome in failed:
        print(f"    {outcome['name']}: {outcome['failure']}")
bench.finish()
