"""Reads the files that users bring: prompts, answers and domains."""
