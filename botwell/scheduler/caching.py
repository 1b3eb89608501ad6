"""Which cached reply answers a request."""

import hashlib
import json
import re
from dataclasses import replace
from functools import lru_cache

from botwell.jobs.kinds import KINDS
from botwell.jobs.plan import Plan
from botwell.jobs.tokens import standard_limits
from botwell.providers.base import Request
from botwell.providers.servers import address
from botwell.record import OPENROUTER, Call
from botwell.store.cache import Cache


def cached_reply(cache: Cache, plan: Plan, request: Request | None) -> Call | None:
    """Looks a request up under its own token limit and the larger ones, since its reply may have needed those."""
    if request is None or not cache.enabled or not (digest := _digest(plan, request)):
        return None
    for limit in _limits(plan, request):
        if hit := cache.get(f"{digest} {limit}"):
            return plan.as_saved(replace(request, max_tokens=limit), replace(hit, cached=True, sent_at=None))
    return None


def remember(cache: Cache, plan: Plan, request: Request, call: Call) -> None:
    """Caches a reply under the standard token limit, unless a budget's smaller limit cut it off."""
    # A reply that filled the server's context would differ once the server is set up otherwise.
    if not cache.enabled or call.error or call.finish_reason == "context_full":
        return
    digest = _digest(plan, request)
    if not digest or _is_alias(request.model.model_id, request.model.revision, call.served_model):
        return
    limit = min(_limits(plan, request), default=request.max_tokens)
    if not (call.cut_off and request.max_tokens < limit):
        cache.put(f"{digest} {limit}", call.changed(was_busy=call.model in plan.ledger.kept_waiting))


@lru_cache
def _is_alias(model_id: str, revision: str, served_model: str | None) -> bool:
    """Tells whether an id may stand for another model tomorrow: it says so, or a model of another name answered.

    A served name may add to the id, but a date in it must be the id's or its revision's.
    """

    def words(name: str) -> set[str]:
        return set(re.findall(r"[a-z]+|\d+", name.casefold().rpartition("/")[2].partition(":")[0]))

    if model_id.startswith(("~", "openrouter/")) or "latest" in model_id.casefold():
        return True
    served = words(served_model or model_id)
    dates = {word for word in served if re.fullmatch(r"20\d\d(\d{4})?", word)}
    return not (words(model_id) <= served and dates <= words(model_id) | words(revision))


def _limits(plan: Plan, request: Request) -> list[int]:
    return [limit for limit in standard_limits(request, plan.setup.settings) if limit >= request.max_tokens]


def _digest(plan: Plan, request: Request) -> str | None:
    """Hashes all that can change a reply, but for the token limit. Returns None for a request that is never cached."""
    job, model = request.key.job, request.model
    sample = None if model.is_code else KINDS[job.kind].sample(plan, job)
    if sample is None:
        return None
    copy, subject = sample
    # A gateway may choose the model by a header. Headers hold only the names of secrets.
    served = (address(model), model.model_id, model.revision, model.headers)
    chat = [message.as_chat(lambda attachment: attachment.digest) for message in request.messages]
    form = [part.as_chat() for part in (*request.tools, request.tool_choice, request.output_schema) if part]
    # A reply from a host that this run would not admit says nothing of what the user would get.
    privacy = request.privacy if model.server == OPENROUTER else None
    asked = (served, privacy, chat, form, request.effort, request.params, plan.setup.settings.seed)
    apart = (copy, plan.question_copy.get(job.question), subject, job.damage, request.stream)
    return hashlib.sha256(json.dumps([asked, apart], sort_keys=True).encode()).hexdigest()
