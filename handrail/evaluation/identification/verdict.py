"""Whether a fit may become a robot file."""

from collections.abc import Sequence

from handrail.evaluation.diagnosis.diagnose import diagnose
from handrail.evaluation.diagnosis.patterns import patterns
from handrail.evaluation.identification.identify import Identified
from handrail.formats.errors import UserError
from handrail.real.recordings.recording import Recording
from handrail.robots.robot import Robot


def judge(found: Identified, recordings: Sequence[Recording]) -> tuple[Robot | None, list[str]]:
    """The robot and what to beware of, or none and why. A fit would bend its parameters round a wrong sign or unit."""
    faults = [(each.source, f) for each in recordings for f in diagnose(each, fitting=False).findings if not f.fittable]
    remarks = [f"In {source}, {fault.text}" for source, fault in faults]
    if any(fault.cause != "delay" for _, fault in faults):  # A sensor may well be later than another.
        return None, remarks
    remarks += [
        f"{source} shows a robot unlike the others, so ranges were widened for it." for source in found.strangers
    ]
    if not found.sound:
        return None, [*remarks, "No parameters make the simulator follow. `handrail replay LOG --compare` may say why."]
    for name, series in found.check.items():
        remarks += [
            f"{name} is still {each.amount:.2g} times what is simulated, and no parameter makes up for that."
            for each in patterns(*series, found.twin.robot.period)
            if each.cause == "gain"
        ]
    try:
        return found.revised(), remarks
    except UserError as error:
        return None, [f"The guard cannot answer for a robot like this: {error}."]
