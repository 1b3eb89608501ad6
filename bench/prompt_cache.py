"""Bills prompts as vendors' caches do, from the messages and fields that a request puts on the wire."""

import hashlib
import json
from dataclasses import dataclass

from botwell.providers.base import Request
from botwell.providers.chat_completions import encode
from botwell.providers.openrouter import openrouter_fields

_LIFETIME = 300  # seconds since an opening was last used
_BYTES_PER_TOKEN = 4
_BLOCK = 128 * _BYTES_PER_TOKEN  # an automatic cache matches whole blocks


@dataclass(frozen=True)
class Terms:
    needs_marks: bool
    least_tokens: int
    write: float  # in times the price of input
    read: float


# From OpenRouter's guide to prompt caching. It gives no least size for the last two rows, and the last row's price
# depends on the host: those figures are assumed. Meta's and Mistral's models get no cache.
TERMS = {
    "openai": Terms(False, 1024, 1.25, 0.1),
    "anthropic": Terms(True, 512, 1.25, 0.1),
    "google": Terms(False, 4096, 1, 0.05),
    "qwen": Terms(True, 1024, 1.25, 0.1),
    **dict.fromkeys(("deepseek", "x-ai", "moonshotai", "z-ai"), Terms(False, 1024, 1, 0.25)),
}


class PromptCache:
    def __init__(self) -> None:
        self._kept: dict[bytes, tuple[float, float]] = {}  # an opening's hash: from when and until when

    def billed_share(self, request: Request, now: float, latency: float) -> float:
        """Of the prompt's listed price. An opening can be read only once a call that wrote it has ended."""
        terms = TERMS.get(request.model.maker)
        if terms is None:
            return 1.0
        prompt, marks = _as_sent(request)
        ends = marks if terms.needs_marks else range(_BLOCK, len(prompt) + 1, _BLOCK)
        # Another session may go to another host.
        opening = hashlib.sha256(
            f"{request.model.model_id} {openrouter_fields(request).get('session_id')}".encode()
        )
        read = kept = 0
        for end in (end for end in ends if end >= terms.least_tokens * _BYTES_PER_TOKEN):
            opening.update(prompt[kept:end])
            since, until = self._kept.get(opening.digest(), (0.0, -1.0))
            if since <= now <= until:
                read = end
            since = min(since, now + latency) if now <= until else now + latency
            self._kept[opening.digest()], kept = (since, now + latency + _LIFETIME), end
        return (terms.read * read + terms.write * (kept - read) + len(prompt) - kept) / len(prompt)


def _as_sent(request: Request) -> tuple[bytes, list[int]]:
    """The tools and messages in one string, and the places in it that are marked for the cache."""
    body = encode(request)
    prompt, marks = json.dumps(body.get("tools", "")).encode(), []
    for message in body["messages"]:
        content = message["content"] or ""
        prompt += message["role"].encode()
        for part in [{"text": content}] if isinstance(content, str) else content:
            prompt += part["text"].encode()
            if "cache_control" in part:
                marks.append(len(prompt))
        prompt += json.dumps(message.get("tool_calls", "")).encode()
    return prompt, marks
