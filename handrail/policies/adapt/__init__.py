"""The learner's side of `handrail adapt`."""
