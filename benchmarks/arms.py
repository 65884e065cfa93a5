"""Training the arm's tasks with the defaults: `arm-reach` on three arms and three seeds, the others once on the Panda.

HANDRAIL_DATA names the folder that holds robots/so101 and robots/iiwa14. Arguments choose among the tasks.
"""

import sys

from harness import DATA, Benchmark, handrail, train

ARMS = {
    "panda": "panda",
    "so101": DATA / "robots" / "so101" / "so101_new_calib.urdf",
    "iiwa14": DATA / "robots" / "iiwa14" / "iiwa14.xml",
}
EPISODES = 500


def show(name, policy, task, *options, success=None):
    result = bench.part(name, handrail, "eval", policy, "--task", task, "--episodes", EPISODES, *options)
    bench.row(f"{name}: success_rate", result["success_rate"], least=success)
    for key, value in (
        {key: result[key] for key in ("violation_rate", "intervention_rate")} | result["metrics"]
    ).items():
        bench.row(f"{name}: {key}", value)


def train_and_show(task, name, *options, minutes=None, success=None):
    trained = bench.part(f"training {name}", train, task, name, *options)
    bench.row(f"{name}: minutes, start to file", trained["total_seconds"] / 60, most=minutes)
    show(name, trained["policy"], task, success=success)


bench, chosen = Benchmark("arms"), sys.argv[1:] or ["arm-reach", "arm-pick", "arm-insert"]
if "arm-reach" in chosen:
    for seed in range(3):
        for arm, robot in ARMS.items():
            name = f"arm-reach-{arm}-{seed}"
            train_and_show("arm-reach", name, "--robot", robot, "--seed", seed, minutes=3, success=0.95)
if "arm-pick" in chosen:
    train_and_show("arm-pick", "arm-pick", minutes=20, success=0.9)
if "arm-insert" in chosen:
    train_and_show("arm-insert", "arm-insert")
for task in chosen:
    show(f"base on {task}", "base", task)
bench.finish()
