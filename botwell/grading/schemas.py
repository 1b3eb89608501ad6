"""Regular expressions with a time limit, and JSON schemas that keep to it and fetch nothing."""

import json
import math
import re
import reprlib
import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from botwell.errors import InputError
from botwell.wording import excerpt

SECONDS = 1.0  # a pattern can take years on an unlucky answer
SCHEMA_SECONDS = 5.0  # and so can references that branch
_MOST_REPEATS = 1_000_000  # compiling writes each one out, with no time limit
_LONGEST_RULE = 200  # characters

_WRAPPERS = ("response_format", "json_schema", "schema", "function", "parameters", "input_schema")
_REFERRING = ("$ref", "$dynamicRef")
_SAMPLES = ("const", "enum", "default", "example", "examples")


def require_pattern(pattern: str) -> None:
    try:
        of_groups = math.prod(max(1, int(times)) for times in re.findall(r"\)\{(\d+)", pattern))
        if of_groups * max(map(int, re.findall(r"(?<![)\\])\{(\d+)", pattern)), default=1) > _MOST_REPEATS:
            raise ValueError("it repeats too often")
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
        broken_rule(None, text)  # a schema that is nothing but itself would fail every answer
    except Unresolvable as error:
        raise InputError(
            f"the schema refers to {error.ref!r}, which is not in it. Nothing is fetched, so copy that "
            "part into the file."
        ) from None
    except (ValueError, ValidationError, RecursionError, TimeoutError, TypeError, AttributeError) as error:
        problem = getattr(error, "message", str(error)).removesuffix(" Correct it.").rstrip(".")
        raise InputError(f"the file is no JSON schema: {problem}. Correct it.") from None


def broken_rule(value: Any, text: str) -> str:
    """Empty where the value fits. Raises TimeoutError, and RecursionError for a schema that is nothing but itself."""
    deadline = time.monotonic() + SCHEMA_SECONDS

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if time.monotonic() > deadline:
                raise TimeoutError("it takes too long to apply")
            return function(*arguments)

        return call

    schema = _unwrapped(json.loads(text))
    draft = validators.validator_for(schema, Draft202012Validator)
    names = set(_keys(value))
    for part, _ in list(_subschemas(schema)):
        part.pop("$schema", None)  # it would bring back the validator without a time limit
        if part.get("nullable") is True and isinstance(part.get("type"), str):  # OpenAPI's way
            part["type"] = [part["type"], "null"]
        if "patternProperties" in part:
            # Three keywords match these patterns, with no limit, so each becomes a list of the names that fit.
            part["patternProperties"] = {
                f"(?#{number})" + _one_of([name for name in names if timed(matches)(pattern, name)]): inner
                for number, (pattern, inner) in enumerate(part["patternProperties"].items())
            }
    own: dict[str, Any] = {"pattern": _pattern, "multipleOf": _multiple_of, "uniqueItems": _unique_items}
    keywords = {keyword: timed(rule) for keyword, rule in (draft.VALIDATORS | own).items()}
    validator = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    validator.is_type = timed(validator.is_type)  # the search for unevaluated parts passes no keyword
    first = next(validator(schema, registry=Registry()).iter_errors(value), None)
    return _worded(best_match([first])) if first else ""


def _worded(error: Any) -> str:
    rule = error.message.replace(repr(error.instance), reprlib.repr(error.instance), 1)
    if error.validator == "additionalProperties":
        rule = re.sub(r"(?:does|do) not match any of the regexes.*", "must be left out", rule)
    rule = rule if len(rule) <= _LONGEST_RULE else f"{rule[: _LONGEST_RULE - 3]}..."
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
    return f"at {excerpt(path.removeprefix('.'))}, {rule}" if path else rule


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


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _multiple_of(validator: Any, step: float, value: Any, _schema: Any) -> Iterator[ValidationError]:
    """In decimals, since in binary 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _unique_items(_validator: Any, wanted: bool, value: Any, _schema: Any) -> Iterator[ValidationError]:
    """The library's own compares every pair of objects."""
    if wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has an item twice")


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(inner)) for key, inner in value.items())
    return ("list", *map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)
