"""The adapter to the CARLA simulator. It has never met a server: docs/carla.md says what that leaves untested."""
