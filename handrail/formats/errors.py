"""Errors that reach the user as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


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
