"""Trained policies for the tasks. `handrail inspect zoo:TASK` shows the command that made it."""

from pathlib import Path

from handrail.formats.errors import unknown

PREFIX = "zoo:"


def policies() -> dict[str, Path]:
    return {PREFIX + path.stem: path for path in sorted(Path(__file__).parent.glob("*.onnx"))}


def locate(source: str | Path) -> Path:
    """The file that `source` means: a path, or `zoo:TASK`."""
    if isinstance(source, Path) or not source.startswith(PREFIX):
        return Path(source)
    if source not in policies():
        raise unknown("zoo policy", source, policies())
    return policies()[source]
