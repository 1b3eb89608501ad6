"""Keeps what was paid for: run folders, their journals and the response cache."""
