"""Vision-language-action policies: cloning, what RL adds, whether they heed words and pictures, and ROS 2.

Arguments choose among clone, best, second-seed, others, controls, car, ros and smolvlm.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import torch
import yaml
from harness import ROOT, Benchmark, handrail, train
from safetensors.torch import load_file

from handrail.evaluation.comparison import rate_difference
from handrail.evaluation.episodes import run_episodes
from handrail.evaluation.subject import Subject

FOLDER, EPISODES, ROS_SEEDS = ROOT / "runs" / "benchmarks", 200, 50
ARM, CAR = "arm-instruct", "car-instruct"
DEMONSTRATIONS = {ARM: 120, CAR: 240}
BEST_STEPS, OTHER_STEPS, CAR_STEPS = 40_000, 10_000, 15_000
CHANCE = 1 / 3
"""Of going for the right one of three objects."""


def data(task):
    def record():
        shutil.rmtree(folder, ignore_errors=True)
        started = time.monotonic()
        handrail(
            "record", "base", "--task", task, "--only-successes", "--episodes", DEMONSTRATIONS[task], "--out", folder
        )
        return time.monotonic() - started

    folder = FOLDER / f"{task}-demonstrations"
    bench.part(f"recording {task}", record)
    return folder


def trained(task, name, *options, **settings):
    (config := FOLDER / f"{name}.yaml").write_text(yaml.safe_dump(settings))
    return bench.part(f"training {name}", train, task, name, "--config", config, *options)


def cloned(task, name, **settings):
    return trained(task, name, "--data", data(task), **settings)


def tuned(name, algo, steps, *options, clone="vla-clone", task=ARM):
    return trained(task, name, "--algo", algo, "--init", FOLDER / clone, "--steps", steps, *options)


def scored(result, guard=True, **changes):
    """Whether each of `eval`'s episodes succeeds. They are kept, so that each policy runs once for all comparisons."""

    def run():
        episodes = run_episodes(replace(Subject.find(result["policy"]), **changes), EPISODES, 0, guard)
        return {"success": episodes.success.tolist(), "violations": int(episodes.violated.sum())}

    found = bench.part(f"scoring {result['policy']} {guard} {changes}", run)
    return np.array(found["success"])


def gain(name, result, before, least=None):
    difference, (low, high) = rate_difference(after := scored(result), scored(before))
    bench.row(f"{name}: minutes, start to file", result["total_seconds"] / 60, most=45)
    bench.row(f"{name}: success_rate", after.mean())
    bench.row(f"{name}: paired gain (95%: {low:.3f} to {high:.3f})", difference, least=least)


def clone():
    result = cloned(ARM, "vla-clone")
    bench.row(
        "clone: minutes, with the recording", (result["total_seconds"] + bench.parts[f"recording {ARM}"]) / 60, most=10
    )
    bench.row("clone: success_rate", scored(result).mean(), least=0.3, most=0.6)


def best_policy(seed=0):
    cloned(ARM, "vla-clone")
    return tuned(f"vla-ppo-{seed}", "ppo", BEST_STEPS, "--seed", seed)


def best(seed=0):
    gain(f"ppo, seed {seed}", best_policy(seed), cloned(ARM, "vla-clone"), least=0.25)


def others():
    tokens = cloned(ARM, "vla-clone")
    for algo in ("grpo", "residual"):
        gain(algo, tuned(f"vla-{algo}", algo, OTHER_STEPS), tokens)
    flow = cloned(ARM, "vla-flow", vla={"head": "flow"})
    bench.row("clone with a flow head: success_rate", scored(flow).mean())
    gain("dsrl", tuned("vla-dsrl", "dsrl", OTHER_STEPS, clone="vla-flow"), flow)


def controls():
    policy = best_policy()
    bench.row("unseen wording", scored(policy, instructions="unseen-wording").mean(), least=scored(policy).mean() - 0.1)
    bench.row("unseen combinations", scored(policy, instructions="unseen-combination").mean())
    bench.row("told another object", scored(policy, instructions="other-object").mean(), most=CHANCE)
    bench.row("shown a blank image", scored(policy, blind=True).mean(), most=CHANCE)


def car():
    """With the guard off, since it would steer for the instructed route."""
    first = cloned(CAR, "vla-car-clone")
    bench.row("car, clone: instructions followed", scored(first, guard=False).mean())
    result = tuned("vla-car", "ppo", CAR_STEPS, clone="vla-car-clone", task=CAR)
    bench.row("car: minutes of cloning and RL", (first["total_seconds"] + result["total_seconds"]) / 60)
    bench.row("car: instructions followed", scored(result, guard=False).mean(), least=0.85)
    bench.row("car: told another side or thing", scored(result, guard=False, instructions="other-object").mean())


def ros():
    def through_the_nodes():
        command = [
            ROOT / "scripts/on-loopback",
            sys.executable,
            ROOT / "benchmarks/vla_ros.py",
            path,
            "0",
            str(ROS_SEEDS),
        ]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    def by_eval():
        return [bool(run_episodes(subject, 1, seed).success[0]) for seed in range(ROS_SEEDS)]

    def milliseconds():
        """From a camera's picture and the longest sentence, to the chunk."""
        file, times = subject.file, []
        inputs = {name: np.array(values)[:1] for name, values in file.metadata.probes.inputs.items()}
        inputs["image_wrist"] = np.random.default_rng(0).integers(256, size=(1, 480, 640, 3), dtype=np.uint8)
        inputs["instruction"] = file.tokenizer([max(subject.make_task(1, 0).sentences, key=len)])
        for _ in range(300):
            started = time.perf_counter()
            file.run(inputs)
            times.append(1000 * (time.perf_counter() - started))
        return np.percentile(times, [50, 99]).tolist()

    subject = Subject.find(path := best_policy()["policy"])
    found, expected = bench.part("ros", through_the_nodes), bench.part("ros, by eval", by_eval)
    bench.row("ROS 2: successes", sum(each["success"] for each in found))
    bench.row("ROS 2: episodes in which the backup was called", sum(each["held"] for each in found))
    same = sum(each["success"] == other for each, other in zip(found, expected, strict=True))
    bench.row(f"ROS 2: the outcome of eval, of {ROS_SEEDS} seeds", same, least=45)
    for name, value in zip(("median", "99th percentile"), bench.part("a chunk", milliseconds), strict=True):
        bench.row(f"ms for a chunk, {name}", value, most=50)


def smolvlm():
    """Only the machinery. An export that does not match torch writes no file, and ends this benchmark."""
    small = {"vla": {"backbone": "smolvlm"}, "cloning": {"batch": 16, "updates": 20, "every": 12}, "steps": 1600}
    first = cloned(ARM, "vla-smolvlm", **small)
    bench.row("smolvlm: loss on unseen episodes, before", first["first_unseen_loss"])
    bench.row("smolvlm: and after cloning", first["unseen_loss"], most=0.95 * first["first_unseen_loss"])
    tuning = {"worlds": 4, "epochs": 1, "batch": 16, "critic_warm_up": 0}
    result = trained(
        ARM, "vla-smolvlm-ppo", "--algo", "ppo", "--init", FOLDER / "vla-smolvlm", "--steps", 1, tuning=tuning
    )
    old, new = (load_file(FOLDER / name / "checkpoint.safetensors") for name in ("vla-smolvlm", "vla-smolvlm-ppo"))
    moved = [float((new[name] - old[name]).abs().max()) for name in old if name.startswith("policy.backbone.adapters.")]
    bench.row(f"smolvlm: the most that an update on {result['steps']} chunks moves LoRA", max(moved), least=1e-6)
    bench.row("smolvlm: minutes for both, with their exports", (first["total_seconds"] + result["total_seconds"]) / 60)


torch.set_num_threads(1)
os.environ["LP_NUM_THREADS"] = "0"  # Mesa draws in the calling thread, so that all takes one core.
FOLDER.mkdir(parents=True, exist_ok=True)
bench = Benchmark("vla")
parts = {"clone": clone, "best": best, "second-seed": lambda: best(1), "others": others, "controls": controls}
parts |= {"car": car, "ros": ros, "smolvlm": smolvlm}
for chosen in sys.argv[1:] or parts:
    parts[chosen]()
bench.finish()
