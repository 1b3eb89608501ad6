"""The results as JSON."""
