"""The search for a better system prompt, as far as it has come. These fields are part of the file format."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Trial:
    """In a trial, several prompts answer the same questions of the working half. Each prompt is a contestant."""

    contestants: tuple[str, ...]
    questions: tuple[str, ...]


@dataclass(frozen=True)
class Rewrite:
    """A rewrite is one request for a better prompt. Its job's `part` is its place in the search."""

    parent: str  # the contestant whose prompt is rewritten
    examples: tuple[str, ...]  # the questions whose answers the writer is shown
    contestant: str = ""  # that answers with the new prompt
    dropped: str = ""  # why the new prompt was not tried


@dataclass(frozen=True)
class Search:
    """The run's first contestant has the user's prompt, and the others have rewrites of it."""

    folds: tuple[tuple[str, ...], ...]  # the ids of the working half, in two parts
    held_out: tuple[str, ...]
    most_repeats: int = 3  # of a held-out question
    stage: Literal["trying", "writing", "proving", "ended"] = "trying"
    writers: tuple[str, ...] = ()  # The strongest is first, and the others stand in if it fails.
    trials: tuple[Trial, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    finalist: str | None = None
    used_before: tuple[str, ...] = ()  # the folders of earlier searches with these held-out questions
    race_flags: tuple[str, ...] = ()  # for `pick`, to race the new prompt against the model used today

    @property
    def working(self) -> frozenset[str]:
        return frozenset(question for fold in self.folds for question in fold)
