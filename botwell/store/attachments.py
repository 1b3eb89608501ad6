"""A run's own copies of its images and PDFs, each stored once under its hash."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from botwell.files import write_whole
from botwell.record import Message, Question, Setup


def save_attachments(setup: Setup, folder: Path) -> None:
    """A run that is made from others does without those that they have lost."""
    for attachment in dict.fromkeys(each for question in setup.questions for each in question.attachments):
        with suppress(*(() if setup.origin == "run" else (OSError,))):
            (copy := folder / attachment.stored_as).parent.mkdir(exist_ok=True)
            write_whole(copy, attachment.read())


def with_attachments_in(folder: Path, setup: Setup) -> Setup:
    @cache
    def message(stored: Message) -> Message:
        return replace(
            stored, attachments=tuple(replace(a, source=folder / a.stored_as) for a in stored.attachments)
        )

    def question(stored: Question) -> Question:
        return (
            replace(stored, messages=tuple(map(message, stored.messages))) if stored.attachments else stored
        )

    return setup.with_questions(question)
