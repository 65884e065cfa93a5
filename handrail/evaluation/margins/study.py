"""All that `stress` finds out about margins: each hardship for each pilot, and the worst combination."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from handrail.evaluation.margins.hardship import Hardships
from handrail.evaluation.margins.levers import Noisier
from handrail.evaluation.margins.search import search
from handrail.evaluation.margins.sweeps import Sweep, compare, sweep
from handrail.evaluation.margins.trials import Pilot, Trial
from handrail.evaluation.margins.worlds import Worlds
from handrail.evaluation.pool import Advance, Pool, part_of
from handrail.evaluation.subject import Subject
from handrail.formats.margins import DELAY, Margins
from handrail.robots.robot_file import robot_as_data

SHAKING, TREMOR = 2.0, 0.01
"""A policy shakes once its chatter is this many times what it is without delay, and over this share of the range."""
Trials = Mapping[str, dict[float, Trial]]
"""By hardship and level: the part of some sweeps that can be sent to a worker."""


@dataclass(frozen=True)
class Study:
    subject: Subject
    hardships: Hardships
    episodes: int
    seed: int
    sweeps: Mapping[Pilot, Mapping[str, Sweep]]
    combination: dict[str, Any] | None

    @property
    def guarded(self) -> Mapping[str, Sweep]:
        return self.sweeps[Pilot.BOTH]

    def promise_breaks(self, name: str) -> float | None:
        """The mildest level that harms anyone who has the guard: the policy, the backup alone, or a reckless pilot."""
        found = [each[name].first_harmful for pilot, each in self.sweeps.items() if pilot is not Pilot.POLICY_ALONE]
        return next(iter(self.guarded[name].hardship.ordered([each for each in found if each is not None])), None)

    def chatter(self) -> dict[str, Any] | None:
        """How the policy's own commands take to delay, without a guard to calm them."""
        if not (alone := self.sweeps[Pilot.POLICY_ALONE].get(DELAY)):
            return None
        found = {level: float(alone.trials[level].chatter.mean()) for level in alone.levels}
        calm = found[alone.levels[0]]
        shaking = (level for level, value in found.items() if value > max(SHAKING * calm, TREMOR))
        return {"delays_s": list(found), "chatter": list(found.values()), "shakes_from_s": next(shaking, None)}

    def as_data(self) -> dict[str, Any]:
        """The `margins` of `stress --json`."""
        found: dict[str, Any] = {
            name: {
                "unit": each.hardship.unit,
                "robot_file": each.hardship.allowed,
                "setting": each.hardship.key or None,
                "promise_breaks_at": self.promise_breaks(name),
                **each.as_data(),
                **{
                    pilot.key: self.sweeps[pilot][name].as_data() if pilot in self.sweeps else None
                    for pilot in Pilot
                    if pilot is not Pilot.BOTH
                },
            }
            for name, each in self.guarded.items()
        }
        return found | ({"delay_s": found[DELAY]["margin"]} if DELAY in found else {})

    def for_preflight(self, earlier: Margins | None) -> Margins:
        """What `earlier` has for the same policy, task and robot is kept, unless it was measured again."""
        subject = self.subject
        assert subject.file
        levers = [each.hardship.lever for each in self.guarded.values()]
        new = Margins(
            policy_sha256=subject.file.sha256,
            task=subject.task,
            episodes=self.episodes,
            seed=self.seed,
            margins=tuple(each.for_preflight() for each in self.guarded.values()),
            noise=next((lever.sizes() for lever in levers if isinstance(lever, Noisier)), {}),
            stressed_on={key: value for key, value in robot_as_data(subject.robot).items() if key != "drivers"},
        )
        same = ("policy_sha256", "task", "stressed_on")
        if not earlier or any(getattr(earlier, key) != getattr(new, key) for key in same):
            return new
        kept = tuple(margin for margin in earlier.margins if not new.named(margin.name))
        fewest = min(earlier.episodes, new.episodes) if kept else new.episodes
        return replace(new, margins=kept + new.margins, noise=new.noise or earlier.noise, episodes=fewest)


def study(
    subject: Subject,
    hardships: Hardships,
    episodes: int,
    seed: int,
    combine: bool,
    advance: Advance,
    pool: Pool | None = None,
) -> Study:
    """The other pilots and the search build on the first sweep, but not on each other."""
    worlds, pool = Worlds(subject, hardships, episodes, seed), pool or Pool()
    others = [Pilot.POLICY_ALONE, Pilot.BACKUP_ALONE, *[Pilot.RECKLESS] * (not hardships.no_promise)]
    unit = 1 / (3 + len(others) + 2 * combine)
    sweeps = {Pilot.BOTH: sweep(worlds, part_of(advance, 3 * unit), pool)}
    guarded = _trials(sweeps[Pilot.BOTH])
    searched = pool.submit(partial(_search, worlds, guarded), part_of(advance, 2 * unit)) if combine else None
    compared = pool.map((partial(_compare, worlds, guarded, pilot), part_of(advance, unit)) for pilot in others)
    sweeps |= {pilot: _sweeps(worlds, pilot, trials) for pilot, trials in zip(others, compared, strict=True)}
    return Study(subject, hardships, episodes, seed, sweeps, pool.result(searched) if searched else None)


def _compare(worlds: Worlds, guarded: Trials, pilot: Pilot, advance: Advance) -> Trials:
    return _trials(compare(worlds, _sweeps(worlds, Pilot.BOTH, guarded), pilot, advance))


def _search(worlds: Worlds, guarded: Trials, advance: Advance) -> dict[str, Any] | None:
    return search(worlds, _sweeps(worlds, Pilot.BOTH, guarded), advance)


def _trials(sweeps: Mapping[str, Sweep]) -> Trials:
    return {name: each.trials for name, each in sweeps.items()}


def _sweeps(worlds: Worlds, pilot: Pilot, trials: Trials) -> dict[str, Sweep]:
    strict = not worlds.hardships.no_promise
    return {each.name: Sweep(each, pilot, strict, trials[each.name]) for each in worlds.hardships.each}
