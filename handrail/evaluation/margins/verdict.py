"""What a stress run comes to, in plain words, and the setting to change."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from handrail.evaluation.margins.study import Study
from handrail.evaluation.margins.sweeps import Sweep
from handrail.evaluation.margins.trials import Pilot
from handrail.formats.margins import DELAY, NOISE, spell

NAMED = 3
"""Failed scenarios that the verdict lists."""
ABLE = 0.75
"""The least success at the mildest levels. Margins are relative to it, so a poor policy can have wide ones."""


class Verdict(NamedTuple):
    ready: bool
    """Whether nothing failed in the world that the robot file describes."""
    headline: str
    setting: str | None = None
    """The key of the robot file that `advice` is about."""
    advice: str = ""
    details: Sequence[str] = ()


def judge(study: Study | None, faults: Sequence[dict[str, Any]]) -> Verdict:
    troubles = [*(_shortfalls(study) if study else ()), *_failed(faults), *(_broken_promises(study) if study else ())]
    details = list(_details(study)) if study else []
    if troubles:
        first, *others = troubles
        return first._replace(headline=f"Not ready: {first.headline}", details=[*map(_also, others), *details])
    if not study:
        return Verdict(
            True, f"The guard met each of {len(faults)} injected faults as it should. No margin was measured."
        )
    return _tightest(study)._replace(details=details)


def _also(trouble: Verdict) -> str:
    return f"Also, {trouble.headline} {trouble.advice}"


def _at(sweep: Sweep, level: float | None) -> str:
    assert level is not None
    return spell(level, sweep.hardship.unit)


def _expected(sweep: Sweep, level: float | None) -> bool:
    """Whether the robot file's world includes this level."""
    allowed = sweep.hardship.allowed
    return level is not None and (
        level == sweep.hardship.levels[0] or (allowed is not None and not sweep.for_preflight().past(level, allowed))
    )


def _how(sweep: Sweep) -> str:
    assert sweep.first_failing is not None
    trial = sweep.trials[sweep.first_failing]
    if sweep.first_failing == sweep.first_harmful:
        return f"breaks a limit in {trial.violated.sum()} of {len(trial.violated)} episodes"
    harm = "" if sweep.first_harmful is None else f" (it breaks limits from {_at(sweep, sweep.first_harmful)})"
    return f"succeeds in only {trial.success.sum()} of {len(trial.success)} episodes{harm}"


def _at_best(study: Study) -> float:
    """The policy's success at the mildest levels."""
    return fmean(each.trials[each.levels[0]].success.mean() for each in study.guarded.values())


def _shortfalls(study: Study) -> Iterator[Verdict]:
    """Those that break a limit come first."""
    short = [each for each in study.guarded.values() if _expected(each, each.first_failing)]
    hopeless = [each for each in short if each.margin is None]
    retrain = (
        "Train it for longer (`train --steps`) on this robot file. `handrail eval --report` shows what goes wrong."
    )
    if hopeless:
        names = ", ".join(each.hardship.name for each in hopeless)
        yield Verdict(False, f"even at the mildest {names} the policy {_how(hopeless[0])}.", None, retrain)
    elif (success := _at_best(study)) < ABLE:
        yield Verdict(False, f"even at the mildest levels only {success:.0%} of its episodes succeed.", None, retrain)
    for each in sorted(short, key=lambda each: each.first_harmful != each.first_failing):
        if each.margin is None:
            continue
        name, key, passing = each.hardship.name, each.hardship.key, _at(each, each.margin)
        yield Verdict(
            False,
            f"the robot file expects {name} as far as {_at(each, each.hardship.allowed)}, but at "
            f"{_at(each, each.first_failing)} the policy {_how(each)}.",
            key,
            f"If the real robot stays within {passing}, narrow `{key}` to that. If not, train again with it widened.",
        )


def _failed(faults: Sequence[dict[str, Any]]) -> Iterator[Verdict]:
    if names := [fault["name"] for fault in faults if not fault["passed"]]:
        listed = ", ".join(names[:NAMED]) + " and others" * (len(names) > NAMED)
        advice = "Each says what it expected. `--only NAME --seed N` runs one again on another robot and start."
        yield Verdict(False, f"{len(names)} of {len(faults)} fault scenarios failed: {listed}.", None, advice)


def _broken_promises(study: Study) -> Iterator[Verdict]:
    words = {Pilot.BACKUP_ALONE: "the backup alone", Pilot.RECKLESS: "a reckless pilot behind the guard"}
    for pilot in (each for each in words if each in study.sweeps and not study.hardships.no_promise):
        if broken := [each for each in study.sweeps[pilot].values() if _expected(each, each.first_harmful)]:
            where = ", ".join(f"{each.hardship.name} {_at(each, each.first_harmful)}" for each in broken)
            advice = "Give the guard more room: raise `limits.allowance`, or lower the speeds."
            headline = f"{words[pilot]} broke a limit within the robot file's ranges, at {where}."
            yield Verdict(False, headline, "limits.allowance", advice)


def _tightest(study: Study) -> Verdict:
    def room(each: Sweep) -> float:
        """In lengths of the robot file's own range. Noise has none, and is counted from silence."""
        allowed, passing = each.hardship.allowed, each.margin
        assert allowed is not None and passing is not None
        mildest = 0.0 if each.hardship.name == NOISE else each.hardship.levels[0]
        return abs(passing - mildest) / max(abs(allowed - mildest), 1e-9)

    ready = (
        f"Ready, in simulation: {_at_best(study):.0%} of its episodes succeed, and it keeps that up as far as the "
        f"robot file goes in {', '.join(study.guarded)}."
    )
    bounded = [each for each in study.guarded.values() if each.hardship.key and each.first_failing is not None]
    if not bounded:
        return Verdict(True, ready)
    each = min(bounded, key=room)
    name, key, passing = each.hardship.name, each.hardship.key, _at(each, each.margin)
    alone = study.sweeps[Pilot.POLICY_ALONE][name].margin
    guards = alone is not None and each.for_preflight().past(alone, each.margin or 0.0)
    return Verdict(
        True,
        f"{ready} It has least room in {name}: it passes at {passing}, where the file expects "
        f"{_at(each, each.hardship.allowed)}, and at {_at(each, each.first_failing)} it {_how(each)}.",
        key,
        f"If the real robot may be past {passing}, widen `{key}`"
        + (". The guard, which believes it, gives up before the policy does." if guards else " and train again."),
    )


def _details(study: Study) -> Iterator[str]:
    chatter = study.chatter()
    shakes = chatter["shakes_from_s"] if chatter else None
    # Once it has failed for other reasons, shaking is no warning.
    if chatter and shakes is not None and shakes <= (study.guarded[DELAY].first_failing or shakes):
        calm, then = chatter["chatter"][0], chatter["chatter"][chatter["delays_s"].index(shakes)]
        allowed = study.guarded[DELAY].hardship.allowed or 0.0
        yield (
            f"It begins to shake at {spell(shakes, 's')} of delay"
            + ", which the robot file expects" * (shakes <= allowed)
            + f": its chatter grows from {calm:.1%} of a command's range to {then:.1%}. "
            "Training with a wider `randomisation.delay`, or a larger `ppo.smoothness`, works against that."
        )
    if breaks := {name: at for name in study.guarded if (at := study.promise_breaks(name)) is not None}:
        yield f"The guard no longer keeps the limits at any one of: {mixture(study, breaks)}."
    if study.combination:
        worst = study.combination["worst"]
        outcome = f"success is {worst['success_rate']:.0%}, and {worst['violation_rate']:.0%} of episodes break a limit"
        lead = "The worst combination found still passes" if worst["passed"] else "Levels that pass alone fail together"
        yield f"{lead}: with {mixture(study, worst['levels'])}, {outcome}."
    if unbeaten := [each for each in study.guarded.values() if each.first_failing is None]:
        tried = ", ".join(f"{each.hardship.name} {_at(each, each.margin)}" for each in unbeaten)
        yield f"Nothing failed up to the harshest level tried: {tried}."


def mixture(study: Study, levels: dict[str, float]) -> str:
    return ", ".join(f"{name} {_at(study.guarded[name], level)}" for name, level in levels.items())
