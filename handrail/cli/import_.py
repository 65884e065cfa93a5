"""`handrail import`"""

from dataclasses import dataclass
from pathlib import Path

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, require_between
from handrail.formats.errors import UserError
from handrail.formats.files import read_bytes
from handrail.robots.robot_file import load_robot


@dataclass(frozen=True)
class Options(CommonOptions):
    """Make a policy file of a walking policy that was trained elsewhere, or of a Stable-Baselines3 model."""

    file: tyro.conf.Positional[Path]
    """A walking network as ONNX or TorchScript, or the .zip of a Stable-Baselines3 model that was trained on one of
    the tasks. Loading TorchScript runs code from the file, so it must be one you trust."""
    out: Path
    """The policy file to write."""
    robot: str | None = None
    """A built-in robot's name, or a robot file. A Stable-Baselines3 model brings its own."""
    config: Path | None = None
    """rl_sar's config.yaml, unitree_rl_lab's deploy.yaml, or Handrail's own. An ONNX file from mjlab needs none."""
    period: float | None = None
    """Seconds between steps, for a file from mjlab, which does not record them. By default 0.02."""
    vec_normalize: str | None = None
    """For a Stable-Baselines3 model: the file that VecNormalize.save wrote, or `none`."""


def run(options: Options) -> Result:
    from handrail.policies.imported import sb3_files

    require_between("--period", options.period, 0.001, 1)
    for given in (Path(each) for each in (options.file, options.config, options.robot, options.vec_normalize) if each):
        if given.exists() and options.out.exists() and options.out.samefile(given):
            raise UserError(f"--out {options.out} would replace {given}. Choose another name")
    return _from_sb3(options) if sb3_files.recognises(options.file) else _walking(options)


def _from_sb3(options: Options) -> Result:
    from handrail.policies.imported.sb3 import import_model

    if options.config or options.period:
        raise UserError("--config and --period do not apply to a Stable-Baselines3 model, whose task says both")
    robot = load_robot(options.robot) if options.robot else None
    found = import_model(options.file, options.vec_normalize, robot, options.out)
    print(f"Wrote {options.out}, for {found['task']} on {found['robot']}. Score it with: handrail eval {options.out}")
    return Result({"policy": str(options.out), **found, "notes": []})


def _walking(options: Options) -> Result:
    from handrail.policies.imported.importer import TASK, import_policy
    from handrail.policies.imported.source import SIZE_LIMIT

    if options.vec_normalize or not options.robot:
        read_bytes(options.file, SIZE_LIMIT)  # A file that is not there is the likelier mistake.
        need = "--vec-normalize does not apply" if options.vec_normalize else "it needs --robot"
        raise UserError(f"{options.file} is no whole Stable-Baselines3 model, so {need}")
    robot = load_robot(options.robot)
    imported = import_policy(options.file, options.config, robot, options.out, options.period)
    recipe = imported.recipe

    print(f"The config was read as {imported.provenance['read_as']}'s, at {1 / recipe.period:g} Hz.")
    print(f"The network is given {recipe.width} numbers: {recipe.breakdown()}.")
    columns = (recipe.default_pose, recipe.action.scale, recipe.stiffness, recipe.damping)
    rows = ((name, *(f"{column[at]:g}" for column in columns)) for at, name in enumerate(recipe.joints))
    print_table(("Output for", "Default", "Scale", "Stiffness", "Damping"), rows)
    for note in imported.notes:
        print(note)
    print(f"Wrote {options.out}. Only a simulation shows whether the config is right: handrail eval {options.out}")
    names = {"policy": str(options.out), "task": TASK, "robot": robot.name, "period_s": recipe.period}
    return Result({**names, **imported.provenance, "notes": imported.notes})
