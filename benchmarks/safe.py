"""Limits on a cost, beside plain PPO; and the violations in training, with and without the guard.

Arguments choose among drone-avoid, car-drive and guard.
"""

import sys

from harness import Benchmark, handrail, train

LIMITS = {"drone-avoid": 0.06, "car-drive": 0.2}
"""Each is a round number under a third of plain PPO's cost, and was fixed before any training with it."""


def show(name, policy, cost, success=None):
    """Without the guard, as in training. The guard would take a part of the cost off both policies."""
    result = bench.part(name, handrail, "eval", policy, "--guard", "off")
    bench.row(f"{name}: cost", result["metrics"]["cost"], **cost)
    bench.row(f"{name}: success_rate", result["success_rate"], least=success)
    bench.row(f"{name}: violation_rate", result["violation_rate"])


def limited(task, plain):
    name, limit = f"{task}-limited", LIMITS[task]
    show(f"{task}, plain", plain, {"least": 3 * limit})
    trained = bench.part(f"training {name}", train, task, name, "--cost-limit", limit)
    bench.row(f"{name}: minutes, start to file", trained["total_seconds"] / 60)
    show(name, trained["policy"], {"most": 1.1 * limit}, success=0.85)


def avoid():
    limited("drone-avoid", bench.part("training drone-avoid", train, "drone-avoid", "drone-avoid")["policy"])


def drive():
    """The zoo's policy is plain PPO with the same settings."""
    limited("car-drive", "zoo:car-drive")


def guard():
    for seed in range(3):
        names = {state: f"hover-guard-{state}-{seed}" for state in ("off", "on")}
        off, on = (
            bench.part(name, train, "drone-hover", name, "--guard", state, "--seed", seed)
            for state, name in names.items()
        )
        bench.row(f"seed {seed}: violations in training without the guard", off["violations"], least=100)
        bench.row(f"seed {seed}: violations with it", on["violations"], most=0.01 * off["violations"])
        result = bench.part(f"guarded {seed}", handrail, "eval", on["policy"])
        bench.row(f"seed {seed}: success_rate after training behind it", result["success_rate"])


bench, parts = Benchmark("safe"), {"drone-avoid": avoid, "car-drive": drive, "guard": guard}
for chosen in sys.argv[1:] or parts:
    parts[chosen]()
bench.finish()
