"""What the rules of a spec file mean for one robot: their robustness, and their monitor."""
