"""Spec files: rules in signal temporal logic. docs/rules.md gives the language."""
