"""`handrail excite`"""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from handrail.cli.common import CommonOptions, Result, progress_bar, require_between, require_ending, require_new
from handrail.formats.errors import UserError
from handrail.formats.training import MAX_SEED
from handrail.robots.robot import Robot
from handrail.robots.robot_file import load_robot


@dataclass(frozen=True)
class Options(CommonOptions):
    """Write the excitation routine for a robot as a policy file. Launch it, and give its log to `handrail identify`."""

    robot: str
    """A robot file or a built-in name."""
    out: Path = Path("excite.onnx")
    rehearse: Path | None = None
    """Also run it in simulation, behind the guard, and write this log."""
    duration: float = 40.0
    """s that the rehearsal lasts."""
    sim: str = "builtin"
    """The rehearsal's simulator, as for `eval`."""
    plant: str | None = None
    """A robot file to simulate in the rehearsal, while the routine and the guard still go by --robot."""
    seed: int = 0


def run(options: Options) -> Result:
    require_between("--duration", options.duration, 1, 3600)
    require_between("--seed", options.seed, 0, MAX_SEED)
    for name in ("duration", "sim", "plant"):
        if not options.rehearse and getattr(options, name) != getattr(Options, name):
            raise UserError(f"--{name} is for --rehearse, which is not given")
    require_ending("--out", options.out, ".onnx")
    require_new("--rehearse", options.rehearse)
    _write(load_robot(options.robot), options.out)
    print(f"Wrote {options.out}. docs/identify.md says what room it needs. Run it for half a minute or more:")
    print(f"  handrail launch {options.out} --driver DRIVER --robot {options.robot} --duration 40 --log excite.mcap")
    return _rehearse(options, options.rehearse) if options.rehearse else Result({"policy": str(options.out)})


def _write(robot: Robot, path: Path) -> None:
    import torch

    from handrail.evaluation.twins.twin import twin_class
    from handrail.policies.export import TRIAL_WORLDS, export
    from handrail.policies.routine import Routine
    from handrail.real.policy_file import PolicyFile
    from handrail.tasks.env import Purpose, seeded_generator
    from handrail.tasks.task import find_task

    if os.path.lexists(path) and PolicyFile(path).metadata.training.get("routine") != "excite":
        raise UserError(f"--out: {path} is another policy. Choose another name")
    torch.set_num_threads(1)
    name = twin_class(robot).task
    task = find_task(name)(robot, TRIAL_WORLDS, seeded_generator(Purpose.TRAINING, 0))
    export(Routine(task, robot.excitation(task.tensor([]))), task, name, {"routine": "excite"}, path)


def _rehearse(options: Options, log: Path) -> Result:
    from handrail.evaluation.rehearsal import rehearse, staged
    from handrail.evaluation.subject import Subject

    subject = Subject.find(str(options.out), robot=options.robot).with_plant(options.plant)
    rig = staged(subject, options.seed, options.sim)
    with progress_bar() as bar:
        job = bar.add_task("Rehearsing", total=1)
        rehearse(rig, log, options.duration, lambda share: bar.advance(job, share))
    seconds, causes = rig.steps * rig.robot.period, Counter(each.cause for _, each in rig.decisions if each.rung)
    print(f"Rehearsed {seconds:.1f} s in {log}. {'A' if rig.violated else 'No'} safety limit was broken.")
    if causes:
        print("The guard stepped in for:", ", ".join(f"{cause} ({steps:,} steps)" for cause, steps in causes.items()))
    facts = {"log": str(log), "seconds": seconds, "violation": rig.violated, "interventions": dict(causes)}
    return Result({"policy": str(options.out), **facts}, int(rig.violated))
