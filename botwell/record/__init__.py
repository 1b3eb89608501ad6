"""What a run consists of: its setup, and the calls of its journal."""

# ruff: noqa: F403 - the three files are one vocabulary, which is imported from here

from botwell.record.calls import *
from botwell.record.messages import *
from botwell.record.setup import *
