"""Plans a run's calls and makes them."""
