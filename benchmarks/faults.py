"""The fault matrix on the zoo's hover policy, and how often a healthy flight raises an alarm."""

from collections import Counter

import numpy as np
import torch
from harness import Benchmark, handrail

from handrail.evaluation.subject import Subject
from handrail.safety.conduct import Conduct
from handrail.tasks.env import Env

FLIGHTS, SECONDS = 500, {"drone-hover": 30, "drone-track": None}


@torch.inference_mode()
def alarms(task):
    """In how many flights each fault latches, or the policy's conduct would end its turn on a robot."""
    subject = Subject.find(f"zoo:{task}")
    env, robot = Env(subject.make_task(FLIGHTS, 0), guard=True), subject.robot
    env.reset()
    memory, judges = np.zeros((FLIGHTS, subject.file.memory_size), np.float32), [Conduct(robot) for _ in range(FLIGHTS)]
    raised = [set() for _ in range(FLIGHTS)]
    for _ in range(round(SECONDS[task] / robot.period) if SECONDS[task] else env.task.episode_steps):
        commands, memory = subject.file.step({name: value.numpy() for name, value in env.sense().items()}, memory)
        report = env.step(torch.from_numpy(commands)).report
        for judge, found, command, rung, cause in zip(
            judges, raised, commands, report.rung.tolist(), report.cause.tolist(), strict=True
        ):
            judge.watch(command, env.guard.causes[cause] in env.guard.limits)
            found |= judge.alarms | ({env.guard.causes[cause]} if rung > 1 else set())
    return {"any": sum(map(bool, raised)), **Counter(name for found in raised for name in found)}


torch.set_num_threads(1)
bench = Benchmark("faults")
result = bench.part("stress", handrail, "stress", "zoo:drone-hover", "--only", "faults")
faults = {fault["name"]: fault for fault in result["faults"]}
harmful = [
    fault["violation_without_guard"] for fault in faults.values() if fault["violation_without_guard"] is not None
]
bench.row("scenarios", len(faults))
bench.row("scenarios that fail", sum(not fault["passed"] for fault in faults.values()), most=0)
bench.row("scenarios that break a limit without the guard", sum(harmful), least=len(harmful))
for name in ("policy_killed", "policy_nan"):
    bench.row(f"{name}: the backup commands in period", faults[name]["reaction_periods"] + 1, most=3)
for task in SECONDS:
    for name, count in bench.part(task, alarms, task).items():
        bench.row(f"zoo:{task}, of {FLIGHTS} flights with nothing injected: {name}", count)
bench.finish()
