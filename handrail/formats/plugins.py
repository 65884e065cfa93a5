"""Robots, backups, worlds and tasks are found by entry point, inside this package or any other."""

import ast
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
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


def constant(entry: EntryPoint, name: str) -> Any:
    """An attribute of the entry's class. If the class states it plainly it is read from the source, without an import.

    Importing a task takes seconds, since that imports torch.
    """
    with suppress(ImportError, OSError, SyntaxError, TypeError, ValueError):
        spec = find_spec(entry.module)
        return _stated(ast.parse(Path((spec and spec.origin) or "").read_bytes()), entry.attr, name)
    return getattr(entry.load(), name)


def _stated(module: ast.Module, owner: str, name: str) -> Any:
    """A `ValueError` unless the class sets `name` once, to a literal, and nothing in the module seems to change it."""
    (found,) = (node for node in module.body if isinstance(node, ast.ClassDef) and node.name == owner)
    (value,) = (
        line.value
        for line in found.body
        if (isinstance(line, ast.Assign) and _sets(line.targets[0], name))
        or (isinstance(line, ast.AnnAssign) and _sets(line.target, name))
    )
    inside = sum(_sets(node, name) for node in ast.walk(found))
    outside = sum(_sets(node, owner) or getattr(node, "attr", None) == name for node in ast.walk(module))
    if value is None or found.decorator_list or inside > 1 or outside:
        raise ValueError(name)
    return ast.literal_eval(value)


def _sets(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
