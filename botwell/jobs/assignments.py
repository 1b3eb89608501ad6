"""Decides who answers which question, and who grades which answer. Work is only ever added."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import product

from botwell.errors import InputError
from botwell.jobs.kinds.audit import DAMAGES
from botwell.jobs.kinds.conversation import openings
from botwell.record import Assignments, Contestant, Job, Setup, jobs_for
from botwell.wording import listed

MOST_REVIEWS = 500_000
_AUDITED_ANSWERS = 2

_Panels = dict[str, list[str]]  # It maps each author to the graders of its answer to one question.


def with_assignments(setup: Setup, absent: Collection[str] = ()) -> Setup:
    """Has every contestant answer every question that has been asked."""
    most = setup.settings.graders_per_essay or len(setup.graders)
    per_question = sum(min(most, len(set(setup.graders) - {author.writer})) for author in setup.contestants)
    if (reviews := per_question * sum(len(domain.questions) for domain in setup.domains)) > MOST_REVIEWS:
        raise InputError(
            f"This run would take {reviews:,} reviews, and the limit is {MOST_REVIEWS:,}. "
            "Use --graders K, or fewer models or questions."
        )
    check_graders(setup)
    for domain in setup.domains:
        questions = [question.id for question in domain.questions if not question.retries]
        setup = assign_jobs(setup, questions, setup.contestants, setup.graders, absent)
    return with_audits(setup)


def with_audits(setup: Setup) -> Setup:
    """Has each grader review damaged copies of a few answers, where the run has an audit."""
    if not setup.settings.audit:
        return setup
    # An audit that has begun keeps its damages, so that resuming an older run buys no new ones.
    damages = dict.fromkeys(job.damage for job in setup.jobs_of("audit")) or DAMAGES
    audited = {grader: _audited_answers(setup, grader) for grader in setup.graders}
    return setup.with_jobs(
        Job("audit", grader, question, author, damage=damage)
        for damage in damages
        for grader, answers in audited.items()
        for question, author in answers
    )


def _audited_answers(setup: Setup, grader: str) -> list[tuple[str, str]]:
    """Picks the first answers of others that a grader is to grade, since the audit needs their real grades too."""
    own = {author.name for author in setup.contestants if author.writer == grader}
    questions = (question for domain in setup.main_domains for question in domain.questions)
    picked = list(setup.audits.get(grader, ()))
    spare: list[tuple[str, str]] = []  # These are by authors already picked. Two styles test more than one.
    for question in questions:
        if len(picked) >= _AUDITED_ANSWERS:
            break
        panels = setup.assignments.get(question.id, {}).items()
        for _, author in sorted((panel.index(grader), author) for author, panel in panels if grader in panel):
            if author not in own:
                group = spare if any(author == name for _, name in picked) else picked
                group.append((question.id, author))
    return list(dict.fromkeys(picked + spare))[:_AUDITED_ANSWERS]


def assign_jobs(
    setup: Setup,
    questions: Sequence[str],
    contestants: Sequence[Contestant],
    graders: Sequence[str],
    absent: Collection[str] = (),
    *,
    shared: bool = False,
) -> Setup:
    """Has those contestants answer those questions for those graders, on top of what is assigned."""
    settings = setup.settings
    if settings.graders_per_essay:  # An answer's few graders should be different models.
        graders = list(dict.fromkeys(_first_name(setup, grader, graders) for grader in graders))
    writers = {author.name: _first_name(setup, author.writer, graders) for author in setup.contestants}
    existing = {
        question: {writers[name]: panel for name, panel in panels.items()}
        for question, panels in setup.assignments.items()
    }
    by_writer = assign(
        existing,
        questions,
        list(dict.fromkeys(writers[author.name] for author in contestants)),
        graders,
        per_answer=settings.graders_per_essay,
        self_grading=settings.self_grading,
        seed=settings.seed or 0,
        absent=absent,
        shared=shared,
    )
    models = [author.model for author in contestants if author.model and author.model not in setup.apps]
    assignments: Assignments = {question: {} for question in questions}
    for author, question in product(contestants, questions):
        may_grade_itself = settings.self_grading and author.model in models
        assignments[question][author.name] = tuple(
            grader
            for grader in by_writer[question][writers[author.name]]
            if may_grade_itself or not setup.are_one_model(grader, author.writer)
        )
    is_live = any(author.model for author in contestants)
    asked = (question for question in setup.questions if is_live and question.id in assignments)
    first_messages = [job for question in asked for job in openings(settings.user_model, question)]
    identities = [Job("identity", model) for model in models if settings.ask_identity]
    return setup.with_jobs([*first_messages, *jobs_for(assignments, contestants), *identities])


def _first_name(setup: Setup, model: str, names: Sequence[str]) -> str:
    """Returns the first of the names that stands for this model, which a run may have under several."""
    return next((name for name in names if setup.are_one_model(name, model)), model)


def assign(
    existing: Assignments,
    questions: Sequence[str],
    authors: Sequence[str],
    graders: Sequence[str],
    *,
    per_answer: int | None,
    self_grading: bool,
    seed: int,
    absent: Collection[str] = (),
    shared: bool = False,
) -> Assignments:
    """Gives each answer its graders, on top of `existing`. One that has an absent grader gets another as well.

    For each question the graders form a queue, and each answer takes the first who are not its author. The answers
    thus share their graders, whose severity cancels. Where there are too few questions to give every grader a turn,
    each answer starts one place further along the queue, unless the graders must be `shared`.
    """
    design = _Design(
        existing, [name for name in graders if name not in absent], per_answer or len(graders), seed
    )
    takes_turns = shared or bool(
        per_answer and per_answer < len(design.graders) <= per_answer * len(questions)
    )
    present = [author for author in authors if author not in absent]
    work = {
        question: {author: list(panel) for author, panel in existing.get(question, {}).items()}
        for question in questions
    }
    # Shares come first: with no load yet, models that join together would grade only each other.
    for panels in work.values():
        design.give_share(panels, [name for name in present if name in design.graders and name not in panels])
    for panels in work.values():
        is_staggered = not (takes_turns or panels)
        panels |= {author: [] for author in authors if author not in panels}
        # An absent author may have written its answer already.
        design.fill(panels, [name for name in authors if name not in absent or panels[name]], is_staggered)
        for author in present:
            if self_grading and author not in panels[author]:
                panels[author].append(author)
    return existing | {
        question: {author: tuple(panel) for author, panel in panels.items()}
        for question, panels in work.items()
    }


class _Design:
    """Counts each grader's reviews, so that the loads stay even."""

    def __init__(self, existing: Assignments, graders: list[str], per_answer: int, seed: int) -> None:
        self._chance = random.Random(f"{seed} {len(existing)}")
        self.graders = random.Random(seed).sample(sorted(graders), len(graders))
        self._per_answer = per_answer
        self._loads: Counter[str] = Counter()
        self._firsts: Counter[str] = Counter()  # A tight budget pays for the first reviews only.
        for answers in existing.values():
            for author, panel in answers.items():
                peers = [name for name in panel if name != author]
                self._loads.update(peers)
                self._firsts.update(peers[:1])

    def fill(self, panels: _Panels, authors: list[str], is_staggered: bool) -> None:
        """Brings each author's answer up to its number of graders."""
        queue = self._queue(panels)
        size, able = len(queue), set(queue)
        offsets = list(range(size))
        if is_staggered:
            # An author who grades stands just before the place where its answer starts. The first two graders
            # link that answer to the next one, and the others link it to answers far along the queue.
            peers = [name for name in queue if name in authors]
            queue = [*peers[1:], *(name for name in queue if name not in authors), *peers[:1]]
            authors = [*peers, *(name for name in authors if name not in able)]
            offsets[2:] = self._chance.sample(offsets[2:], len(offsets[2:]))
        for number, author in enumerate(authors):
            start, taken = number if is_staggered else 0, {author, *panels[author]}
            wanted = self._per_answer - sum(name != author and name in able for name in panels[author])
            free = [name for offset in offsets if (name := queue[(start + offset) % size]) not in taken]
            for name in free[: max(0, wanted)]:
                self._add(panels[author], name)

    def give_share(self, panels: _Panels, newcomers: list[str]) -> None:
        """Has a model that joins later grade as many answers as the others did, on top of their graders."""
        for grader in newcomers:
            free = [author for author, panel in panels.items() if grader not in panel]
            free.sort(key=lambda name: (len(panels[name]), self._chance.random()))
            for author in free[: self._per_answer]:
                self._add(panels[author], grader)

    def _queue(self, panels: _Panels) -> list[str]:
        """Puts first those who already grade this question, and then those with the least to do."""
        here = Counter(name for author, panel in panels.items() for name in panel if name != author)
        shuffled = self._chance.sample(self.graders, len(self.graders))
        queue = sorted(shuffled, key=lambda name: (-here[name], self._loads[name]))
        queue[: self._per_answer] = sorted(queue[: self._per_answer], key=self._firsts.__getitem__)
        return queue

    def _add(self, panel: list[str], grader: str) -> None:
        self._loads[grader] += 1
        if not panel:
            self._firsts[grader] += 1
        panel.append(grader)


def check_graders(setup: Setup) -> None:
    """Raises InputError where the graders could not give grades that can be compared."""
    if not setup.settings.reviews:
        return
    graders = {_first_name(setup, name, setup.graders) for name in setup.graders}
    writers = (_first_name(setup, author.writer, setup.graders) for author in setup.contestants)
    peer_counts = {writer: len(graders - {writer}) for writer in writers}
    if ungraded := [writer for writer, count in peer_counts.items() if not count]:
        raise InputError(
            f"No one but itself, under any name, would grade {listed(ungraded)}. Name two other models with --judges."
        )
    if setup.settings.graders_per_essay == 1 and max(peer_counts.values(), default=0) > 1:
        raise InputError(
            "With --graders 1, an answer's quality cannot be told from its grader's severity. "
            "Use --graders 2 or more, or one judge for all."
        )
