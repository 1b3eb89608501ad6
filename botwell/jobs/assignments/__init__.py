"""Extends a setup's record of who answers and who grades."""

from collections.abc import Collection, Sequence

from botwell.errors import InputError
from botwell.jobs.assignments.design import assign
from botwell.jobs.kinds.audit import DAMAGES
from botwell.jobs.kinds.simulated_user import openings
from botwell.record import Assignments, Contestant, Job, Setup, jobs_for
from botwell.wording import listed

__all__ = [
    "assign",
    "check_design",
    "check_graders",
    "pick_audits",
    "with_assignments",
    "with_audits",
    "with_work",
]

MOST_REVIEWS = 500_000
_AUDITED_ANSWERS = 2


def with_assignments(setup: Setup, absent: Collection[str] = ()) -> Setup:
    """Every contestant answers every question that has been asked."""
    settings, writers = setup.settings, [contestant.writer for contestant in setup.contestants]
    most = settings.graders_per_essay or len(setup.graders)
    per_question = sum(min(most, len(set(setup.graders) - {writer})) for writer in writers)
    if (reviews := per_question * sum(len(domain.questions) for domain in setup.domains)) > MOST_REVIEWS:
        raise InputError(
            f"This run would take {reviews:,} reviews, and the limit is {MOST_REVIEWS:,}. "
            "Use --graders K, or fewer models or questions."
        )
    check_graders(setup)
    for domain in setup.domains:
        setup = assign_jobs(setup, [q.id for q in domain.questions], setup.contestants, setup.graders, absent)
    return with_audits(setup)


def with_audits(setup: Setup) -> Setup:
    if not setup.settings.audit:
        return setup
    asked = [q.id for domain in setup.domains if not domain.empathy_only for q in domain.questions]
    ranked = {question: setup.assignments.get(question, {}) for question in asked}
    writers = {contestant.name: contestant.writer for contestant in setup.contestants}
    # An audit that has begun keeps its damages, so that resuming an older run buys no new ones.
    damages = dict.fromkeys(job.damage for job in setup.jobs_of("audit")) or DAMAGES
    return setup.with_jobs(
        Job("audit", grader, question, author, damage=damage)
        for damage in damages
        for grader, answers in pick_audits(setup.audits, ranked, setup.graders, writers).items()
        for question, author in answers
    )


def assign_jobs(
    setup: Setup,
    questions: Sequence[str],
    contestants: Sequence[Contestant],
    graders: Sequence[str],
    absent: Collection[str] = (),
    *,
    shared: bool = False,
) -> Setup:
    """Those contestants answer those questions, for those graders, on top of what is assigned."""
    settings = setup.settings
    if settings.graders_per_essay:  # An answer's few graders should be different models.
        graders = list(dict.fromkeys(_first_name(setup, grader, graders) for grader in graders))
    writers = {c.name: _first_name(setup, c.writer, graders) for c in setup.contestants}
    by_writer = assign(
        {
            q: {writers[name]: panel for name, panel in panels.items()}
            for q, panels in setup.assignments.items()
        },
        questions,
        list(dict.fromkeys(writers[contestant.name] for contestant in contestants)),
        graders,
        per_answer=settings.graders_per_essay,
        self_grading=settings.self_grading,
        seed=settings.seed or 0,
        absent=absent,
        shared=shared,
    )
    models = [c.model for c in contestants if c.model and c.model not in setup.apps]
    assignments = {
        question: {
            c.name: tuple(
                name
                for name in by_writer[question][writers[c.name]]
                if (settings.self_grading and c.model in models) or not setup.are_one_model(name, c.writer)
            )
            for c in contestants
        }
        for question in questions
    }
    identities = [Job("identity", model) for model in models if settings.ask_identity]
    asked = (q for q in setup.questions if q.id in assignments)
    first_messages = [job for question in asked for job in openings(settings.user_model, question)]
    if not any(contestant.model for contestant in contestants):
        first_messages = []
    return setup.with_jobs([*first_messages, *jobs_for(assignments, contestants), *identities])


def _first_name(setup: Setup, model: str, names: Sequence[str]) -> str:
    """Returns the first of the names that stands for this model, which a run may have under several."""
    return next((name for name in names if setup.are_one_model(name, model)), model)


def check_graders(setup: Setup) -> None:
    if setup.settings.reviews:
        writers = [_first_name(setup, c.writer, setup.graders) for c in setup.contestants]
        graders = [_first_name(setup, name, setup.graders) for name in setup.graders]
        check_design(writers, graders, setup.settings.graders_per_essay)


def check_design(authors: Sequence[str], graders: Sequence[str], per_answer: int | None) -> None:
    if ungraded := [author for author in authors if set(graders) <= {author}]:
        raise InputError(
            f"No one but itself, under any name, would grade {listed(dict.fromkeys(ungraded))}. "
            "Name two other models with --judges."
        )
    if per_answer == 1 and any(len(set(graders) - {author}) > 1 for author in authors):
        raise InputError(
            "With --graders 1, an answer's quality cannot be told from its grader's severity. "
            "Use --graders 2 or more, or one judge for all."
        )


def pick_audits(
    existing: dict[str, tuple[tuple[str, str], ...]],
    assignments: Assignments,
    graders: Sequence[str],
    writers: dict[str, str],
) -> dict[str, tuple[tuple[str, str], ...]]:
    """For each grader, the first answers of others that it is to grade, since it needs their real grades too."""
    audits = {}
    for grader in graders:
        picked = list(existing.get(grader, ()))
        spare: list[tuple[str, str]] = []  # of authors already picked, since two styles test more than one
        for question, answers in assignments.items():
            if len(picked) >= _AUDITED_ANSWERS:
                break
            turns = [(panel.index(grader), author) for author, panel in answers.items() if grader in panel]
            for _, author in sorted(turns):
                if writers.get(author, author) != grader:
                    group = spare if any(author == name for _, name in picked) else picked
                    group.append((question, author))
        audits[grader] = tuple(dict.fromkeys(picked + spare))[:_AUDITED_ANSWERS]
    return audits
