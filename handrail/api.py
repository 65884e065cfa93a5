"""The commands, as functions. docs/python.md describes them.

Each takes its command's options as keywords and returns what `--json` prints. The signatures are the commands' own
`Options`, so the two cannot drift apart, and type checkers see every keyword.
"""

import json
import os
import sys
import typing
from collections.abc import Callable
from importlib import import_module
from inspect import signature
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, Literal, ParamSpec

from handrail.cli import eval as _eval
from handrail.cli import identify as _identify
from handrail.cli import import_ as _import
from handrail.cli import init as _init
from handrail.cli import inspect as _inspect
from handrail.cli import record as _record
from handrail.cli import replay as _replay
from handrail.cli import stress as _stress
from handrail.cli import tasks as _tasks
from handrail.cli import train as _train
from handrail.formats.errors import RunError, UserError, unknown

__all__ = [
    "RunError",
    "UserError",
    "evaluate",
    "identify",
    "import_policy",
    "init",
    "inspect",
    "record",
    "replay",
    "stress",
    "tasks",
    "train",
]

_Options = ParamSpec("_Options")
_INTERRUPTED = 130
_ACCEPTED: dict[type, Any] = {str: str | os.PathLike, Path: str | os.PathLike, int: Integral, float: Real, bool: bool}


def _command(called: str, options: Callable[_Options, Any]) -> Callable[_Options, dict[str, Any]]:
    run, takes = import_module(options.__module__).run, signature(options)

    def command(*first: _Options.args, **named: _Options.kwargs) -> dict[str, Any]:
        if len(first) > 1:
            raise TypeError("only the first argument may be given by position")
        if strangers := named.keys() - takes.parameters.keys():
            raise unknown("option", min(strangers), takes.parameters.keys() - {"json"})
        types, given = typing.get_type_hints(options), takes.bind(*first, **named).arguments
        checked = {name: _checked(name, value, types[name]) for name, value in given.items()}
        threads = torch.get_num_threads() if (torch := sys.modules.get("torch")) else None
        try:
            data, status = run(typing.cast(Any, options)(**checked))
        finally:
            if torch:  # The commands choose their own number.
                torch.set_num_threads(threads)
        if status == _INTERRUPTED:
            raise KeyboardInterrupt
        return dict(json.loads(json.dumps(data)))  # So that it holds no tuple and none of numpy's numbers.

    command.__doc__, typing.cast(Any, command).__signature__ = options.__doc__, takes
    command.__name__ = command.__qualname__ = called
    return command


def _checked(name: str, value: Any, wanted: Any) -> Any:
    """What the command line would have made of `value`. Text and paths stand for each other."""
    origin, parts = typing.get_origin(wanted), typing.get_args(wanted)
    if origin in (UnionType, typing.Union):
        return None if value is None else _checked(name, value, parts[0])
    if origin is tuple:
        return tuple(_checked(name, each, parts[0]) for each in (value if isinstance(value, list | tuple) else [value]))
    if origin is Literal:
        if value not in parts:
            raise unknown(name, str(value), parts)
        return value
    if not isinstance(value, _ACCEPTED[wanted]) or isinstance(value, bool) != (wanted is bool):
        raise UserError(f"{name} must be of the type {wanted.__name__}, not {value!r}")
    return wanted(value)


tasks = _command("tasks", _tasks.Options)
init = _command("init", _init.Options)
train = _command("train", _train.Options)
import_policy = _command("import_policy", _import.Options)
evaluate = _command("evaluate", _eval.Options)
stress = _command("stress", _stress.Options)
inspect = _command("inspect", _inspect.Options)
replay = _command("replay", _replay.Options)
identify = _command("identify", _identify.Options)
record = _command("record", _record.Options)
