"""Text for people that holds what a user's file says."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def some(items: Sequence[object], most: int) -> str:
    """The first few, and how many more there are."""
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")
