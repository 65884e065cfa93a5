"""Which settings go with a task that has instructions, and which do not."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from handrail.formats.errors import UserError, naming
from handrail.formats.training import STATE_ALGOS, TrainSettings
from handrail.formats.vla import VLA_ALGOS
from handrail.policies.checkpoint import Checkpoint
from handrail.policies.run_files import CHECKPOINT
from handrail.tasks.instructed import InstructedTask
from handrail.tasks.task import find_task

HEADS = {"ppo": "tokens", "grpo": "tokens", "dsrl": "flow"}
"""The head that each learner needs."""


def initial(path: str, task: str) -> Checkpoint:
    """`path` is a checkpoint, or a run's folder."""
    with naming("--init"):
        if path.lower().endswith(".onnx"):
            raise UserError(f"{path} is a policy file. Give the run's folder, or its {CHECKPOINT}")
        checkpoint = Checkpoint.load(Path(path, CHECKPOINT) if Path(path).is_dir() else Path(path))
        if checkpoint.run.task != task:
            raise UserError(f"{path} is of the task {checkpoint.run.task}, not {task}")
        if (algo := checkpoint.run.settings.algo) in ("dsrl", "residual"):
            raise UserError(f"{path} is of {algo}, which can only be resumed. Give the clone that it began from")
    return checkpoint


def require_sense(task: str, settings: TrainSettings, first: Checkpoint | None) -> None:
    algo = settings.algo
    if not issubclass(find_task(task), InstructedTask):
        if algo not in STATE_ALGOS or settings.data or settings.init:
            given = "--data" if settings.data else "--init" if settings.init else f"--algo {algo}"
            raise UserError(
                f"{given} is for tasks with instructions, such as arm-instruct. {task} learns by ppo or sac"
            )
        return
    if algo not in VLA_ALGOS:
        raise UserError(f"--algo {algo} does not learn from pictures. Valid for {task}: {', '.join(VLA_ALGOS)}")
    others = {name: getattr(settings, name) for name in ("base", "guide", "spec", "demonstrations")}
    others |= {"reward FILE": settings.learns_reward, "cost-limit": settings.cost.limit is not None}
    if given := next((name for name, value in others.items() if value), ""):
        raise UserError(f"--{given} does not apply to {task}. It clones --data, and then improves by RL from --init")
    if algo == "bc" and not settings.data:
        hint = f"Make some with: handrail record base --task {task} --out DIR"
        raise UserError(f"cloning needs --data. {'To improve --init by RL, add --algo ppo' if settings.init else hint}")
    if algo != "bc" and settings.data:
        raise UserError(f"--data is for --algo bc, not {algo}")
    if algo != "bc" and not settings.init:
        raise UserError(f"--algo {algo} improves a clone. Give --init, with the folder of a run of --algo bc")
    if first and replace(settings.vla, **_free(first)) != first.run.settings.vla:
        raise UserError(
            f"the settings under vla must stay those of --init {settings.init}, but for {', '.join(_free(first))}"
        )
    if HEADS.get(algo, settings.vla.head) != settings.vla.head:
        raise UserError(
            f"--algo {algo} needs a clone with vla.head {HEADS[algo]}, and this one has {settings.vla.head}"
        )
    if algo == "grpo" and settings.tuning.worlds % settings.tuning.group:
        raise UserError(f"tuning.group ({settings.tuning.group}) must divide tuning.worlds ({settings.tuning.worlds})")


def _free(first: Checkpoint) -> dict[str, Any]:
    """The models may have moved. Their weights are checked when they are loaded."""
    return {name: getattr(first.run.settings.vla, name) for name in ("model", "text_model", "mixed_precision")}
