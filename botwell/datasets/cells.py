"""CSV cells that a spreadsheet shows as text and never runs as a formula."""

import re

# Text that already has apostrophes before such a sign gets one more, so that no two texts share a cell.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
