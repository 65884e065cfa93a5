"""The entry point `handrail.readers: model`, by which the robot half asks for a robot file without importing MuJoCo."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from handrail.formats.errors import UserError, unknown
from handrail.sim.models.arms import derive_arm
from handrail.sim.models.findings import GUESSED, NOTE, OUTCOMES, REPAIRED, STOPS, Finding, Findings
from handrail.sim.models.legs import derive_quadruped, find_legs
from handrail.sim.models.loading import read_source
from handrail.sim.models.mechanism import Mechanism
from handrail.sim.models.wishes import Wishes

KINDS = {"arm": derive_arm, "quadruped": derive_quadruped}


class Reading(NamedTuple):
    summary: dict[str, Any]
    """The model's format, and if it compiles its links, joints and mass."""
    data: dict[str, Any] | None
    """A whole robot file, unless a finding stops it."""
    findings: Findings
    """The gravest first."""


def read(given: Mapping[str, Any]) -> Reading:
    """`given` is a robot file with at least its `model`. Raises for a file that is no model at all."""
    wishes = Wishes(given)
    if wishes.kind and wishes.kind not in KINDS:
        raise unknown("kind with a model", wishes.kind, KINDS)
    source = read_source(given["model"])
    findings, summary, data = Findings(source.findings), dict[str, Any](format=source.format), None
    if source.model is not None:
        mechanism = Mechanism(source)
        kind = wishes.kind or ("quadruped" if len(find_legs(mechanism)) >= 4 and not wishes.tool else "arm")
        joints, mass = [mechanism.names[joint] for joint in mechanism.joints], float(source.model.body_mass.sum())
        summary |= {"links": mechanism.links[1:], "joints": joints, "mass": round(mass, 4)}
        if source.model.nu:
            findings.add(NOTE, "", "its actuators give the torque limits, and position loops then take their place")
        elif joints:
            findings.add(REPAIRED, "", "there are no actuators. Each joint that is used gets a position loop")
        for follower, leader, offset, factor in mechanism.ties:
            rule = f"it follows {mechanism.names[leader]}, times {factor:g} plus {offset:g}"
            findings.add(NOTE, f"joint {mechanism.names[follower]}", rule)
        try:
            derived = KINDS[kind](mechanism, wishes, findings)
            data = None if findings.stopping else wishes.over({"kind": kind, **derived})
        except UserError as error:
            findings.append(Finding(STOPS, "", str(error)))
    if findings.stopping:  # Guesses about what is left of a broken model would mislead.
        findings = Findings(finding for finding in findings if finding.outcome != GUESSED)
    findings.sort(key=lambda finding: OUTCOMES.index(finding.outcome))
    return Reading(summary, data, findings)


def derive(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A whole robot file, and what in it is guessed."""
    reading = read(given)
    reading.findings.require_usable(given["model"])
    assert reading.data is not None
    return reading.data, [str(finding) for finding in reading.findings if finding.outcome == GUESSED]
