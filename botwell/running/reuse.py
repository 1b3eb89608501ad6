"""A reply, fresh or from the cache, as the answer to a request."""

from dataclasses import replace

from botwell.grading import letters
from botwell.grading.reader import read_grade
from botwell.providers.base import Request, ended_by_server
from botwell.record import Call, Key
from botwell.running.plan import Plan
from botwell.store.cache import Cache


def as_answer_to(plan: Plan, request: Request, call: Call) -> Call:
    """The call with its grade read and, if it was cut off, whether more room is to be had."""
    key = request.key
    graded = plan.ledger.reply(Key("essay", key.author, key.question, key.author)) if key.essay else None
    answer = graded.text or "" if graded else ""
    letter = read_grade(call.text or "", answer) if key.essay and call.error is None else None
    return replace(
        call,
        key=request.key,
        phase="answer"
        if request.key.kind == "essay"
        else "grading"
        if request.key.essay and not request.key.damage
        else "other",
        letter=letter,
        points=letters.points(letter) if letter else None,
        had_most_room=call.cut_off
        and (ended_by_server(request, call) or len(list(plan.with_each_limit(request))) == 1),
    )


def cached_call(plan: Plan, cache: Cache, request: Request) -> Call | None:
    """A reply that needed more room is stored under the larger limit, so those are looked up too."""
    if not cache.enabled or request.key.kind == "verify":
        return None
    for option in plan.with_each_limit(request):
        if hit := cache.get(plan.cache_key(option)):
            return as_answer_to(plan, option, replace(hit, cached=True, sent_at=None))
    return None
