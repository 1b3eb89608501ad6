"""The Boswell Test: compare language models by blind peer review."""

__version__ = "1.0.0"
