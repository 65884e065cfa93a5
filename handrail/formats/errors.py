"""Mistakes that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. The message names the file or option, the cause and the valid choices."""


def unknown(what: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a wrong name, which answers with the right ones."""
    valid = sorted(choices)
    near = get_close_matches(name, valid, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return UserError(f"unknown {what} {name[:80]!r}.{hint} Valid: {', '.join(valid)}")
