"""The user's apps, tools and checks. They come from the command alone, so a run folder never makes code run."""

import shlex
from dataclasses import replace

from botwell.engine.option_values import FunctionSource
from botwell.engine.spec import RunSpec
from botwell.errors import BotwellError, InputError
from botwell.providers.apps import App
from botwell.providers.base import Provider
from botwell.providers.checker import Checker, CheckFunction
from botwell.providers.tools import LiveTools
from botwell.providers.user_code import Code
from botwell.record import CHECKS_MODEL, FUNCTION, TOOLS_MODEL, Contestant, Run, Setup
from botwell.runners import CodeError
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import listed

_TOOLS, _CHECKS = TOOLS_MODEL.name, CHECKS_MODEL.name
_IN_WORDS = {_TOOLS: "the tools", _CHECKS: "the checks"}
_NEVER_RUNS = "a run folder never makes code run"


class UserCode:
    def __init__(self, spec: RunSpec) -> None:
        self._apps = {source.name: App(source.name, _code(source)) for source in spec.app}
        self._checks = {source.name: CheckFunction(_code(source)) for source in spec.check_functions}
        self._state_checks = [check.code for check in self._checks.values() if "state" in check.arguments]
        self._toolbox = None
        self.providers: dict[str, Provider] = dict(self._apps)
        self._digests = {name: app.code.digest for name, app in self._apps.items()}
        if spec.tools:
            code = Code(spec.tools.resolve())
            beside = [
                str(check.code.function) for check in self._checks.values() if check.code.path == code.path
            ]
            # A check that was passed from Python cannot move to the tools' process, so they run in this one.
            in_process = any(check.path is None for check in self._state_checks)
            self.providers[_TOOLS] = self._toolbox = LiveTools(code, beside, in_process=in_process)
            self._digests[_TOOLS] = code.digest
        if self._checks:
            self.providers[_CHECKS] = Checker(self._checks, self._toolbox)
            self._digests[_CHECKS] = " ".join(sorted(check.code.digest for check in self._checks.values()))

    @property
    def reads_rows(self) -> bool:
        functions: list[App | CheckFunction] = [*self._apps.values(), *self._checks.values()]
        has_setup = self._toolbox is not None and self._toolbox.has_setup
        return has_setup or any("row" in function.arguments for function in functions)

    def joined_to(self, setup: Setup) -> Setup:
        """Adds the apps as contestants, and the tools."""
        models = [*setup.models, *(app.model for app in self._apps.values())]
        if self._toolbox:
            models.append(TOOLS_MODEL)
            setup = setup.with_settings(tools=self._toolbox.tools)
        apps = (Contestant(name, name) for name in self._apps)
        return replace(setup, models=tuple(models), contestants=(*apps, *setup.contestants))

    def for_new_run(self, run: Run, reporter: ProgressReporter) -> Run:
        """Returns the run with the digests of its code. Raises InputError where that code cannot serve it."""
        setup = run.setup
        self._require_checks(setup)
        if unused := self._checks.keys() - _function_names(setup):
            raise InputError(
                f"Every row has a check of its own, so {listed(unused)} would mark nothing. Drop one."
            )
        if self._is_changed(_TOOLS, setup.digests):
            raise InputError(
                "These tools have changed since that run, so its state cannot be rebuilt. Restore them."
            )
        if self.reads_rows and not any(question.row for question in setup.questions):
            reporter.warn("No rows are stored here, so `row` holds only id, prompt, reference and category.")
        self._try_setup(setup, reporter)
        stale = {contestant.name for contestant in setup.contestants if self._marks_again(contestant, run)}
        calls = (call for call in run.calls if call.key.kind != "check" or call.key.author not in stale)
        return Run(replace(setup, digests=setup.digests | self._digests), tuple(calls))

    def for_resume(self, run: Run) -> Setup:
        """Returns the setup with today's digests. Raises InputError unless this is the code that the run began with."""
        setup = run.setup
        supplied = {call.key.author for call in run.calls if call.key.kind == "essay" and call.supplied}
        models_answer = any(
            c.model not in (None, *setup.apps) and c.name not in supplied for c in setup.contestants
        )
        lacks_tools = models_answer and setup.settings.tools and not self._toolbox
        if lacks_tools or set(setup.apps) - self.providers.keys():
            flags = shlex.join(setup.code_flags) or "its --app or --tools"
            raise InputError(f"Give {flags} again to resume this run: {_NEVER_RUNS}.")
        self._require_checks(setup)
        if unknown := {*self._apps, *self._checks} - {*setup.apps, *_function_names(setup)}:
            raise InputError(f"This run has no app or check {listed(sorted(unknown))}. Leave it out.")
        # Code that has given no result yet may be mended.
        used = {c.model for c in run.calls if not c.is_from_file and (not c.error or c.fails_answer)}
        changed = {name for name in used if self._is_changed(name, setup.digests)}
        if self._toolbox and self._toolbox.tools != setup.settings.tools:
            changed.add(_TOOLS)
        if changed:
            raise InputError(
                f"The code of {listed(_IN_WORDS.get(name, name) for name in sorted(changed))} has changed since this "
                "run began. Restore it, or start a new run. For a new check alone, use `regrade --check`."
            )
        return replace(setup, digests=setup.digests | self._digests)

    def changed_since(self, setup: Setup) -> list[str]:
        """Names the apps, tools and checks whose code differs from that run's."""
        changed = (name for name in self._digests if self._is_changed(name, setup.digests))
        return [f"the code of {_IN_WORDS.get(name, name)}" for name in changed]

    def _is_changed(self, name: str, digests: dict[str, str]) -> bool:
        return name in digests and name in self._digests and digests[name] != self._digests[name]

    def _require_checks(self, setup: Setup) -> None:
        keeps_results = setup.settings.policy == "regrade" and "check" not in setup.sources
        if not keeps_results and (missing := sorted(_function_names(setup) - self._checks.keys())):
            places = setup.sources.get("check functions") or [f"FILE.py:{name}" for name in missing]
            flags = " ".join(f"--check {shlex.quote(place)}" for place in places)
            raise InputError(f"Give {flags} again: {_NEVER_RUNS}.")
        if self._state_checks and not (self._toolbox and setup.settings.tools):
            raise InputError(
                "A check that takes `state` needs the tools that left that state. Give --tools FILE.py."
            )

    def _try_setup(self, setup: Setup, reporter: ProgressReporter) -> None:
        """Tries `setup(row)` before money is spent. It must work, and share no state between conversations."""
        if not (self._toolbox and setup.questions and (self._toolbox.has_setup or self._state_checks)):
            return
        question = setup.questions[0]
        try:
            shared = self._toolbox.shared_files(question, setup.settings.timeout)
        except (CodeError, TimeoutError, BotwellError) as error:
            raise InputError(f"The tools' setup fails on question {question.id}: {error}") from None
        if self._state_checks and shared:
            raise InputError(
                f"Every conversation would share {listed(shared)}, so one could pass on another's work. "
                "Use ':memory:' or a temporary file, or open it read-only."
            )
        if self._state_checks:
            reporter.say(
                "Each conversation has its own copy of the tools' variables, but files and servers are shared."
            )

    def _marks_again(self, contestant: Contestant, run: Run) -> bool:
        """Tells whether an earlier run's answers are checked anew. Only that run's tools can rebuild their state."""
        if not (contestant.written_by and self._state_checks):
            return bool(contestant.written_by)
        if not self._is_changed(_TOOLS, contestant.digests):
            return self._is_changed(_CHECKS, contestant.digests)
        if not any(call.key.kind == "check" and call.key.author == contestant.name for call in run.calls):
            raise InputError(
                f"{contestant.file} had other tools and another check, so the state that its answers left is unknown. "
                "First run `regrade` on it, with this --check and its own --tools."
            )
        return False


def _code(source: FunctionSource) -> Code:
    return Code(source.path and source.path.resolve(), source.function)


def _function_names(setup: Setup) -> set[str]:
    return {check.expected for q in setup.questions for check in q.checks if check.kind == FUNCTION}
