"""The files in which a gate tells CI its result. The libraries behind them are loaded late, as they are slow."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from botwell.errors import BotwellError, InputError
from botwell.store.folders import open_folder

if TYPE_CHECKING:
    from botwell.analysis.gate import GateResult
    from botwell.analysis.results import Results


@dataclass(frozen=True)
class GateFiles:
    """Raises InputError, when it is made, for a file that could not be written."""

    junit: Path | None = None
    summary: Path | None = None

    def __post_init__(self) -> None:
        for flag, path in vars(self).items():
            if path:
                nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
                if nearest.is_dir() == (nearest is path) or not os.access(nearest, os.W_OK):
                    raise InputError(f"Cannot write --{flag} {path}. Name a file that you can write to.")
        if self.junit and self.summary and self.junit.resolve() == self.summary.resolve():
            raise InputError("--junit and --summary name the same file. Give each its own.")

    def check_suit(self, run: Path) -> None:
        folder = open_folder(run) if self.junit or self.summary else None
        if folder and not folder.setup().settings.skips_unchanged:
            raise InputError(f"{run} is not a gate's run, so leave --junit and --summary out.")

    def write(self, results: "Results") -> "GateResult | None":
        """Gives what they say. None where the run is no gate."""
        if not results.is_gate:
            return None
        from botwell.analysis.gate import gate_result
        from botwell.reports import gate

        for path, content in ((self.junit, gate.junit), (self.summary, gate.pull_request)):
            try:
                if path:  # in place, since CI may hand over a file that it has mounted or opened
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(content(results), encoding="utf-8", errors="replace")
            except OSError as error:
                raise BotwellError(
                    f"Cannot write {path}: {error.strerror}. `resume` writes it again."
                ) from error
        return gate_result(results)


NO_FILES = GateFiles()
