"""Marks an answer as a run does, without the run."""

from botwell.grading.checks import run_check


def passes(check, answer, question="", calls=()):
    return all(run_check(part, answer, question, calls).passed for part in (check, *check.also))
