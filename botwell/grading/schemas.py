"""Regular expressions with a time limit, and JSON schemas that keep to it and fetch nothing."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from botwell.errors import InputError

SECONDS = 1.0  # a pattern can take years on an unlucky answer

_WRAPPERS = ("response_format", "json_schema", "schema", "function", "parameters", "input_schema")
_REFERRING = ("$ref", "$dynamicRef")
_SAMPLES = ("const", "enum", "default", "example", "examples")


def require_pattern(pattern: str) -> None:
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise InputError(f"{pattern!r} is no regular expression ({error}). Correct it.") from None


def matches(pattern: str, text: str) -> bool:
    """Raises TimeoutError."""
    return regex.search(pattern, text, timeout=SECONDS) is not None


@lru_cache(maxsize=64)
def require_schema(text: str) -> None:
    try:
        schema = _unwrapped(json.loads(text))
        if not isinstance(schema, dict):
            raise ValueError("it is not an object")
        draft = validators.validator_for(schema, Draft202012Validator)
        draft(draft.META_SCHEMA).validate(schema)
        parts = list(_subschemas(schema))
        seen = {id(part) for part, _ in parts}
        for part, resolver in parts:
            for pattern in [part.get("pattern", ""), *part.get("patternProperties", ())]:
                require_pattern(pattern)
            for reference in _references(part, seen):
                draft(draft.META_SCHEMA).validate(resolver.lookup(reference).contents)
        if not schema.keys() & draft.VALIDATORS.keys():
            raise ValueError("it has no keyword such as 'type' or 'properties', so any JSON would pass")
        fits(None, text)  # a schema that is nothing but itself would fail every answer
    except Unresolvable as error:
        raise InputError(
            f"the schema refers to {error.ref!r}, which is not in it. Nothing is fetched, so copy that "
            "part into the file."
        ) from None
    except (ValueError, ValidationError, RecursionError, TypeError, AttributeError) as error:
        problem = getattr(error, "message", str(error)).removesuffix(" Correct it.").rstrip(".")
        raise InputError(f"the file is no JSON schema: {problem}. Correct it.") from None


def fits(value: Any, text: str) -> bool:
    """Raises TimeoutError, and RecursionError for a schema that is nothing but itself."""
    schema = _unwrapped(json.loads(text))
    draft = validators.validator_for(schema, Draft202012Validator)
    names = set(_keys(value))
    for part, _ in list(_subschemas(schema)):
        part.pop("$schema", None)  # it would bring back the validator without a time limit
        # Three keywords match these patterns, with no limit, so each becomes a list of the names that fit.
        part["patternProperties"] = {
            f"(?#{number})" + _one_of([name for name in names if matches(pattern, name)]): inner
            for number, (pattern, inner) in enumerate(part.get("patternProperties", {}).items())
        }
    timed = validators.extend(draft, {"pattern": _timed_pattern})  # type: ignore[no-untyped-call]
    return bool(timed(schema, registry=Registry()).is_valid(value))


def _unwrapped(schema: Any) -> Any:
    """The schema inside a vendor's response format or tool, whose other keys would let any JSON pass."""
    if not isinstance(schema, dict) or schema.keys() & {"properties", "items", "$ref"}:
        return schema
    return next((_unwrapped(schema[key]) for key in _WRAPPERS if isinstance(schema.get(key), dict)), schema)


def _subschemas(schema: dict[str, Any]) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each once, with the resolver of its references. Those under `components` are reached only by these."""
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    waiting = [(root, Registry[Any]().resolver_with_root(root))]
    draft = specification_with(schema.get("$schema", ""), default=DRAFT202012)
    seen = set()
    while waiting:
        resource, resolver = waiting.pop()
        part = resource.contents
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part, resolver
            waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
            for target in (resolver.lookup(part[key]) for key in _REFERRING if key in part):
                waiting.append((draft.create_resource(target.contents), target.resolver))


def _references(value: Any, subschemas: set[int]) -> Iterator[str]:
    """Those at any depth, but for the subschemas' own and what only looks like one in a sample value."""
    if isinstance(value, dict):
        yield from (value[key] for key in _REFERRING if isinstance(value.get(key), str))
        value = [inner for key, inner in value.items() if key not in _SAMPLES]
    for inner in value if isinstance(value, list) else ():
        if id(inner) not in subschemas:
            yield from _references(inner, subschemas)


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _keys(inner)


def _one_of(names: list[str]) -> str:
    return "|".join(rf"\A{re.escape(name)}\Z" for name in names) or "(?!)"


def _timed_pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError("no match")
