"""Scores, fault injection and reports. All of it runs the exported file, never the torch module."""
