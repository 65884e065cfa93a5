"""The guard on its own, in numpy: quick enough to run once for each mutant."""
