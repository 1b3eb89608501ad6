"""Turns grades that were given elsewhere into a run."""
