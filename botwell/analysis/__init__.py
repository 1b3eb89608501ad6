"""Pure functions from a run's record to its figures."""
