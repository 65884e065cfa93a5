"""What is wrong with a recording, as data and in words."""

from dataclasses import asdict, dataclass
from typing import Any

from handrail.evaluation.diagnosis.patterns import Pattern


@dataclass(frozen=True)
class Finding:
    channel: str
    """The signal, or the part of the command, that is most likely at fault."""
    cause: str
    parts: tuple[str, ...]
    amount: float | None
    """For a delay in s, for a gain as a factor."""
    text: str
    suspects: tuple[str, ...] = ()
    """Others that could be at fault instead."""
    fittable: bool = False
    """Whether a robot with other parameters could be like this."""

    def as_data(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "fittable"}


def worded(channel: str, pattern: Pattern, names: tuple[str, ...], evidence: str, suspects: tuple[str, ...]) -> Finding:
    """`names` are those of all parts, and `evidence` is what the channel was held against."""
    parts, amount = tuple(filter(None, (names[part] for part in pattern.parts))), pattern.amount
    what = {
        "delay": f"is {abs(amount):.2f} s {'late' if amount > 0 else 'early'}",
        "swapped": "have changed places",
        "flipped_sign": "has its sign flipped",
        "degrees": "is in degrees, where radians are due" if amount > 1 else "was turned into radians once too often",
        "gain": f"has about {amount:.2g} times the gain that it should",
        "frozen": "never changes",
    }[pattern.cause]
    whole = len(parts) in (0, len(names)) and pattern.cause != "swapped" and len(parts) != 1
    text = f"{channel}{'' if whole else ' ' + ', '.join(parts)} {what}, judged by {evidence}."
    text += f" Or the fault is in {' or '.join(suspects)}." * bool(suspects)
    return Finding(
        channel, pattern.cause, parts, amount if pattern.cause in ("delay", "gain") else None, text, suspects
    )
