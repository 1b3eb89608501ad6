"""How a run was made."""

import json
from collections import Counter
from collections.abc import Iterable

from botwell.analysis.results import Results
from botwell.models.efforts import grading_effort
from botwell.providers.chat_completions import effort_fields
from botwell.record import IN_PROCESS, OPENROUTER, Model, Question, Settings, Setup
from botwell.reports.document import Block, Table, number
from botwell.reports.scale import scale_of
from botwell.reports.verdict.notes import limits_set, writers_advantage
from botwell.wording import counted, grouped, listed


def started(results: Results) -> str:
    """Returns when the run began or, for one imported domain, when its source did."""
    domain, *others = results.domains
    return (domain.source and not others and domain.source.timestamp) or results.run.setup.started


def sources(results: Results) -> list[str]:
    """Says where questions, notes and answers came from, if not from the user and from this run's calls."""
    lines = []
    if writers := dict.fromkeys(asked.written_by or "" for asked in written_questions(results)):
        lines.append(
            f"The questions were written by {listed(writers)}, and may be unlike your real work. "
            "They are in prompts.csv, to edit and to reuse with --prompts."
        )
    if dropped := results.dropped_questions:
        lines.append(f"Dropped as unusable or repeated: {counted(dropped, 'written prompt')}.")
    if noted := results.notes_writers:
        asked = counted(len(results.samples.clusters), "question")
        lines.append(
            f"Models wrote notes for the graders of {noted.total():,} of {asked}: "
            f"{_tally(noted.elements())}. Notes can be wrong. They are in prompts.csv, to correct "
            "and to reuse with --prompts."
        )
    lines += [said for said, is_found in writers_advantage(results) if not is_found]
    chosen = {job.model for job in results.run.setup.jobs if job.kind in ("write", "notes")}
    if any(model.name in chosen and model.quality_index is not None for model in results.run.setup.models):
        lines.append(
            "The choice of writers used the Intelligence Index of Artificial Analysis, from OpenRouter's catalogue."
        )
    if supplied := [f"{c.name} ({c.file})" for c in results.run.setup.contestants if c.file]:
        lines.append(
            f"Answers were supplied for {listed(supplied)}. Their costs and latencies are the file's own, "
            "and no part of this run's spending."
        )
    return lines


def role(results: Results) -> str:
    """Returns the instruction that came before every question, or nothing if all answers came from files."""
    setup = results.run.setup
    return setup.settings.role if any(contestant.model for contestant in setup.contestants) else ""


def briefing(results: Results) -> dict[str, str]:
    """Returns, by title, the texts that came before every question."""
    texts = {"What every model was told first": role(results)}
    sheets = {turn.text for q in written_questions(results) for turn in q.system_messages}
    if len(sheets) == 1:
        inventors = listed(job.model for job in results.run.setup.jobs_of("facts")[-1:])
        texts[f"The sheet of facts, invented by {inventors or 'a model'}"] = sheets.pop()
    return {title: text for title, text in texts.items() if text}


def settings_shown(results: Results) -> dict[str, object]:
    """Returns the settings by their labels, without those that do not apply."""
    setup, settings = results.run.setup, results.run.setup.settings
    files = dict.fromkeys(domain.source.file for domain in results.domains if domain.source)
    user, margin = settings.user_model, scale_of(results).bound(settings.margin)
    shown = {
        "Date": started(results),
        "Botwell version": setup.version,
        "Quotient": results.shows_quotient and settings.quotient,
        "Weights": ":".join(f"{weight:g}" for weight in settings.weights or ()),
        "Task": settings.task,
        "Baseline": settings.baseline,
        "Margin": f"{margin} grade points" if results.has_graders else margin,
        "Limits": limits_set(results),
        "Answers a month": settings.volume and f"{settings.volume:,}",
        "Privacy": setup.origin == "run" and settings.privacy,
        "Simulated user": user and f"{user}, for at most {settings.max_turns} turns",
        "Source": ", ".join(setup.source_folders or files),
        **(_settings_of_calls(settings) if setup.origin == "run" else {}),
    }
    return {label: value for label, value in shown.items() if value}


def _settings_of_calls(settings: Settings) -> dict[str, object]:
    grading = {
        "Graders an answer": settings.graders_per_essay
        or ("set by the race" if settings.choose_graders else "all"),
        "Self-grading": "yes" if settings.self_grading else "no",
        "Audit": "yes" if settings.audit else "no",
    }
    return {
        **(grading if settings.reviews else {"Reviews": "none"}),
        "Seed": "none" if settings.seed is None else str(settings.seed),
        "Token limit": settings.max_tokens or "automatic",
        "Budget": "none" if settings.budget is None else f"${settings.budget:g}",
        "Cache": "on" if settings.use_cache else "off",
        "Time-out": f"{settings.timeout:g} s",
        "Attempts a call": settings.attempts,
    }


def contestants_table(results: Results) -> Table:
    """Returns who is behind each contestant. It has rows only where some contestant is more than a bare model."""
    contestants = results.run.setup.contestants
    rows = [
        [contestant.name, contestant.model or f"the file {contestant.file}", contestant.system or "none"]
        for contestant in contestants
        if any(other.system or other.file for other in contestants)
    ]
    return Table(["Contestant", "Answers from", "System prompt"], rows)


def models_table(results: Results) -> Block:
    setup = results.run.setup
    replies = [call for call in results.run.calls if not call.error]
    served = grouped((call.model, call.served_model) for call in replies if call.served_model)
    hosts = grouped((call.model, call.host) for call in replies if call.host)
    table = Table.of(
        {
            "Model": model.name,
            "Asked for": model.model_id,
            "Served as": ", ".join(dict.fromkeys(served.get(model.name, ["not stated"]))),
            "Server": {OPENROUTER: "OpenRouter", IN_PROCESS: "in process"}.get(model.server, model.server),
            "Hosts (replies)": _tally(hosts[model.name]) if model.name in hosts else number(None),
            "Parameters": _parameters(setup, model) or "defaults",
        }
        for model in setup.models
        if model.model_id
    )
    return table.without_unknown() if table.rows else "The source does not record model ids or prompts."


def _tally(names: Iterable[str]) -> str:
    return listed(f"{name} ({count:,})" for name, count in Counter(names).items())


def _parameters(setup: Setup, model: Model) -> str:
    effort = effort_fields(model, grading_effort(model, setup.settings.grading_effort))
    params = {
        "": model.params,
        "when answering: ": next((c.params for c in setup.contestants if c.model == model.name), None),
        "when grading: ": effort | model.grading_params,
    }
    return "; ".join(lead + json.dumps(fields) for lead, fields in params.items() if fields)


def written_questions(results: Results) -> list[Question]:
    """Returns the questions that models wrote, whether or not they were asked."""
    return [q for domain in results.domains for q in domain.all_questions if q.written_by and not q.copy_of]
