"""Robots, backups, worlds and tasks are found by entry point, inside this package or any other."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from handrail.formats.errors import unknown


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """The entry points of `handrail.<group>` by name, without importing any."""
    return {entry.name: entry for entry in sorted(entry_points(group=f"handrail.{group}"), key=lambda e: e.name)}


def load(group: str, name: str) -> Any:
    if name not in registered(group):
        raise unknown(group.removesuffix("s"), name, registered(group))
    return registered(group)[name].load()
