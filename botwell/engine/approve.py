"""`approve`: keeps a run's prompts and answers in one small folder, for gates to compare later answers with."""

from dataclasses import replace
from pathlib import Path

from botwell.analysis.collect import NOT_ASKED, Answer, collect, ranked_domains
from botwell.engine.spec import RunSpec
from botwell.engine.stored import active_graders, chosen_folder, finalists, open_run
from botwell.errors import InputError
from botwell.record import Run, Setup
from botwell.record.setup import Untested
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import FULL_RESULTS_FILE, JOURNAL_FILE, SETUP_FILE, open_folder, write_folder
from botwell.wording import counted, listed

# A gate has old and new answers graded afresh, so it needs no review.
_KEPT_KINDS = ("essay", "check", "opening", "notes")


def approve_run(spec: RunSpec, reporter: ProgressReporter) -> Path:
    source, to = chosen_folder(spec), spec.to
    run = open_run(source)
    answers = _answers(run, source, reporter)
    approval = _reduced(run, answers)
    _write(approval, to)
    reporter.say(
        f"Approved {source}: {counted(len(answers), 'answer')} of {listed(approval.setup.authors)}, "
        f"to {counted(len(approval.setup.originals), 'question')}."
    )
    if failed := sum(bool(answer.auto_fail) for answer in answers):
        reporter.warn(f"{failed:,} of them crashed or failed a check. A gate will let those fail again.")
    reporter.say(f"{to} holds the prompts and answers in full, so commit it only where those may be read.")
    return to


def _answers(run: Run, source: Path, reporter: ProgressReporter) -> list[Answer]:
    """Returns the answers to approve: a gate's new ones, and in a race those of the finalists."""
    names = {contestant.name for contestant in finalists(run.setup)}
    samples = collect(run, ranked_domains(run))
    due = [answer for answer in samples.answers if answer.author in names]
    if run.setup.settings.is_race:
        due = [answer for answer in due if answer.why_missing != NOT_ASKED]
    whole = [answer for answer in due if (answer.call or answer.failure) and not answer.why_missing]
    lacking = (names - {answer.author for answer in whole}) | {a.author for a in due if a.why_missing}
    # Approving a gate that lost answers to an outage would drop the ones that are approved today.
    if not whole or (lacking and (run.setup.stop or run.setup.settings.skips_unchanged)):
        raise InputError(
            f"{source} lacks answers. Finish it with `botwell resume`, or name another run's folder."
        )
    if lacking:
        reporter.warn(
            f"Answers of {listed(sorted(lacking))} are missing, and no gate can test what is not approved."
        )
    return whole


def _reduced(run: Run, answers: list[Answer]) -> Run:
    """Keeps these answers, their questions, and what a gate needs to ask and grade them again."""
    setup, kept = run.setup, {(answer.question, answer.author) for answer in answers}
    authors, questions = {author for _, author in kept}, {question for question, _ in kept}
    questions |= {
        question.copy_of for question in setup.questions if question.copy_of and question.id in questions
    }
    kept |= {(question, "") for question in questions}
    domains = tuple(
        replace(
            domain,
            questions=tuple(replace(q, approved_messages=()) for q in domain.questions if q.id in questions),
            spare_questions=(),
        )
        for domain in ranked_domains(run)
    )
    sources = {option: words for option, words in setup.sources.items() if option not in ("junit", "summary")}
    if any(domain.spare_questions for domain in setup.domains):
        sources["questions"] = (str(len(questions)),)
    approval = replace(
        setup.with_settings(
            policy="classic", skips_unchanged=False, writes_questions=False, baseline=None, audit=False
        ),
        contestants=tuple(contestant for contestant in setup.contestants if contestant.name in authors),
        graders=tuple(active_graders(run)),
        domains=domains,
        jobs=tuple(
            job for job in setup.jobs if job.kind in _KEPT_KINDS and (job.question, job.author) in kept
        ),
        rounds=(),
        ratings=(),
        left_out={},
        stop=None,
        origin="approval",
        sources=sources,
        changed=(),
        untested=Untested(),
    )
    calls = (c for c in run.calls if c.key.kind in _KEPT_KINDS and (c.key.question, c.key.author) in kept)
    return Run(approval, tuple(calls))


def _write(approval: Run, to: Path) -> None:
    """Replaces the files of an earlier approval, and no others."""
    before = folder.setup() if (folder := open_folder(to)) else None
    has_run = any((to / name).exists() for name in (SETUP_FILE, JOURNAL_FILE, FULL_RESULTS_FILE))
    if to.is_file() or (has_run and not (before and before.origin == "approval")):
        raise InputError(
            f"{to} holds something that `approve` did not write. Move it, or name another with --to."
        )
    write_folder(approval, to)
    if before:
        for name in _attachments(before) - _attachments(approval.setup):
            (to / name).unlink(missing_ok=True)


def _attachments(setup: Setup) -> set[str]:
    return {file.stored_as for question in setup.questions for file in question.attachments}
