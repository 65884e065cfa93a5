"""Lanes, routes, actors and signals: one scene model, the files that fill it, and generators."""
