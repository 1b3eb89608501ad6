"""Applies regular expressions with a time limit, and JSON schemas without fetching anything."""

import json
import reprlib
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from botwell.errors import InputError
from botwell.wording import excerpt

SECONDS = 1.0  # A pattern can take years on an unlucky answer.
_LONGEST_RULE = 200

_WRAPPERS = ("response_format", "json_schema", "schema", "function", "parameters", "input_schema")
_SAMPLES = ("const", "enum", "default", "example", "examples")


def require_pattern(pattern: str) -> None:
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(f"{pattern!r} is no regular expression ({error}). Correct it.") from None


def matches(pattern: str, text: str) -> bool:
    """Raises TimeoutError if the pattern takes too long."""
    return regex.search(pattern, text, timeout=SECONDS) is not None


@lru_cache(maxsize=64)
def require_schema(text: str) -> None:
    """Raises InputError for a schema that cannot be applied, or that any JSON would pass."""
    try:
        validator = _validator(text)
        validator.check_schema(validator.schema, format_checker=None)
        if not validator.schema.keys() & validator.VALIDATORS.keys():
            raise ValueError("it has no keyword such as 'type' or 'properties', so any JSON would pass")
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(validator.schema))
        for part in _parts(validator.schema):
            if isinstance(part.get("pattern"), str):
                require_pattern(part["pattern"])
            if isinstance(part.get("$ref"), str):
                validator.check_schema(resolver.lookup(part["$ref"]).contents, format_checker=None)
        validator.is_valid(None)  # A schema that is nothing but itself would fail every answer.
    except Unresolvable as error:
        raise InputError(
            f"the schema refers to {error.ref!r}, which is not in it. Nothing is fetched, so copy that "
            "part into the file."
        ) from None
    except (ValueError, SchemaError, RecursionError, TypeError, AttributeError) as error:
        problem = getattr(error, "message", str(error)).removesuffix(" Correct it.").rstrip(".")
        raise InputError(f"the file is no JSON schema: {problem}. Correct it.") from None


def broken_rule(value: Any, text: str) -> str:
    """Returns a rule of the schema that the value breaks, or an empty text. Raises TimeoutError as `matches` does."""
    first = next(_validator(text).iter_errors(value), None)
    return _worded(best_match([first])) if first else ""


@lru_cache(maxsize=64)
def _validator(text: str) -> Any:
    schema = _unwrapped(json.loads(text))
    if not isinstance(schema, dict):
        raise ValueError("it is not an object")
    draft = validators.validator_for(schema, Draft202012Validator)
    schema.pop("$schema", None)  # A reference to the root would bring back the draft's own keywords.
    for part in _parts(schema):
        if part.get("nullable") is True and isinstance(part.get("type"), str):  # This is OpenAPI's way.
            part["type"] = [part["type"], "null"]
    keywords = {"pattern": _pattern, "multipleOf": _multiple_of}
    return validators.extend(draft, keywords)(schema, registry=Registry())  # type: ignore[no-untyped-call]


def _worded(error: Any) -> str:
    rule = error.message.replace(repr(error.instance), reprlib.repr(error.instance), 1)
    rule = rule if len(rule) <= _LONGEST_RULE else f"{rule[: _LONGEST_RULE - 3]}..."
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
    return f"at {excerpt(path.removeprefix('.'))}, {rule}" if path else rule


def _unwrapped(schema: Any) -> Any:
    """Returns the schema inside a vendor's response format or tool, whose other keys would let any JSON pass."""
    if not isinstance(schema, dict) or schema.keys() & {"properties", "items", "$ref"}:
        return schema
    return next((_unwrapped(schema[key]) for key in _WRAPPERS if isinstance(schema.get(key), dict)), schema)


def _parts(value: Any) -> Iterator[dict[str, Any]]:
    """Yields every object in a schema, except those in sample values."""
    if isinstance(value, dict):
        yield value
        value = [inner for key, inner in value.items() if key not in _SAMPLES]
    for inner in value if isinstance(value, list) else ():
        yield from _parts(inner)


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _multiple_of(validator: Any, step: float, value: Any, _schema: Any) -> Iterator[ValidationError]:
    """Divides in decimals, since in binary 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")
