"""`handrail reward check`"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, progress_bar, require_between
from handrail.formats.errors import UserError, naming
from handrail.formats.files import MEGABYTE, read_bytes
from handrail.formats.reward_file import decode_reward
from handrail.formats.text import printable
from handrail.formats.training import MAX_SEED


@dataclass(frozen=True, kw_only=True)
class Options(CommonOptions):
    """Label sample frames with a reward file's models, and compare the labels with the simulator's truth.

    The status is 1 if a term is constant or inverted.
    """

    action: tyro.conf.Positional[Literal["check"]]
    file: tyro.conf.Positional[Path]
    """A reward file."""
    task: str | None = None
    """By default the policy's."""
    policy: str | None = None
    """Whose episodes to sample: a policy file, zoo:TASK, base, random or reckless. By default a mix of good and bad."""
    robot: str | None = None
    frames: int | None = None
    """By default the file's labels.first."""
    seed: int = 0
    report: Path | None = None
    """Write a page with the best and the worst frames."""


def run(options: Options) -> Result:
    require_between("--frames", options.frames, 20, 100_000)
    require_between("--seed", options.seed, 0, MAX_SEED)
    if not options.task and not options.policy:
        raise UserError("give --task, or a --policy that knows its task")
    settings = decode_reward(read_bytes(options.file, MEGABYTE), options.file)
    count = options.frames or settings.labels.first
    settings = replace(settings, labels=replace(settings.labels, most=max(settings.labels.most, count)))
    import torch

    from handrail.evaluation import reward_check
    from handrail.evaluation.subject import Subject
    from handrail.rewards.labeller import Labeller, label_all
    from handrail.rewards.learned import LearnedReward
    from handrail.rewards.samples import WORLDS, take_samples
    from handrail.rewards.tutor import first_lesson
    from handrail.tasks.env import Env
    from handrail.tasks.task import find_task

    torch.set_num_threads(1)
    subject = Subject.find(options.policy or "base", options.task, options.robot)
    if find_task(subject.task).cameras:
        raise UserError(f"--task: {subject.task} takes no reward file. Its process reward comes with its clone")
    task, pilot = subject.make_task(1, options.seed), subject.make_controller(WORLDS, options.seed)
    with naming(options.file):
        reward = LearnedReward(Env(task), settings)
        for goal in settings.language.goals:
            reward_check.truth_of(goal, task)
        samples, crew = take_samples(
            type(task), task.robot, settings, count, options.seed, pilot if options.policy else None
        )
        with Labeller(settings, crew.set.model) as labeller, progress_bar() as bar:
            advance = partial(bar.advance, bar.add_task("Labelling", total=1))
            labels = label_all(labeller, samples.shots, settings.labels.batch, advance)
    first_lesson(reward, samples, labels)

    scored = reward_check.scored_terms(task, reward, samples, torch.from_numpy(labels))
    terms = [reward_check.figures_of(each) for each in scored]
    faults = [fault for term in terms for fault in reward_check.faults_of(term)]
    if settings.likeness.weight and samples.truth["succeeding"].sum() < 2:
        faults.append((False, "likeness was not checked: the frames hold too few successes. Try another --policy."))
    setup = {"reward": str(options.file), "task": subject.task, "policy": options.policy, "seed": options.seed}
    summary = setup | {
        "frames": count,
        "student_fit": reward.student.fit(),
        "terms": terms,
        "warnings": [text for _, text in faults],
    }
    _show(summary)
    if options.report:
        from handrail.evaluation.reward_report import write_reward_report

        write_reward_report(options.report, summary, scored, samples.shots, crew.set.model)
        print(f"Wrote {options.report}")
    return Result(summary, any(useless for useless, _ in faults))


def _show(summary: dict[str, Any]) -> None:
    def row(label: str, figures: dict[str, Any]) -> list[str]:
        numbers = (figures["auc"], figures["rank_correlation"])
        return [printable(label), *("-" if number is None else f"{number:.2f}" for number in numbers)]

    for term in summary["terms"]:
        bad = f": {term['bad_frames']} of {term['frames']} frames are bad" * (term["bad_frames"] is not None)
        print(printable(f"{term['name']}, against {term['against']}{bad}"))
        rows = [row("The model", term), *[row("Its student", each) for each in [term["student"]] if each]]
        rows += [
            row(f"{'+' if each['side'] == 'positive' else '-'} {each['sentence']}", each) for each in term["prompts"]
        ]
        print_table(["", "AUC", "Rank correlation"], rows)
    print(f"The student explains {summary['student_fit']:.0%} of the variance of labels that it never saw.")
    for warning in summary["warnings"]:
        print(printable(f"Warning: {warning}"))
