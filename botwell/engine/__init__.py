"""Prepares, executes and publishes a run, for the command line and for Python alike."""
