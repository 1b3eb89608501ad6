"""Values from JSON that servers send in many shapes. An odd field must not cost a paid reply."""

from typing import Any


def dig(data: Any, *path: str | int) -> Any:
    """Returns a value inside JSON, or None where any step is absent or of another shape."""
    for step in path:
        try:
            data = None if isinstance(data, str) else data[step]
        except (LookupError, TypeError):
            return None
    return data


def objects(value: Any) -> list[dict[str, Any]]:
    """Returns the objects in a list, and nothing for any other value."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def amount(value: Any) -> float | None:
    """Reads a count or a price from JSON. Anything but a finite number from 0 up is unknown."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < float("inf") and not isinstance(value, bool) else None


def count(value: Any) -> int | None:
    number = amount(value)
    return None if number is None else int(number)


def clean(value: Any) -> str | None:
    """Returns a string that can be written as UTF-8, since JSON may hold half of a surrogate pair."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else None
