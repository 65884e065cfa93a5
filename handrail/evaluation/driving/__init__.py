"""Closed-loop driving scores: a simulator makes a `Drive`, a referee judges it, and two formulas give it marks."""
