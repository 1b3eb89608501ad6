"""Run folders: where a run's settings, journal, attachments and lock lie, and which folder shows each domain."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_json

from botwell.datasets.text import MEGABYTE, parse_json, read_bytes, read_text
from botwell.errors import InputError
from botwell.files import distinct_names, write_whole
from botwell.record import FORMAT_VERSION, Message, Question, Run, Setup
from botwell.record.calls import numbered
from botwell.store.codec import call_json, check_version, read_run, read_setup, setup_data
from botwell.store.journal import Journal, read_journal

SETUP_FILE = "run.json"
JOURNAL_FILE = "journal.jsonl"
FULL_RESULTS_FILE = "full_results.json"
_MOST_BYTES = 1000 * MEGABYTE
_STAMP = re.compile(r"\d{8}-\d{6}(?=-)")


@dataclass(frozen=True)
class RunFolder:
    path: Path
    views: dict[str, str]  # domain id to the sibling folder that shows it; empty where `path` does
    stamp: str = ""  # This time stamp keeps it in order among the runs, even if the folder is renamed.

    def view(self, domain: str) -> Path:
        return self.path.parent / self.views[domain] if self.views else self.path

    def read(self) -> Run:
        return Run(self.setup(), read_journal(self.path / JOURNAL_FILE))

    def setup(self) -> Setup:
        return _with_attachments_in(self.path, read_setup(_read_setup(self.path), self.path / SETUP_FILE))

    def save(self, setup: Setup) -> None:
        data = setup_data(setup) | {"views": self.views, "stamp": self.stamp}
        write_whole(self.path / SETUP_FILE, to_json(data, indent=1))

    def journal(self) -> Journal:
        return Journal(self.path / JOURNAL_FILE)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The system frees the lock when its process ends, so a kill leaves none behind."""
        try:
            lock = FileLock(self.path / "run.lock", timeout=0).acquire()
        except Timeout:
            raise InputError(f"Another botwell is writing {self.path}. Wait for it, or stop it.") from None
        except OSError as error:
            raise _unwritable(self.path, error) from error
        with lock:
            yield


def create_folder(run: Run, into: Path) -> RunFolder:
    """Makes new folders for a run, with its setup and the calls that it already has."""
    setup = run.setup
    shown = [domain.id for domain in setup.main_domains if setup.origin != "aggregate"]
    # The dot, which is dropped, keeps a domain called "aggregate" from taking this name.
    whole, *parts = distinct_names(["aggregate.", *shown]).values()
    names = [f"{part}-free" if setup.settings.free else part for part in parts]
    try:
        home, *views = _claim(into, names if len(names) == 1 else [whole, *names])
        folder = RunFolder(
            home, {domain: view.name for domain, view in zip(shown, views, strict=False)}, _stamp_of(home)
        )
        for view in views:
            write_whole(view / SETUP_FILE, to_json({"format_version": FORMAT_VERSION, "part_of": home.name}))
        _save_calls(run, folder.path)
        folder.save(setup)
    except OSError as error:
        raise _unwritable(into, error) from error
    return folder


def write_folder(run: Run, path: Path) -> None:
    """Writes a run in this very folder. A kill part-way leaves it without answers, never with another run's."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path / JOURNAL_FILE).unlink(missing_ok=True)
        RunFolder(path, {}).save(run.setup)
        _save_calls(run, path)
    except OSError as error:
        raise _unwritable(path, error, "--to") from error


def _save_calls(run: Run, folder: Path) -> None:
    """Writes the journal, and copies each image and PDF once."""
    for attachment in {file for question in run.setup.questions for file in question.attachments}:
        copy = folder / attachment.stored_as
        try:
            copy.parent.mkdir(exist_ok=True)
            write_whole(copy, attachment.read())
        except OSError:
            # A run that is made from other runs does without the files that they have lost.
            if run.setup.origin == "run":
                raise
    # The journal keeps one call for each number, and calls that come from elsewhere may share theirs.
    write_whole(folder / JOURNAL_FILE, b"".join(call_json(call) + b"\n" for call in numbered(run.calls)))


def _with_attachments_in(folder: Path, setup: Setup) -> Setup:
    """Points each attachment at the run's own copy."""

    @cache
    def message(stored: Message) -> Message:
        copies = (replace(file, source=folder / file.stored_as) for file in stored.attachments)
        return replace(stored, attachments=tuple(copies))

    def question(stored: Question) -> Question:
        return (
            replace(stored, messages=tuple(map(message, stored.messages))) if stored.attachments else stored
        )

    return setup.with_questions(question)


def _claim(into: Path, names: list[str]) -> list[Path]:
    """Makes folders under a time stamp that no other run has, so that stamps also give the runs' order."""
    into.mkdir(parents=True, exist_ok=True)
    with FileLock(into / ".lock"):
        taken = {path.name[:15] for path in into.iterdir()}
        moment = datetime.now()
        while (stamp := f"{moment:%Y%m%d-%H%M%S}") in taken:
            moment += timedelta(seconds=1)
        paths = [into / f"{stamp}-{name}" for name in names]
        for path in paths:
            path.mkdir(mode=0o700)  # It will hold the user's prompts and the replies.
    return paths


def _unwritable(path: Path, error: OSError, flag: str = "--into") -> InputError:
    return InputError(
        f"Cannot write the results folder {path}: {error.strerror}. Fix that, or name another with {flag}."
    )


def _read_setup(folder: Path) -> dict[str, Any]:
    path = folder / SETUP_FILE
    data = parse_json(read_bytes(path, _MOST_BYTES).decode("utf-8-sig", "replace"), path)
    if not isinstance(data, dict) or "format_version" not in data:
        raise InputError(f"{path} is not a run's settings: it has no format version.")
    check_version(data, path)
    return data


def open_folder(path: Path) -> RunFolder | None:
    """Returns the run that a folder holds or shows, or None where it has no journal within reach."""
    if not (path / SETUP_FILE).is_file():
        return None
    data = _read_setup(path)
    path = path.resolve() if path.name in ("", "..") or path.is_symlink() else path
    # Names from a file never lead out of the folder that the run lies in.
    if "part_of" in data:
        home = path.parent / Path(data["part_of"]).name
        return open_folder(home) if home != path else None
    views = {domain: Path(name).name for domain, name in data.get("views", {}).items()}
    started = re.sub("[-:]", "", str(data.get("started"))).replace(" ", "-")
    return RunFolder(path, views, str(data.get("stamp") or _stamp_of(path) or started))


def read_embedded(path: Path) -> Run | None:
    """Reads the run inside one of our own full_results.json files. Returns None for the original tool's."""
    data = parse_json(read_text(path, _MOST_BYTES), path)
    if not isinstance(data, dict) or "format_version" not in data:
        return None
    check_version(data, path)
    run = read_run(data.get("record"), path)
    return Run(_with_attachments_in(path.parent, run.setup), run.calls)


def result_folders(into: Path) -> list[Path]:
    """Lists the folders that hold or show a run, ours or the original tool's, oldest first."""
    found = {file.parent for name in (SETUP_FILE, FULL_RESULTS_FILE) for file in into.glob(f"*/{name}")}
    return sorted(found, key=lambda path: (_made_at(path), path.name))


def _made_at(path: Path) -> str:
    with suppress(InputError):
        if folder := open_folder(path):
            return folder.stamp
    return _stamp_of(path)


def _stamp_of(path: Path) -> str:
    return stamp[0] if (stamp := _STAMP.match(path.name)) else ""
