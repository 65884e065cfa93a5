"""From a foreign network and its config to a policy file."""

import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from handrail.formats.errors import UserError, naming
from handrail.formats.files import write_atomically
from handrail.formats.metadata import PolicyMetadata
from handrail.formats.signals import Signals
from handrail.formats.yaml_file import read_yaml
from handrail.policies.imported import mjlab, own, rl_sar, unitree
from handrail.policies.imported.batching import batched
from handrail.policies.imported.fitting import as_trained, misfits
from handrail.policies.imported.onnx_source import cause_of, session_of
from handrail.policies.imported.recipe import Recipe
from handrail.policies.imported.section import Findings, Section
from handrail.policies.imported.source import Source, load_source
from handrail.policies.imported.trial import trial
from handrail.policies.imported.wrapper import Wrapper
from handrail.policies.onnx_file import ExportError, probes_of, sealed
from handrail.robots.quadruped.robot import Quadruped
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_as_data

TASK = "quadruped-walk"
FORMATS = "rl_sar's config.yaml, unitree_rl_lab's deploy.yaml, or Handrail's own (see docs/import.md)"


@dataclass(frozen=True)
class Imported:
    recipe: Recipe
    provenance: dict[str, Any]
    notes: list[str]


def import_policy(path: Path, config: Path | None, robot: Robot, out: Path, period: float | None = None) -> Imported:
    """Write `out`, unless anything is amiss. `period` is for a network whose own metadata is the config."""
    if not isinstance(robot, Quadruped):
        raise UserError(
            f"--robot: {robot.name!r} is of the kind {robot.kind}, and only a quadruped's policy can be imported. "
            "`handrail train` makes one for any robot"
        )
    (source, sha256), findings = load_source(path), Findings()
    kind, recipe = _read(path, source, config, robot, period, findings)
    with naming(path):
        problems = [*findings.problems, *misfits(recipe, robot), *_wrong_sizes(recipe, source, findings)]
        if problems := list(dict.fromkeys(problems)):
            lines = "".join(f"\n  - {problem}" for problem in problems)
            raise UserError(f"cannot be imported with {config or 'its metadata'}, read as {kind}'s:{lines}")
        trained = as_trained(recipe, robot)
        wrapper = Wrapper(recipe, trained, batched(source.as_onnx()))
        probe = _tried(wrapper, recipe, trained, source)

    words = [path.name, *(["--config", config.name] if config else []), *(["--period", str(period)] if period else [])]
    provenance = {"file": path.name, "sha256": sha256, "read_as": kind, "config": recipe.as_config()}
    described = PolicyMetadata(
        robot=robot.name,
        task=TASK,
        period_s=recipe.period,
        inputs=wrapper.inputs,
        outputs=wrapper.outputs,
        probes=probes_of(probe),
        trained_on=robot_as_data(trained),
        training={"command": shlex.join(["handrail", "import", *words, "--robot", robot.name]), "imported": provenance},
    )
    write_atomically(out, sealed(wrapper.model, described, out)[0])
    if abs(recipe.period - robot.period) > 1e-9:
        findings.notes.append(f"To run it, the robot file needs `period: {recipe.period:g}`, not {robot.period:g}.")
    return Imported(recipe, provenance, findings.notes)


def _read(
    path: Path, source: Source, config: Path | None, robot: Quadruped, period: float | None, findings: Findings
) -> tuple[str, Recipe]:
    """Whose format it is, and what it says."""
    if config is None:
        if not mjlab.recognises(source.metadata):
            raise UserError(f"{path} has none of mjlab's metadata, so it needs --config: {FORMATS}")
        return "mjlab", mjlab.read(source.metadata, findings, period)
    if period is not None:
        raise UserError(f"--period is only for mjlab's metadata. With --config, {config} gives the period")
    data = read_yaml(config, (*own.KEYS, "joint_ids_map"))
    with naming(config):
        if rl_sar.recognises(data):
            return "rl_sar", rl_sar.read(Section(data, findings), config)
        if unitree.recognises(data):
            return "unitree_rl_lab", unitree.read(Section(data, findings), robot.joint_names)
        if data.keys() & {"format", "joints", "period"} and "kind" not in data:
            return "Handrail", own.read(Section(data, findings))
    raise UserError(f"{config}: not a config that can be imported. Valid: {FORMATS}")


def _wrong_sizes(recipe: Recipe, source: Source, findings: Findings) -> list[str]:
    if not findings.width_known:
        return []
    (takes, gives), problems = source.sizes(recipe.width), []
    if takes != recipe.width:
        wanted = f"takes {takes} numbers" if takes else "takes another width"
        problems.append(f"the network {wanted}, and the config gives it {recipe.width}: {recipe.breakdown()}")
    if gives is not None and gives != len(recipe.joints):
        problems.append(f"the network gives {gives} actions, and the config has {len(recipe.joints)} joints")
    return problems


def _tried(wrapper: Wrapper, recipe: Recipe, robot: Quadruped, source: Source) -> tuple[Signals, Signals]:
    names, session = [signal.name for signal in wrapper.outputs], cache(lambda: session_of(wrapper.model))

    def run(inputs: Signals) -> Signals:
        try:
            return dict(zip(names, session().run(names, inputs), strict=True))
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            raise ExportError(f"the wrapped network does not run, so nothing was written ({cause_of(error)})") from None

    return trial(run, wrapper.inputs[-1].size, recipe, robot, source)
