"""Which cached reply answers a request."""

import hashlib
import json
from dataclasses import replace

from botwell.jobs.kinds import KINDS
from botwell.jobs.plan import Plan
from botwell.jobs.tokens import standard_limits
from botwell.providers.base import SERVER_DOUBTS, Request
from botwell.providers.servers import address, traits_of
from botwell.record import Call
from botwell.store.cache import Cache


def cached_reply(cache: Cache, plan: Plan, request: Request | None) -> Call | None:
    """A reply that needed a larger limit is stored under that one, so those are looked up too."""
    if request is None or not cache.enabled:
        return None
    for limit in _limits(plan, request):
        if (key := _key(plan, request, limit)) and (hit := cache.get(key)):
            return plan.as_saved(replace(request, max_tokens=limit), replace(hit, cached=True, sent_at=None))
    return None


def remember(cache: Cache, plan: Plan, request: Request, call: Call) -> None:
    """A whole reply within a budget's small limit is as good as one within the standard limit, and is kept as one."""
    if not cache.enabled or call.error or SERVER_DOUBTS.intersection(call.notes):
        return
    limit = min(_limits(plan, request), default=request.max_tokens)
    if (key := _key(plan, request, limit)) and not (call.cut_off and request.max_tokens < limit):
        cache.put(key, replace(call, was_busy=call.model in plan.ledger.kept_waiting))


def _limits(plan: Plan, request: Request) -> list[int]:
    return [limit for limit in standard_limits(request, plan.setup.settings) if limit >= request.max_tokens]


def _key(plan: Plan, request: Request, limit: int) -> str | None:
    """Hashes all that can change a reply. Returns None for a request that is never cached."""
    job, model = request.key, request.model
    sample = KINDS[job.kind].sample(plan, job)
    if sample is None or not traits_of(model).is_cached:
        return None
    copy, subject = sample
    # A gateway may choose the model by a header. Headers hold only the names of secrets.
    served = (address(model), model.model_id, model.revision, *filter(None, [model.headers]))
    chat = [message.as_chat(lambda attachment: attachment.digest) for message in request.messages]
    form = [part.as_chat() for part in (*request.tools, request.tool_choice, request.output_schema) if part]
    asked = (served, chat, form, request.effort, request.params, limit, plan.setup.settings.seed)
    apart = (copy, plan.question_copy.get(job.question), subject, job.damage)
    return hashlib.sha256(json.dumps([asked, apart], sort_keys=True).encode()).hexdigest()
