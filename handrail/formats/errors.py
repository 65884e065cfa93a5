"""Errors that reach the user as one message, without a traceback."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class UserError(Exception):
    """Bad input. The message names the file or option, the cause and the valid choices."""


class RunError(Exception):
    """Work that went wrong although its input was fine. The message says what has been kept."""


def unknown(what: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a wrong name, which answers with the right ones."""
    valid = sorted(choices)
    near = get_close_matches(name, valid, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return UserError(f"unknown {what} {name[:80]!r}.{hint} Valid: {', '.join(valid)}")


@contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Puts a file or a key before the message of a `UserError`, unless the file's full path is there already."""
    try:
        yield
    except UserError as error:
        named = isinstance(place, Path) and str(error).startswith(f"{os.path.realpath(place)}:")
        raise (error if named else UserError(f"{place}: {error}")) from None
