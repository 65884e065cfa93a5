"""Wrapping a network that was trained elsewhere as a policy file. docs/import.md describes it."""
