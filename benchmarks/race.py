"""Training `car-race` with the defaults on three seeds, against `base` on the same unseen tracks, and its guard."""

from tempfile import TemporaryDirectory

from harness import Benchmark, handrail

EPISODES, RECKLESS_EPISODES = 500, 1000


def score(policy, guard, episodes=EPISODES):
    return handrail("eval", policy, "--task", "car-race", "--guard", guard, "--episodes", episodes)


def train_and_score(seed):
    with TemporaryDirectory() as folder:
        trained = handrail("train", "car-race", "--out", folder, "--seed", seed, "--device", "cpu")
        return trained | score(trained["policy"], "on")


def show(name, result, success=None, faster_than=None):
    bench.row(f"{name}: success_rate", result["success_rate"], least=success)
    for metric in LAP_TIMES:
        bench.row(f"{name}: {metric}", result["metrics"][metric], most=faster_than and faster_than[metric])
    bench.row(f"{name}: intervention_rate", result["intervention_rate"])


# The mean counts an unfinished lap as the whole episode. The median shows that speed alone is enough.
LAP_TIMES = ("lap_time", "median_lap_time")
bench = Benchmark("race")
bases = {guard: bench.part(f"base {guard}", score, "base", guard) for guard in ("off", "on")}
for guard, result in bases.items():
    show(f"base, guard {guard}", result, success=0.95)
best = {metric: min(result["metrics"][metric] for result in bases.values()) for metric in LAP_TIMES}

show("zoo, guard on", bench.part("zoo on", score, "zoo:car-race", "on"), 0.95, best)
show("zoo, guard off", bench.part("zoo off", score, "zoo:car-race", "off"))
for guard, target in (("off", {"least": 0.8}), ("on", {"most": 0.001})):
    result = bench.part(f"reckless {guard}", score, "reckless", guard, RECKLESS_EPISODES)
    bench.row(f"reckless, guard {guard}: violation_rate", result["violation_rate"], **target)

for seed in range(3):
    result = bench.part(f"seed {seed}", train_and_score, seed)
    bench.row(f"seed {seed}: total_seconds", result["total_seconds"], most=300)
    show(f"seed {seed}", result, 0.95, best)
bench.finish()
