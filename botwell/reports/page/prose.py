"""What models and users wrote, as HTML that can do nothing but be read."""

import html
from functools import lru_cache

from markdown_it import MarkdownIt

_LONGEST_RENDERED = 100_000  # beyond this, text is shown as typed: some Markdown is very slow to parse


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://"))


_MARKDOWN = _Markdown("js-default", {"html": False, "breaks": True, "maxNesting": 20}).disable("image")


@lru_cache(maxsize=20_000)  # a review is on its domain's page and on the aggregate's
def rendered(text: str) -> str:
    if len(text) > _LONGEST_RENDERED:
        return f"<pre>{html.escape(text)}</pre>"
    return str(_MARKDOWN.render(text))
