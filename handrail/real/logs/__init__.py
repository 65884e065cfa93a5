"""Flight logs: recording them off the control loop, reading them, and running them again. See docs/logs.md."""
