"""Replies from the cache in place of calls."""

from dataclasses import replace

from botwell import grades
from botwell.grade_reader import read_grade
from botwell.providers.base import Request
from botwell.record import Call
from botwell.running.plan import Plan
from botwell.store.cache import Cache


def with_grade(call: Call, request: Request) -> Call:
    letter = read_grade(call.text or "") if request.wants_grade and call.error is None else None
    return replace(call, letter=letter, points=grades.points(letter) if letter else None)


def cached_call(plan: Plan, cache: Cache, request: Request) -> Call | None:
    """A reply that needed more room is stored under the larger limit, so those are looked up too."""
    if not cache.enabled or request.key.kind == "verify":
        return None
    for option in plan.with_each_limit(request):
        if hit := cache.get(plan.cache_key(option)):
            return with_grade(replace(hit, key=request.key, cached=True, sent_at=None), request)
    return None
