"""Keeps secrets out of what the user's code reports: errors, tools' results, passages and checks' reasons."""

import os
import re
import traceback

_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 8
_PASSWORD_IN_URL = re.compile(r"""(://[^\s/:@"']*:)(?!\d+[/?#,])[^\s"']{1,256}(?=@)""")
_PASSWORD_FIELD = re.compile(r"""\b((?:password|passwd|pwd)=['"]?)[^\s;&'"]+""", re.IGNORECASE)
_LONGEST_ERROR = 400


def without_secrets(text: str) -> str:
    """Masks the passwords of addresses, and replaces each secret of the environment by its variable's name."""
    for name in filter(_SECRET_NAME.search, list(os.environ)):
        value = os.environ.get(name, "")
        # A plain word, as in PARTITION_KEY=customer_id, is no secret.
        is_word = name.endswith("KEY") and re.fullmatch("[a-z_]+", value)
        if len(value) >= _SHORTEST_SECRET and not is_word:
            text = text.replace(value, f"${name}")
    return _PASSWORD_IN_URL.sub(r"\1***", text)


def masked_message(text: str) -> str:
    """Also masks fields such as `password=`. Tools' results and passages keep those, since they may be source code."""
    return _PASSWORD_FIELD.sub(r"\1***", without_secrets(text))


def described(error: BaseException) -> str:
    """Returns an exception's type and message in one short line, without secrets."""
    summary = traceback.TracebackException(type(error), error, None)
    summary.__notes__ = []  # They would follow the message.
    text = masked_message(list(summary.format_exception_only())[-1]).encode(errors="replace").decode()
    return " ".join(text.split())[:_LONGEST_ERROR]
