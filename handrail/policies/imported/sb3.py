"""From a Stable-Baselines3 model to a policy file. Its actor takes the place of the network in the task's policy."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from handrail.formats.errors import UserError
from handrail.policies import export
from handrail.policies.imported.sb3_files import Model, read_model, read_normaliser
from handrail.policies.policy import Policy
from handrail.robots.robot import Robot
from handrail.tasks.env import Purpose, seeded_generator
from handrail.tasks.task import find_task

NO_NORMALISER = "none"


def import_model(path: Path, vec_normalize: str | None, robot: Robot | None, out: Path) -> dict[str, Any]:
    """Write `out`, unless anything is amiss, and say what it holds. A `robot` must be the one that was trained on."""
    model = read_model(path)
    origin = model.origin
    if robot and replace(robot, drivers={}) != replace(origin.robot, drivers={}):
        raise UserError(
            f"--robot: {path} was trained on another robot file, for {origin.robot.name!r}, and brings it along. "
            "Leave the option out here, and give it to `eval` or `launch`"
        )
    task = find_task(origin.task)(origin.robot, export.TRIAL_WORLDS, seeded_generator(Purpose.TRAINING, 0))
    policy = Policy(task, task.train_settings.policy)
    if model.sizes != (sizes := (policy.feature_size, policy.action_size)):
        raise UserError(
            f"{path}: its features and actions number {model.sizes}, and those of {origin.task} now {sizes}. "
            "Import it with the release of the task that it was trained on"
        )
    policy.network = nn.Sequential(_normaliser(path, model, vec_normalize), model.actor)

    words = ["handrail", "import", path.name, *(["--vec-normalize", Path(vec_normalize).name] if vec_normalize else [])]
    provenance = {"file": path.name, "sha256": model.sha256, "read_as": "Stable-Baselines3"}
    notes = {"command": shlex.join(words), "steps": model.steps, "imported": provenance}
    export.export(policy, task, origin.task, notes, out)
    return {"task": origin.task, "robot": origin.robot.name, "period_s": origin.robot.period, **provenance}


def _normaliser(path: Path, model: Model, given: str | None) -> nn.Module:
    """A model without its statistics runs, and flies into the ground. So their absence is never assumed."""
    if given is None and model.normalised is not False:
        fact = "was trained under a" if model.normalised else "does not tell whether it was trained under a"
        raise UserError(
            f"{path} {fact} VecNormalize. Give --vec-normalize the file that VecNormalize.save wrote, "
            f"or `{NO_NORMALISER}` if the observations were not normalised"
        )
    if given in (None, NO_NORMALISER):
        return nn.Identity()
    if model.normalised is False:
        raise UserError(f"--vec-normalize: {path} was trained without a VecNormalize")
    return read_normaliser(Path(str(given)), model.sizes[0])
