"""How a run was made."""

import json

from botwell.analysis.results import Results
from botwell.models.efforts import grading_effort
from botwell.providers.chat_completions import effort_fields
from botwell.record import IN_PROCESS, OPENROUTER, Question
from botwell.reports.document import Block, Cell, Table
from botwell.wording import counted, listed


def started(results: Results) -> str:
    """An imported domain has a time of its own."""
    domain, *others = results.domains
    return (domain.source and not others and domain.source.timestamp) or results.run.setup.started


def sources(results: Results) -> list[str]:
    """Where questions, notes and answers came from, if not from the user and from this run's calls."""
    lines = []
    if writers := dict.fromkeys(asked.written_by or "" for asked in written_questions(results)):
        lines.append(
            f"The questions were written by {listed(writers)}, and may be unlike your real work. "
            "They are in prompts.csv, to edit and to reuse with --prompts."
        )
    if dropped := results.dropped_questions:
        lines.append(f"Dropped as unusable or repeated: {counted(dropped, 'written prompt')}.")
    if noted := results.notes_writers:
        shares = listed(f"{writer} ({count:,})" for writer, count in noted.items())
        asked = counted(len(results.samples.clusters), "question")
        lines.append(
            f"Models wrote notes for the graders of {noted.total():,} of {asked}: "
            f"{shares}. Notes can be wrong. They are in prompts.csv, to correct and to reuse with --prompts."
        )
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
    """Whoever wrote supplied answers was not told it."""
    setup = results.run.setup
    return setup.settings.role if any(each.model for each in setup.contestants) else ""


def briefing(results: Results) -> dict[str, str]:
    """By title, the texts that came before every question."""
    texts = {"What every model was told first": role(results)}
    calls = (call for call in results.run.calls if call.key.kind == "facts" and not call.error)
    inventors = listed(dict.fromkeys(call.key.model for call in calls))
    sheets = {turn.text for q in written_questions(results) for turn in q.messages if turn.role == "system"}
    if len(sheets) == 1:
        texts[f"The sheet of facts, invented by {inventors}" if inventors else "The sheet of facts"] = (
            sheets.pop()
        )
    return {title: text for title, text in texts.items() if text}


def settings_table(results: Results) -> Table:
    setup = results.run.setup
    settings = setup.settings
    rows: list[list[Cell]] = [
        ["Date", started(results)],
        ["Botwell version", setup.version],
        ["Quotient", settings.quotient],
    ]
    if settings.weights:
        rows.append(["Weights", ":".join(f"{weight:g}" for weight in settings.weights)])
    if settings.task:
        rows.append(["Task", settings.task])
    if settings.baseline:
        rows.append(["Baseline", settings.baseline])
    rows.append(["Margin", f"{settings.margin:g} grade points"])
    if settings.max_latency is not None:
        rows.append(["Limit on time", f"{settings.max_latency:g} s at the 95th percentile"])
    if settings.max_cost is not None:
        rows.append(["Limit on cost", f"${settings.max_cost:g} for 1,000 answers"])
    if settings.user_model:
        rows.append(["Simulated user", f"{settings.user_model}, for at most {settings.max_turns} turns"])
    files = [domain.source.file for domain in results.samples.domains if domain.source]
    rows += [["Source", name] for name in setup.source_folders or dict.fromkeys(files)]
    if setup.origin == "run":
        grading = {
            "Graders an answer": settings.graders_per_essay
            or ("set by the race" if settings.choose_graders else "all"),
            "Self-grading": "yes" if settings.self_grading else "no",
            "Audit": "yes" if settings.audit else "no",
        }
        chosen = (grading if settings.reviews else {"Reviews": "none"}) | {
            "Seed": "none" if settings.seed is None else settings.seed,
            "Token limit": settings.max_tokens or "automatic",
            "Budget": "none" if settings.budget is None else f"${settings.budget:g}",
            "Cache": "on" if settings.use_cache else "off",
            "Time-out": f"{settings.timeout:g} s",
            "Attempts a call": settings.attempts,
        }
        rows += [[name, str(value)] for name, value in chosen.items()]
    return Table(["Setting", "Value"], rows)


def contestants_table(results: Results) -> Table:
    """It has rows only where some contestant is more than a bare model."""
    contestants = results.run.setup.contestants
    rows = [
        [each.name, each.model or f"the file {each.file}", each.system or "none"]
        for each in contestants
        if any(other.system or other.file for other in contestants)
    ]
    return Table(["Contestant", "Answers from", "System prompt"], rows)


def models_table(results: Results) -> Block:
    answering = {each.model: each.params for each in results.run.setup.contestants}
    wanted = results.run.setup.settings.grading_effort
    served: dict[str, dict[str, None]] = {}
    for call in results.run.calls:
        if call.served_model and not call.error:
            served.setdefault(call.model, {})[call.served_model] = None
    rows: list[list[Cell]] = [
        [
            model.name,
            model.model_id,
            ", ".join(served.get(model.name, ["not stated"])),
            {OPENROUTER: "OpenRouter", IN_PROCESS: "in process"}.get(model.server, model.server),
            "; ".join(
                lead + json.dumps(params)
                for lead, params in (
                    ("", model.params),
                    ("when answering: ", answering.get(model.name)),
                    (
                        "when grading: ",
                        effort_fields(model, grading_effort(model, wanted)) | model.grading_params,
                    ),
                )
                if params
            )
            or "defaults",
        ]
        for model in results.run.setup.models
        if model.model_id
    ]
    if not rows:
        return "The source does not record model ids or prompts."
    return Table(["Model", "Asked for", "Served as", "Server", "Parameters"], rows)


def written_questions(results: Results) -> list[Question]:
    """Those that models wrote, asked or not."""
    return [
        q for domain in results.domains for q in domain.questions + domain.spare_questions if q.written_by
    ]
