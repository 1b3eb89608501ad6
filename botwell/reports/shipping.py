"""What to ship: the request that the recommended contestant was tested with, and its monthly cost."""

import json
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from botwell.analysis.recommendation import is_poor
from botwell.analysis.results import Results
from botwell.jobs.kinds.asking import asked, asking_step
from botwell.jobs.plan import Plan
from botwell.jobs.tokens import standard_limits
from botwell.models.efforts import effort_of
from botwell.providers.apis import APIS, api_for
from botwell.providers.base import Request
from botwell.providers.openrouter import openrouter_fields
from botwell.providers.remote import sent_body
from botwell.record import IN_PROCESS, OPENROUTER, Contestant, Question, Setup
from botwell.record.ledger import Ledger
from botwell.wording import listed

_INVENTED = " Its system prompt has facts that a model invented for the test, so put your own in their place."


@dataclass(frozen=True)
class Shipment:
    request: Request
    path: str  # The body is posted to this path of the API.
    body: dict[str, Any]
    varies: bool  # The questions have system messages, tools or schemas of their own, which the body lacks.
    caution: str  # This is empty, or begins with a space.
    facts: dict[str, str]  # These sum up the body, for a reader who will not open it.

    @property
    def text(self) -> str:
        return json.dumps(self.body, indent=2, ensure_ascii=False)

    @property
    def instruction(self) -> str:
        server = self.request.model.server
        host = urlsplit(server).hostname or "a server of this model"
        place = "OpenRouter" if server == OPENROUTER else host
        own = ", and their own system message, tools or schema" if self.varies else ""
        return (
            f"This is what was tested. Add your user's messages{own}, and post it to {self.path} at {place}."
        )


def featured(results: Results) -> str | None:
    """Returns the recommended contestant, unless it is only compared with its own earlier answers."""
    has_no_rival = results.changes and len(results.run.setup.contestants) == 2
    return None if has_no_rival else results.recommendation.choice


def chosen(results: Results) -> str | None:
    """Returns the contestant to ship. One that had no rival is shipped only if nothing speaks against it."""
    if (one := results.alone) and not results.gate:
        return None if results.untrusted or is_poor(one.score) or one.name in results.breaches else one.name
    if featured(results) or all(change.outcome == "no worse" for change in results.changes):
        return results.recommendation.choice
    return None


def shipment(results: Results) -> Shipment | None:
    """Returns None where nothing is recommended, or where an app, a file or an import gave the answers."""
    plan = Plan(results.run.setup, Ledger())
    contestant = plan.contestants.get(chosen(results) or "")
    model = plan.models.get(contestant.model or "") if contestant else None
    if not (contestant and model and model.model_id) or model.is_code:
        return None
    answers = [
        answer for answer in results.samples.answers if answer.author == contestant.name and answer.call
    ]
    replies = [reply for answer in answers for reply in answer.replies if reply.is_contestants_reply]
    questions = [
        q for answer in answers if (q := plan.questions[answer.question]).messages or q.simulated_user
    ]
    if not (replies and questions):
        return None
    request, varies = _shared_request(plan, contestant, questions)
    settings, hosts, last = plan.setup.settings, results.hosts.get(contestant.name), replies[-1]
    # A run of an older format was tested without any privacy setting, until it is resumed.
    request = replace(
        request, privacy=settings.privacy or "any", host=hosts.most_common(1)[0][0] if hosts else None
    )
    api = APIS.get(last.path or "") or api_for(request)
    limit = max(reply.max_tokens or 0 for reply in replies) or standard_limits(request, settings)[0]
    body = {"model": model.model_id} | sent_body(request, api, limit, frozenset(last.refused))
    is_invented = any(q.written_by and q.messages[0].role == "system" for q in questions)
    caution = _INVENTED if is_invented else ""
    return Shipment(request, api.PATH, body, varies, caution, _facts(plan.setup, contestant, request))


def _facts(setup: Setup, contestant: Contestant, request: Request) -> dict[str, str]:
    is_private = request.model.server == OPENROUTER and request.privacy != "any"
    facts = {
        "Model": request.model.model_id,
        "Host": request.host,
        "Reasoning effort": efforts(setup).get(contestant.name),
        "System prompt": contestant.label if contestant.system else None,
        "Privacy setting": request.privacy if is_private else None,
    }
    return {name: fact for name, fact in facts.items() if fact}


def _shared_request(plan: Plan, contestant: Contestant, questions: list[Question]) -> tuple[Request, bool]:
    """Returns what the contestant's requests share, and whether they differ in more than the user's turns."""
    parts = [(q.system_messages, q.tools, q.tool_choice, q.output_schema) for q in questions]
    same_system, same_tools, same_choice, same_schema = (
        all(value == values[0] for value in values) for values in zip(*parts, strict=True)
    )
    question = replace(questions[0], messages=parts[0][0] if same_system else ())
    job, system = contestant.answer_job(question.id), asked(plan.setup.settings, contestant, question)
    attached = next((q.messages for q in questions if not all(a.is_image for a in q.attachments)), ())
    turns = [message for message in attached if message.role != "system"]
    # The budget's cap on prices belongs to the test, and would stop production at the next rise in price.
    request = replace(plan.request(job.key(), asking_step(plan, job, (*system, *turns))), capped=False)
    # The messages that hold PDFs are dropped, so the plugin that reads them is kept by hand.
    plugins = {"plugins": openrouter_fields(request)["plugins"]} if request.model.server == OPENROUTER else {}
    shared = replace(
        request,
        messages=system,
        params=request.params | plugins,
        tools=request.tools if same_tools else (),
        tool_choice=request.tool_choice if same_tools and same_choice else None,
        output_schema=request.output_schema if same_schema else None,
    )
    return shared, not (same_system and same_tools and same_choice and same_schema)


def monthly(results: Results, contestant: str | None) -> dict[str, Any] | None:
    """Returns dollars a month at the user's volume. A cost that is not known is None, and so is its saving."""
    settings = results.run.setup.settings
    if not settings.volume:
        return None
    costs = {name: settings.volume * cost for name, cost in results.spending.per_answer.items()}
    cost, baseline = costs.get(contestant or ""), costs.get(settings.baseline or "")
    saving = None if cost is None or baseline is None else baseline - cost
    return {"volume": settings.volume, "cost": cost, "baseline_cost": baseline, "saving": saving}


def decision(results: Results) -> dict[str, Any]:
    """Returns the JSON's `decision`, with what to ship."""
    ship = shipment(results)
    request = {"request": ship and ship.body, "request_path": ship and ship.path}
    return results.decision | request | {"monthly": monthly(results, chosen(results))}


def sentences(results: Results) -> list[str]:
    """Returns the verdict's last sentence, which says what to ship, if anything."""
    if (ship := shipment(results)) is None:
        return []
    said = f"To ship it, use {listed(f'the {name.lower()} {value}' for name, value in ship.facts.items())}."
    if ship.request.model.server == IN_PROCESS:
        return [said]
    return [f"{said} The report has the request.{ship.caution}"]


def efforts(setup: Setup) -> dict[str, str]:
    """Returns the reasoning effort of each contestant whose model can think, where that is known."""
    models = {model.name: model for model in setup.models if model.reasons is not False}
    thinkers = ((c, models[c.model]) for c in setup.contestants if c.model in models)
    return {c.name: effort for c, model in thinkers if (effort := c.effort or effort_of(model, c.params))}
