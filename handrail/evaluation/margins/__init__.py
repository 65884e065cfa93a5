"""How much worse than its robot file the world may get before a policy fails in it. docs/stress.md explains."""
