"""What `handrail adapt` makes of the episodes: a line for each as it comes in, and at the end the verdict."""

import time
from typing import TYPE_CHECKING, Any

from handrail.cli.common import print_table
from handrail.cli.eval_against import show_comparison
from handrail.cli.launch_timeline import say
from handrail.real.adapt.ending import Ending
from handrail.real.adapt.folder import Attempt, Folder, Stage, next_entry

if TYPE_CHECKING:
    from handrail.policies.adapt.process import LearnerProcess
    from handrail.policies.checkpoint import Run

LOOK_SECONDS = 0.25
DOING = {Stage.BEFORE: "test of the base", Stage.LEARNING: "learning", Stage.AFTER: "test of the residual"}
ENDED = {
    Ending.HELD: "the policy made the guard hold the robot",
    Ending.TAKEN_OVER: "a person took over",
    Ending.INTERRUPTED: "interrupted",
}


class Progress:
    """Prints a line for each episode, and keeps the learner alive."""

    def __init__(self, folder: Folder, learner: "LearnerProcess") -> None:
        self._folder, self._learner, self._schedule = folder, learner, folder.schedule()
        self._seen, self._looked = len(folder.attempts()), 0.0

    @property
    def finished(self) -> bool:
        return next_entry(self._schedule, self._folder.last()) >= len(self._schedule.stages)

    def look(self) -> bool:
        """Whether the last episode has just come in."""
        if time.monotonic() < self._looked + LOOK_SECONDS:
            return False
        self._looked, fresh = time.monotonic(), self._folder.attempts(self._seen)
        self._seen += len(fresh)
        for line in filter(None, (*map(self._describe, fresh), self._learner.tend())):
            say(line)
        return bool(fresh) and self.finished

    def _describe(self, attempt: Attempt) -> str:
        stages = self._schedule.stages
        line = (
            f"Episode {attempt.entry + 1} of {len(stages)}, {DOING[stages[attempt.entry]]}: bound {attempt.bound:.2f}"
        )
        line += f", interventions in {attempt.intervention_rate:.1%} of the steps"
        return line if attempt.whole else f"{line}; {ENDED[Ending(int(attempt.ending))]}"


def conclude(wanted: "Run", folder: Folder, finished: bool) -> dict[str, Any]:
    from handrail.evaluation.adaptation import count_cut_short, judge_tests
    from handrail.policies.adapt.preparation import export_weights
    from handrail.policies.run_files import POLICY

    attempts = folder.attempts()
    cut_short = count_cut_short(folder.schedule(), attempts)
    facts = {
        "episodes": len(attempts),
        "cut_short": sum(not attempt.whole for attempt in attempts),
        "cut_short_by_stage": cut_short,
        "steps": sum(len(attempt.manual) for attempt in attempts),
        "manual_steps": sum(int(attempt.manual.sum()) for attempt in attempts),
        "updates": int(folder.weights().updates),
        "bound": attempts[-1].bound if attempts else None,
    }
    if facts["cut_short"]:
        rows = [(stage, *map(str, counts.values())) for stage, counts in cut_short.items()]
        print_table(("Cut short", *(name.replace("_", " ").capitalize() for name in cut_short["after"])), rows)
    if not finished:
        print(f"{len(attempts)} episodes are stored in {folder.path}. --resume goes on from there.")
        return {**facts, "policy": None, "before": None, "after": None, "comparison": None}
    tests, path = judge_tests(wanted, folder.schedule(), attempts), folder.path / POLICY
    new, old = {"policy": "The residual", **tests["after"]}, {"policy": wanted.settings.base, **tests["before"]}
    show_comparison(new, old, tests["comparison"])
    if tests["after"]["violation_rate"]:
        print("A safety limit was broken in a test of the residual.")
    export_weights(wanted, attempts[-1].weights, path, {"steps": facts["steps"], "learned_on": "the robot"})
    print(f"Wrote {path}")
    return {**facts, "policy": str(path), **tests}
