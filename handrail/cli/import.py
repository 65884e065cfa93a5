"""`handrail import`"""

from dataclasses import dataclass
from pathlib import Path

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, require_between
from handrail.formats.errors import UserError
from handrail.robots.robot_file import load_robot


@dataclass(frozen=True)
class Options(CommonOptions):
    """Wrap a walking policy that was trained elsewhere as a policy file."""

    file: tyro.conf.Positional[Path]
    """The network, as ONNX or TorchScript. Loading TorchScript runs code from the file, so it must be one you trust."""
    robot: str
    """A built-in robot's name, or a robot file."""
    out: Path
    """The policy file to write."""
    config: Path | None = None
    """rl_sar's config.yaml, unitree_rl_lab's deploy.yaml, or Handrail's own. An ONNX file from mjlab needs none."""
    period: float | None = None
    """Seconds between steps, for a file from mjlab, which does not record them. By default 0.02."""


def run(options: Options) -> Result:
    from handrail.policies.imported.importer import TASK, import_policy

    require_between("--period", options.period, 0.001, 1)
    for given in (options.file, options.config, Path(options.robot)):
        if given and given.exists() and options.out.exists() and options.out.samefile(given):
            raise UserError(f"--out {options.out} would replace {given}. Choose another name")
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
