"""Scenarios shared out among helper processes. Run as a module, this is one: names in, outcomes out, a line each."""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread
from typing import Any

import torch

from handrail.evaluation import faults
from handrail.evaluation.faults.scenario import Scenario, inject
from handrail.evaluation.subject import Subject
from handrail.formats.processes import module_command
from handrail.robots.robot_file import robot_as_data, robot_from_data

WORTH_A_HELPER = 15
"""Scenarios. Starting a process takes as long as several."""


class Crew:
    """Helpers begin at once, and `finish` joins in. The outcomes do not depend on who ran which scenario."""

    def __init__(
        self, subject: Subject, scenarios: Sequence[Scenario], seed: int, helpers: int, done: Callable[[], None]
    ) -> None:
        self._subject, self._scenarios, self._seed, self._done = subject, scenarios, seed, done
        self._waiting, self._helpers = deque(scenarios), min(helpers, len(scenarios) // WORTH_A_HELPER)
        self._outcomes: dict[str, dict[str, Any]] = {}
        self._running: list[tuple[subprocess.Popen[str], Thread]] = []

    def __enter__(self) -> "Crew":
        for _ in range(self._helpers):
            # In a session of its own, Ctrl-C does not reach it. It ends when its input does.
            helper = subprocess.Popen(
                module_command(__name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,
            )
            self._running.append((helper, Thread(target=self._feed, args=(helper,), daemon=True)))
            self._running[-1][1].start()
        return self

    def __exit__(self, *_: object) -> None:
        for helper, feeder in self._running:
            helper.kill()
            feeder.join()

    def finish(self) -> list[dict[str, Any]]:
        """What a helper failed at is run here, where its error can be seen."""
        while scenario := self._take():
            self._run(scenario)
        for _, feeder in self._running:
            feeder.join()
        for scenario in (each for each in self._scenarios if each.name not in self._outcomes):
            self._run(scenario)
        return [self._outcomes[scenario.name] for scenario in self._scenarios]

    def _take(self) -> Scenario | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def _run(self, scenario: Scenario) -> None:
        self._outcomes[scenario.name] = inject(self._subject, scenario, self._seed).as_data()
        self._done()

    def _feed(self, helper: "subprocess.Popen[str]") -> None:
        assert helper.stdin and helper.stdout
        subject = self._subject
        brief = [subject.policy, subject.file and subject.file.sha256, subject.task, robot_as_data(subject.robot)]
        with suppress(OSError, ValueError), helper:
            print(json.dumps([*brief, self._seed]), file=helper.stdin, flush=True)
            while scenario := self._take():
                print(scenario.name, file=helper.stdin, flush=True)
                self._outcomes[scenario.name] = json.loads(helper.stdout.readline())
                self._done()


def _help() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an outcome.
    torch.set_num_threads(1)
    policy, sha256, task, robot, seed = json.loads(sys.stdin.readline())
    subject = Subject(policy, None, task, robot_from_data(robot)).with_policy(policy)
    if subject.file and subject.file.sha256 != sha256:  # A training run has replaced it since.
        return
    scenarios = {scenario.name: scenario for scenario in faults.scenarios(subject.robot)}
    for name in sys.stdin:
        print(json.dumps(inject(subject, scenarios[name.strip()], seed).as_data()), file=answers, flush=True)


if __name__ == "__main__":
    _help()
