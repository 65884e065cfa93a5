"""Bodies: what a robot measures, how it is commanded, its limits and its classical controller."""
