"""One hardship at a time: the level up to which each pilot passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from handrail.evaluation.margins.hardship import Hardship
from handrail.evaluation.margins.trials import Pilot, Trial, run_trials
from handrail.evaluation.margins.worlds import Worlds
from handrail.evaluation.pool import Advance, Pool, part_of
from handrail.formats.margins import DELAY, Margin

PASSING = 0.9
"""A level passes if it is harmless, and has this share of the success that the mildest level has."""
REFINEMENTS = (1 / 3, 2 / 3)
"""Where further levels are tried, between the last that passed and the first that failed."""
HALVINGS = 4
"""Rounds in which another pilot's margin is found among those levels."""


def harmless(trial: Trial, mildest: Trial | None, strict: bool) -> bool:
    """Unless `strict`, a few more episodes may break a limit than do at the `mildest` level."""
    possible = len(trial.violated) if strict or mildest is None else (~mildest.violated).sum()
    return bool((~trial.violated).sum() >= (1.0 if strict else PASSING) * possible > 0)


def passes(trial: Trial, mildest: Trial | None, strict: bool) -> bool:
    """Without `mildest`, there is no task."""
    able = mildest is None or trial.success.sum() >= PASSING * mildest.success.sum() > 0
    return bool(able) and harmless(trial, mildest, strict)


@dataclass
class Sweep:
    hardship: Hardship
    pilot: Pilot
    strict: bool
    trials: dict[float, Trial] = field(default_factory=dict)

    @property
    def levels(self) -> list[float]:
        """Those that were tried, from mild to harsh."""
        return self.hardship.ordered(list(self.trials))

    @property
    def margin(self) -> float | None:
        return self._edge(passes, self.strict)[0]

    @property
    def first_failing(self) -> float | None:
        return self._edge(passes, self.strict)[1]

    @property
    def survives(self) -> float | None:
        """As `margin`, whether or not the task gets done."""
        return self._edge(harmless, self.strict)[0]

    @property
    def first_harmful(self) -> float | None:
        return self._edge(harmless, self.strict)[1]

    def _edge(self, test: Callable[..., bool], strict: bool) -> tuple[float | None, float | None]:
        """The level before the first that fails `test`, and that one."""
        mildest, levels = self.trials[self.hardship.levels[0]] if self.pilot.tries else None, self.levels
        count = len(list(takewhile(lambda level: test(self.trials[level], mildest, strict), levels)))
        return levels[count - 1] if count else None, levels[count] if count < len(levels) else None

    def undecided(self, ladder: Sequence[float]) -> Sequence[float]:
        """The levels of `ladder` between the last that passed and the first that failed."""
        passing, failing = self.margin, self.first_failing
        return ladder[
            0 if passing is None else ladder.index(passing) + 1 : None if failing is None else ladder.index(failing)
        ]

    def for_preflight(self) -> Margin:
        name, unit, key, harsher = (getattr(self.hardship, part) for part in ("name", "unit", "key", "harsher"))
        found = {"passes": self.margin, "fails": self.first_failing, "harms": self.first_harmful}
        return Margin(name=name, unit=unit, key=key, harsher=harsher, **found)

    def as_data(self) -> dict[str, Any]:
        return {
            "margin": self.margin,
            "largest_passing": self._edge(passes, strict=True)[0],
            "first_failing": self.first_failing,
            "survives": self.survives,
            "first_harmful": self.first_harmful,
            "levels": [{"level": level, **self.trials[level].as_data(self.pilot)} for level in self.levels],
        }


def sweep(worlds: Worlds, advance: Advance, pool: Pool) -> dict[str, Sweep]:
    """The policy behind the guard: every level of every hardship, and then more where it begins to fail."""

    def finer(each: Sweep) -> list[float]:
        passing, failing = each.margin, each.first_failing
        if passing is None or failing is None:
            return []
        found = [worlds.between(each.hardship, passing, failing, share) for share in REFINEMENTS]
        return [level for level in found if min(passing, failing) < level < max(passing, failing)]

    strict = not worlds.hardships.no_promise
    sweeps = {hardship.name: Sweep(hardship, Pilot.BOTH, strict) for hardship in worlds.hardships.each}
    _extend(worlds, sweeps, lambda each: each.hardship.levels, part_of(advance, 0.7), pool)
    _extend(worlds, sweeps, finer, part_of(advance, 0.3), pool)
    return sweeps


def compare(worlds: Worlds, guarded: Mapping[str, Sweep], pilot: Pilot, advance: Advance) -> dict[str, Sweep]:
    """Another pilot, on the same levels. It runs only those that it takes to find its margin, by halving."""

    def first(each: Sweep) -> Sequence[float | None]:
        known = guarded[each.hardship.name]
        if not pilot.tries:  # The promise is made for the robot file's world, so that is always tried.
            return [level for level in known.levels if level == each.hardship.allowed] + middle(known.levels[2:])
        if each.hardship.name == DELAY:  # For the growth of its chatter.
            return known.levels
        return known.levels[0], known.margin, known.first_failing

    def middle(levels: Sequence[float]) -> list[float]:
        return list(levels[len(levels) // 2 :][:1])

    sweeps = {name: Sweep(each.hardship, pilot, each.strict) for name, each in guarded.items()}
    _extend(worlds, sweeps, first, part_of(advance, 0.5))
    for _ in range(HALVINGS - 1):
        _extend(
            worlds,
            sweeps,
            lambda each: middle(each.undecided(guarded[each.hardship.name].levels)),
            part_of(advance, 0.5 / (HALVINGS - 1)),
        )
    return sweeps


def _extend(
    worlds: Worlds,
    sweeps: Mapping[str, Sweep],
    choose: Callable[[Sweep], Sequence[float | None]],
    advance: Advance,
    pool: Pool | None = None,
) -> None:
    wanted = [
        (each, level)
        for each in sweeps.values()
        for level in dict.fromkeys(choose(each))
        if level is not None and level not in each.trials
    ]
    pilot, conditions = next(iter(sweeps.values())).pilot, [{each.hardship.name: level} for each, level in wanted]
    for (each, level), trial in zip(wanted, run_trials(worlds, pilot, conditions, advance, pool=pool), strict=True):
        each.trials[level] = trial
