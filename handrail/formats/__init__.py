"""What the parts agree on: signals, settings, policy metadata, and how users' files are read."""
