"""From flags to the domains and questions of a run."""

from argparse import Namespace
from dataclasses import replace

from botwell.analysis.quotients.schemes import SCHEMES
from botwell.errors import InputError
from botwell.imports.imported import as_id
from botwell.inputs.domains import find_domains, load_domain
from botwell.inputs.prompts import read_prompts
from botwell.inputs.rubric import grading_prompt
from botwell.inputs.text import read_text
from botwell.record import Domain, Question
from botwell.reports.messages import warn
from botwell.wording import counted

DEFAULT_DOMAIN = "pol_sci_1"
_RUBRIC_BYTES = 100_000
_BE_BRIEF = "For this run, ignore any length given above: answer in one paragraph of under 80 words."


def chosen_domains(flags: Namespace) -> tuple[Domain, ...]:
    ids = (
        list(find_domains())
        if flags.all_domains
        else flags.domain or ([] if flags.prompts else [DEFAULT_DOMAIN])
    )
    loaded = {domain.id: domain for domain in map(load_domain, ids)}
    domains = [deepened(_unasked(domain), flags.questions or 1) for domain in loaded.values()]
    if flags.prompts:
        own = Domain(
            as_id(flags.prompts.stem),
            flags.prompts.name,
            "Your own prompts.",
            grading_prompt(),
            read_prompts(flags.prompts).questions,
        )
        domains.append(deepened(_unasked(own), flags.questions or "all"))
    if flags.rubric:
        rubric = read_text(flags.rubric, _RUBRIC_BYTES)
        if not rubric.strip():
            raise InputError(
                f"{flags.rubric} is empty. Write what a good answer does, or leave --rubric out."
            )
        domains = [replace(domain, grading_prompt=grading_prompt(rubric)) for domain in domains]
    for extra in (d for d in SCHEMES[flags.quotient or "classic"].extra_domains if d not in loaded):
        companion = replace(load_domain(extra), empathy_only=True)
        domains.append(deepened(_unasked(companion), flags.questions or 1))
    names = [
        name for d in domains for name in (f"domain {d.id}", *(q.id for q in d.questions + d.spare_questions))
    ]
    if len(set(names)) < len(names):
        raise InputError(f"{flags.prompts} shares its name or an id with a domain of this run. Rename it.")
    return tuple(domains)


def deepened(domain: Domain, wanted: int | str) -> Domain:
    """The domain with that many of its questions asked, or 'all'. None that was asked is taken back."""
    available = domain.questions + domain.spare_questions
    number = wanted if isinstance(wanted, int) else len(available)
    if number > len(available) and not domain.empathy_only:
        warn(f"{domain.id} has only {counted(len(available), 'question')}.")
    number = max(number, len(domain.questions))
    return replace(domain, questions=available[:number], spare_questions=available[number:])


def with_short_answers(domain: Domain) -> Domain:
    def brief(question: Question) -> Question:
        *earlier, last = question.messages
        return replace(question, messages=(*earlier, replace(last, content=f"{last.content}\n\n{_BE_BRIEF}")))

    return replace(
        domain,
        questions=tuple(map(brief, domain.questions)),
        spare_questions=tuple(map(brief, domain.spare_questions)),
    )


def _unasked(domain: Domain) -> Domain:
    return replace(domain, questions=(), spare_questions=domain.questions)
