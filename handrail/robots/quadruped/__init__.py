"""A robot on four legs of three joints each."""
