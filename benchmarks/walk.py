"""The zoo's `quadruped-walk` policy on our model of the Go2, and on the maker's. speed.py trains the task.

HANDRAIL_DATA names the folder that holds robots/go2/go2.xml.
"""

from harness import DATA, Benchmark, handrail

MAKERS = DATA / "robots" / "go2" / "go2.xml"


def show(name, policy, episodes, *options, **targets):
    result = bench.part(name, handrail, "eval", policy, "--task", "quadruped-walk", "--episodes", episodes, *options)
    figures = {key: result[key] for key in ("success_rate", "violation_rate", "intervention_rate")} | result["metrics"]
    for key, value in figures.items():
        bench.row(f"{name}, {episodes} episodes: {key}", value, **targets.get(key, {}))


bench = Benchmark("walk")
show("zoo", "zoo:quadruped-walk", 500, velocity_error={"most": 0.15}, violation_rate={"most": 0.01})
show("zoo on the maker's model", "zoo:quadruped-walk", 200, "--robot", MAKERS, success_rate={"least": 0.95})
show("base", "base", 50)
bench.finish()
