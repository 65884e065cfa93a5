"""What the backups of all vehicles share, whatever they see the road with."""
