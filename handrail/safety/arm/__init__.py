"""The guard of an arm: it stops along its path, and holds."""
