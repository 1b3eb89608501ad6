"""A run's own copies of its images and PDFs, each stored once under its hash."""

import mimetypes
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from botwell.files import safe_name, write_whole
from botwell.record import Attachment, Message, Question, Setup

_FOLDER = "attachments"


def save_attachments(setup: Setup, folder: Path) -> None:
    """A run that is made from others does without those that they have lost."""
    for attachment in dict.fromkeys(each for question in setup.questions for each in question.attachments):
        with suppress(*(() if setup.origin == "run" else (OSError,))):
            (folder / _FOLDER).mkdir(exist_ok=True)
            write_whole(_path(attachment, folder), attachment.read())


def with_attachments_in(folder: Path, setup: Setup) -> Setup:
    @cache
    def message(stored: Message) -> Message:
        return replace(
            stored, attachments=tuple(replace(a, source=_path(a, folder)) for a in stored.attachments)
        )

    def question(stored: Question) -> Question:
        return (
            replace(stored, messages=tuple(map(message, stored.messages))) if stored.attachments else stored
        )

    return setup.with_questions(question)


def _path(attachment: Attachment, folder: Path) -> Path:
    name = attachment.digest + (mimetypes.guess_extension(attachment.media_type) or "")
    return folder / _FOLDER / safe_name(name)
