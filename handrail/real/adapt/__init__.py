"""The robot's side of `handrail adapt`: it runs episodes and stores them, and never waits for the learner."""
