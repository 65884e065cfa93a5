"""Running the guard and the policy again over a log's records, and comparing what they give with what they gave."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from handrail.formats.errors import UserError
from handrail.real.events import Answer, Observation, PolicyInfo, Reply, Setup
from handrail.real.guard_loop import GuardLoop
from handrail.real.logs.reader import Record
from handrail.real.policy_file import TOLERANCE, PolicyFile

REMEMBERED = 1024
"""Observations for which a late answer is still looked up."""
MOST_GOAL_NUMBERS = 100_000


@dataclass
class Tally:
    compared: int = 0
    different: int = 0
    unchecked: int = 0
    first: dict[str, Any] | None = None
    """The first difference: `seconds`, `record` and `what`."""

    def count(self, seconds: float, record: Record, difference: str | None) -> None:
        self.different += difference is not None
        if difference and not self.first:
            self.first = {"seconds": seconds, "record": record.number, "what": difference}


class GuardRerun:
    """`compared` counts decisions. Observations and replies are compared too, and count if they differ."""

    def __init__(self, setup: Setup) -> None:
        if not all(goal.shape for goal in setup.goals) or sum(goal.size for goal in setup.goals) > MOST_GOAL_NUMBERS:
            raise UserError(f"its goals have no shape, or more than the limit of {MOST_GOAL_NUMBERS:,} numbers")
        try:
            self._loop: GuardLoop | None = GuardLoop(setup)
        except (KeyError, ValueError) as error:
            raise UserError(f"the guard cannot be set up as it describes ({error!r})") from None
        self.tally = Tally()
        self.after_gap = False
        self.different_before_gap = 0
        """After a gap the guard lacks events that it had in flight, so a difference proves nothing."""

    def take(self, seconds: float, record: Record) -> None:
        self.after_gap |= record.missing > 0
        decided = record.output.decision is not None
        if self._loop is None:
            self.tally.unchecked += decided
            return
        try:
            found = difference(record.output, self._loop.handle(record.event), "")
        except Exception as error:  # A log can hold anything, and the rest of its story is still worth telling.
            self._loop, found = None, f"the guard failed with {error!r:.200}"
        self.tally.compared += decided
        self.tally.count(seconds, record, found)
        self.different_before_gap += found is not None and not self.after_gap


class PolicyRerun:
    """Repeats each step on its own, from the logged observation and memory, so a gap spoils no later step."""

    def __init__(self, policy: PolicyFile | None) -> None:
        self._policy, self.tally = policy, Tally()
        self._observations: dict[int, Observation] = {}
        self.other_policy: PolicyInfo | None = None
        """The first policy that answered and is not the one at hand."""

    def take(self, seconds: float, record: Record) -> None:
        event = record.event
        if observation := record.output.observation:
            self._observations[observation.number] = observation
            if len(self._observations) > REMEMBERED:
                del self._observations[next(iter(self._observations))]
        if isinstance(event, PolicyInfo) and self._policy and event.sha256 != self._policy.sha256:
            self.other_policy = self.other_policy or event
        if not isinstance(event, Answer):
            return
        observation = self._observations.get(event.number)
        if not (self._policy and observation and (event.memory is not None or not self._policy.memory_size)):
            self.tally.unchecked += 1
            return
        self.tally.compared += 1
        self.tally.count(seconds, record, self._step(self._policy, observation, event))

    @staticmethod
    def _step(policy: PolicyFile, observation: Observation, answer: Answer) -> str | None:
        memory = np.zeros(0) if answer.memory is None else answer.memory
        try:
            with np.errstate(all="ignore"):
                command, _ = policy.step(observation.signals, memory.reshape(1, -1))
        except KeyError as error:
            return f"the policy needs {error}, which the observation lacks"
        except Exception:  # onnxruntime's errors share no narrower base class.
            return "the policy cannot take the logged observation and memory: their sizes differ from its inputs'"
        return difference(answer.command.ravel(), command.ravel(), "command")


def difference(logged: Any, again: Any, name: str) -> str | None:
    """The first way in which two values differ, in words. Numbers may differ as much as two processors' rounding."""
    if isinstance(logged, Reply) and isinstance(again, Reply):  # Its words may change from release to release.
        return difference(logged.accepted, again.accepted, "accepted")
    if hasattr(logged, "_asdict") and type(logged) is type(again):
        logged, again = logged._asdict(), again._asdict()
    if isinstance(logged, dict) and isinstance(again, dict):
        parts = (difference(logged.get(key), again.get(key), f"{name} {key}".strip()) for key in {**logged, **again})
        return next(filter(None, parts), None)
    if isinstance(logged, np.ndarray | float) and again is not None:
        same = _close(np.asarray(logged), np.asarray(again))
    else:
        same = (logged is None) == (again is None) and logged == again
    return None if same else f"{name} was {_shown(logged)}, and is {_shown(again)} in the replay"


def _close(logged: Any, again: Any) -> bool:
    if logged.shape != again.shape:
        return False
    if logged.dtype == again.dtype and logged.tobytes() == again.tobytes():
        return True
    return np.allclose(logged, again, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"[{', '.join(f'{number:.6g}' for number in value.ravel()[:8].tolist())}{', ...' * (value.size > 8)}]"
    if value is None or hasattr(value, "_asdict"):
        return "absent" if value is None else "present"
    return str(getattr(value, "name", value))[:100]
