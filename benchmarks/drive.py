"""The zoo's `car-drive` policy on generated scenes, recorded traffic and CARLA's longest6. speed.py trains the task.

HANDRAIL_DATA names the folder that holds commonroad/recorded, carla_routes/longest6.xml and opendrive/Town0*.xodr.
"""

from harness import DATA, Benchmark, handrail

SHOWN = ("score_at_any_pace", "nuplan_score", "route_completion", "at_fault_collision_rate", "offroad_rate")


def show(name, policy, *options, **targets):
    result = bench.part(name, handrail, "eval", policy, "--task", "car-drive", *options)
    bench.row(f"{name}: episodes", result["episodes"])
    for metric in ("driving_score", *SHOWN):
        bench.row(f"{name}: {metric}", result["metrics"][metric], **targets.get(metric, {}))
    bench.row(f"{name}: intervention_rate", result["intervention_rate"])
    return result["metrics"]["driving_score"]


bench = Benchmark("drive")
score = show("generated", "zoo:car-drive", driving_score={"least": 90})
show("generated, no guard", "zoo:car-drive", "--guard", "off")
best = max(show("generated, base", "base"), show("generated, base, no guard", "base", "--guard", "off"))
bench.row("generated: points above the better base", score - best, least=0)

recorded = ("--scenarios", DATA / "commonroad" / "recorded")
show("recorded", "zoo:car-drive", *recorded, nuplan_score={"least": 80}, at_fault_collision_rate={"most": 0.04})
show("recorded, base", "base", *recorded)

routes = ("--scenarios", DATA / "carla_routes" / "longest6.xml", "--maps", DATA / "opendrive", "--only", "Town0[1-4]")
show("longest6", "zoo:car-drive", *routes, driving_score={"least": 75})
show("longest6, base", "base", *routes)
bench.finish()
