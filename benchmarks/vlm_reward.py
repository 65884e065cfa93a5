"""Rewards from pretrained models: how well they tell good from bad, what they train, and what the student costs.

Arguments choose among language, driving, progress, pick and pick-speed. It needs both cores. Every part begins with
an empty cache of labels, so its time includes all its labelling.
"""

import os
import shutil
import sys
from tempfile import TemporaryDirectory

import numpy as np
import torch
import yaml
from harness import ROOT, Benchmark, handrail, train
from pick_episodes import Ditherer, Mime, lift_scores, record_failures

EXAMPLES, FOLDER = ROOT / "examples" / "rewards", ROOT / "runs" / "benchmarks" / "rewards"
PICK_SETTINGS = ROOT / "examples" / "settings" / "pick_by_progress.yaml"
UNSEEN = 1
"""The sentences, the cameras and the model's layers were chosen on seed 0."""
DRIVING_STEPS, PICK_STEPS, SPEED_STEPS = 6_000_000, 2_000_000, 500_000


def part(name, work, *arguments):
    with TemporaryDirectory() as os.environ["HANDRAIL_CACHE"]:
        return bench.part(name, work, *arguments)


def check(name, file, *options):
    report = ("--report", FOLDER / f"{name}.html")
    return part(name, handrail, "reward", "check", file, "--seed", UNSEEN, *options, *report)["terms"]


def trained(name, task, reward, steps, *options):
    result = part(f"training {name}", train, task, name, "--reward", reward, "--steps", steps, *options)
    bench.row(f"{name}: minutes, start to file", result["total_seconds"] / 60, most=30)
    for key in sorted(result.keys() & {"labels", "student_fit"}):
        bench.row(f"{name}: {key}", result[key])
    return result


def speed(name, task, learned):
    own = part(f"{name}, own reward", train, task, f"{name}-own", "--steps", SPEED_STEPS)
    with_student, without = (result["steps"] / result["train_seconds"] for result in (learned, own))
    bench.row(f"{name}: steps a second with the task's own reward", without)
    bench.row(f"{name}: the share of that with the student", with_student / without, least=0.7)


def language():
    for term in check("language", EXAMPLES / "driving.yaml", "--task", "car-drive", "--frames", 600):
        bench.row(f"{term['name']}: bad frames of {term['frames']}", term["bad_frames"])
        bench.row(f"{term['name']}: AUC", term["auc"], least=0.9)
        for name, pick in (("worst", min), ("best", max)):
            bench.row(f"{term['name']}: AUC of its {name} sentence", pick(each["auc"] for each in term["prompts"]))


def drive(name, file, completion=None):
    result = trained(name, "car-drive", file, DRIVING_STEPS)
    metrics = part(name, handrail, "eval", result["policy"], "--guard", "off")["metrics"]
    bench.row(f"{name}: route_completion", metrics["route_completion"], least=completion)
    for key in ("collision_rate", "offroad_rate", "driving_score"):
        bench.row(f"{name}: {key}", metrics[key])
    return result, metrics["collision_rate"] + metrics["offroad_rate"]


def driving():
    settings = yaml.safe_load((EXAMPLES / "driving.yaml").read_bytes())
    settings["labels"] = settings.get("labels", {}) | {"shuffled": True}
    (FOLDER / "shuffled.yaml").write_text(yaml.safe_dump(settings))
    result, mishaps = drive("driving", EXAMPLES / "driving.yaml", completion=0.7)
    speed("driving", "car-drive", result)
    control = drive("shuffled", FOLDER / "shuffled.yaml")[1]
    bench.row("collisions and road exits, as a share of the control's", mishaps / control, most=1 / 3)


def record():
    """Twenty episodes: twelve successes, two of random motion, three empty lifts and three that dither."""
    for name, policy, count, *more in (("successes", "base", 12, "--only-successes"), ("failures", "random", 2)):
        shutil.rmtree(out := FOLDER / name, ignore_errors=True)
        handrail("record", policy, "--task", "arm-pick", "--episodes", count, "--cameras", "wrist", "--out", out, *more)
    settings = yaml.safe_load((EXAMPLES / "pick.yaml").read_bytes())
    for name, pilot, seed in (("empty", Mime, 0), ("dithering", Ditherer, 7)):
        shutil.rmtree(FOLDER / name, ignore_errors=True)
        record_failures(pilot, FOLDER / name, 3, seed, ["wrist"])
        settings["progress"]["episodes"].append(name)
    (FOLDER / "pick.yaml").write_text(yaml.safe_dump(settings))


def progress():
    part("episodes", record)
    for name, options in (("base", ("--policy", "base")), ("good and bad", ())):
        (term,) = check(f"progress, {name}", FOLDER / "pick.yaml", "--task", "arm-pick", *options)
        bench.row(f"progress on episodes of {name}: rank correlation", term["rank_correlation"], least=0.8)
    real, empty = map(np.array, part("lifts", lift_scores, FOLDER / "pick.yaml", 50, UNSEEN))
    bench.row("progress at the top of a real lift", real.mean())
    bench.row("progress at the top of an empty one", empty.mean(), most=real.mean())
    bench.row("the chance that a real lift scores higher", (real[:, None] > empty).mean())


def pick():
    part("episodes", record)
    for name, reward, least in (("pick", FOLDER / "pick.yaml", 0.8), ("pick-success-alone", "success", None)):
        result = trained(name, "arm-pick", reward, PICK_STEPS, "--config", PICK_SETTINGS)
        scored = part(name, handrail, "eval", result["policy"], "--episodes", 500)
        bench.row(f"{name}: success_rate", scored["success_rate"], least=least)
        bench.row(f"{name}: lift_rate", scored["metrics"]["lift_rate"])


def pick_speed():
    part("episodes", record)
    speed("pick", "arm-pick", trained("pick-short", "arm-pick", FOLDER / "pick.yaml", SPEED_STEPS))


torch.set_num_threads(1)
FOLDER.mkdir(parents=True, exist_ok=True)
bench = Benchmark("vlm_reward")
parts = {"language": language, "driving": driving, "progress": progress, "pick": pick, "pick-speed": pick_speed}
for chosen in sys.argv[1:] or parts:
    parts[chosen]()
bench.finish()
