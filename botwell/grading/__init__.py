"""Reads replies: their grades, their thinking, and whether they pass a check."""
