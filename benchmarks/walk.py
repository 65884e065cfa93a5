"""Training `quadruped-walk` with the defaults, and the zoo's policy on the maker's model of the Go2.

HANDRAIL_DATA names the folder that holds robots/go2/go2.xml.
"""

from harness import DATA, Benchmark, handrail, train

MAKERS = DATA / "robots" / "go2" / "go2.xml"


def show(name, policy, episodes, *options, **targets):
    result = bench.part(name, handrail, "eval", policy, "--task", "quadruped-walk", "--episodes", episodes, *options)
    figures = {key: result[key] for key in ("success_rate", "violation_rate", "intervention_rate")} | result["metrics"]
    for key, value in figures.items():
        bench.row(f"{name}, {episodes} episodes: {key}", value, **targets.get(key, {}))


bench = Benchmark("walk")
trained = bench.part("training", train, "quadruped-walk", "quadruped-walk")
bench.row("training: minutes, start to file", trained["total_seconds"] / 60, most=12)
bench.row("training: peak resident memory, GB", trained["gigabytes"], most=4)
bench.row("training: steps a second", trained["steps"] / trained["train_seconds"])
show("trained", trained["policy"], 500, velocity_error={"most": 0.15}, violation_rate={"most": 0.01})
show("zoo on the maker's model", "zoo:quadruped-walk", 200, "--robot", MAKERS, success_rate={"least": 0.95})
show("base", "base", 50)
bench.finish()
