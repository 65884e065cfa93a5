"""From the channels that disagree to the one that is at fault.

A rate has two witnesses: the simulator, which goes by the command, and the pose that it is the rate of. If both speak
against it, it is wrong. If only the pose does, the pose is. If only the simulator does, the command is.
"""

from collections.abc import Callable
from dataclasses import replace

from handrail.evaluation.diagnosis.comparison import Comparison
from handrail.evaluation.diagnosis.finding import Finding, worded
from handrail.evaluation.diagnosis.patterns import Pattern, agreeing, patterns


class Witnesses:
    def __init__(self, kinematic: list[Comparison], simulated: list[Comparison], period: float) -> None:
        self._kinematic, self._simulated = kinematic, simulated
        self._patterns = {id(each): patterns(*each.series, period) for each in (*kinematic, *simulated)}

    def _says(
        self, comparisons: list[Comparison], signal: str, pattern: Pattern, names: tuple[str, ...]
    ) -> bool | None:
        """Whether they find fault with those parts of the signal. None if they cannot tell."""
        wanted, cleared = {names[part] for part in pattern.parts}, set[str]()
        for each in (each for each in comparisons if signal in (each.signal, each.against)):
            if any(wanted & {each.parts[part] for part in found.parts} for found in self._patterns[id(each)]):
                return True
            cleared |= {name for name, good in zip(each.parts, agreeing(*each.series), strict=True) if good}
        return False if wanted & cleared else None

    def between_signals(self, blamed: set[str]) -> list[Finding]:
        return self._hear(self._kinematic, self._rate_or_pose, blamed)

    def against_commands(self, blamed: set[str]) -> list[Finding]:
        return self._hear(self._simulated, self._signal_or_command, blamed)

    def _hear(
        self, comparisons: list[Comparison], blame: Callable[[Comparison, Pattern], Finding], blamed: set[str]
    ) -> list[Finding]:
        """What relies on a channel that is already `blamed` is not heard."""
        found: list[Finding] = []
        for each in comparisons:
            if not {*blamed, *(finding.channel for finding in found)} & {each.signal, each.against, *each.through}:
                found += [blame(each, pattern) for pattern in self._patterns[id(each)]]
        return found

    def _rate_or_pose(self, each: Comparison, pattern: Pattern) -> Finding:
        rate, pose = (self._says(self._simulated, name, pattern, each.parts) for name in (each.signal, each.against))
        if pattern.cause in ("delay", "frozen"):  # No signal comes before its time.
            poses_fault, sure = pattern.amount < 0, True
        else:
            poses_fault, sure = not rate and (pose or rate is False), rate is not None or pose is not None
        if not poses_fault:
            return worded(each.signal, pattern, each.parts, each.against, (each.against,) * (not sure))
        amount = -pattern.amount if pattern.cause == "delay" else 1 / (pattern.amount or 1.0)
        return worded(each.against, pattern._replace(amount=amount), each.parts, each.signal, ())

    def _signal_or_command(self, each: Comparison, pattern: Pattern) -> Finding:
        """A driver that mixes up a joint does so in its measurements too, so those stay suspects."""
        others = [other for other in self._simulated if other.against == each.against and other.signal != each.signal]
        shared = any(found.cause == pattern.cause for other in others for found in self._patterns[id(other)])
        confirmed = shared or self._says(self._kinematic, each.signal, pattern, each.parts) is False
        channel, suspect = (each.against, each.signal) if confirmed and each.against else (each.signal, each.against)
        evidence = f"{each.name} against the simulator"
        finding = worded(channel, pattern, each.parts, evidence, (suspect,) * bool(suspect))
        return replace(finding, fittable=channel == each.against and pattern.cause in ("delay", "gain"))
