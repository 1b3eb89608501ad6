"""Defines the work of a run: its plan, who grades what, and each kind of job."""
