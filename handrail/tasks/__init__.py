"""Tasks: what a policy sees, what it is paid for, where it starts, and what counts as success."""
