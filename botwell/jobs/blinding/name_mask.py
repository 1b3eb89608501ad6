"""Swaps the names of models and their makers for placeholders, so that one set of rules fits any author."""

import functools
import re

from botwell.record import Model

# What the placeholders look like to a pattern. Each holds the number of the text that it stands for.
OWN_NAME = r"\x01\d++\x01"
ANY_NAME = r"[\x01\x02]\d++[\x01\x02]"
_PLACEHOLDER = re.compile(r"[\x00-\x02](\d+)[\x00-\x02]")
_PROPER_NAME = re.compile(rf"{ANY_NAME}|(?<= )(?!I\b|AI\b)[A-Z]\w*+")

_FAMILIES = (
    r"claude|chat ?gpt|gpt|o[134]|gemini|gemma|bard|llama|grok|mistral|mixtral|magistral|le chat|deepseek"
    r"|qwen|qwq|tongyi qianwen|kimi|chatglm|glm|copilot|phi|command [ra]|sonar|ernie|nemotron|granite|olmo"
    r"|smollm|minimax|hunyuan|doubao|jamba|muse spark"
)
_MAKERS = (
    r"anthropic|open ?ai|google|deepmind|meta|facebook|microsoft|x\.?ai|alibaba|moonshot|zhipu|z\.ai|cohere"
    r"|perplexity|amazon|nvidia|ibm|baidu|tencent|bytedance|hugging ?face|ai21|ai2"
)
_VERSION = (
    r"(?: [vrk]?)?\d[\d.]{0,6}(?<!\.)\w{0,6}|-(?![a-z]{1,20}ed\b|built|made)\w[\w.]{0,20}(?<!\.)"
    r"| (?:sonnet|opus|haiku|pro|flash|mini|nano|ultra|turbo|plus|max|large|medium|small|instruct|chat"
    r"|ai|architecture|cloud|labs?|research|deepmind|group|team|platforms|inc|pbc)\b"
)
# Quoted speech and code are somebody else's "I", so they are hidden too.
_QUOTED = r"\"[^\"]*+\"|“[^“”]*+”|`[^`]*+`|(?<!\w)['‘](?:[^'‘’]|(?<=\w)['’](?=\w)){1,200}+['’]|[\x00-\x02]"


class NameMask:
    def __init__(self, author: Model, asked: str) -> None:
        self._asked = asked
        name = rf"(?:(?P<own>{_own_names(author)})|{_FAMILIES}|{_MAKERS})(?>{_VERSION}){{0,6}}"
        self._pattern = re.compile(
            rf"(?P<quoted>{_QUOTED})|(?P<mark>\*{{1,2}})?(?<![^\W_]){name}(?![^\W_])(?(mark)(?P=mark))", re.I
        )
        self._hidden: list[str] = []

    def hide(self, text: str) -> str:
        return self._pattern.sub(self._placeholder, text)

    def restore(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._hidden[int(found[1])], text)

    def is_persona(self, before: str, after: str = "") -> bool:
        """Whether an edit would cut only names that the prompt supplied, none of them the author's own."""
        cut = set(_PROPER_NAME.findall(before)) - set(_PROPER_NAME.findall(after))
        words = {word for name in cut for word in re.findall(r"[^\W_]+", self.restore(name).casefold())}
        is_own = any(re.match(OWN_NAME, name) for name in cut)
        return bool(words) and not is_own and words <= self._asked_words

    @functools.cached_property
    def _asked_words(self) -> set[str]:
        return set(re.findall(r"[^\W_]+", self._asked.casefold()))

    def _placeholder(self, found: re.Match[str]) -> str:
        kind = "\x00" if found["quoted"] else "\x01" if found["own"] else "\x02"
        self._hidden.append(found[0])
        return f"{kind}{len(self._hidden) - 1}{kind}"


def _own_names(author: Model) -> str:
    """A pattern for the author's names, however their words are joined."""
    names = _names_of_model(author) if author.model_id else _names_in_label(author.name)
    if re.search(r"gpt|openai", " ".join(names), re.I):
        names |= {"Chat GPT", "Open AI"}
    spellings = [re.findall(r"[^\W_]+", name) for name in sorted(names, key=lambda name: (-len(name), name))]
    patterns = [r"[-_ ./:(]{0,2}".join(words) for words in spellings if len("".join(words)) > 1]
    # A plain word is a name only with a capital: a model may be called "fast".
    return "|".join(f"(?-i:(?![a-z])){each}" if each.isalpha() else each for each in patterns) or "(?!)"


def _names_of_model(author: Model) -> set[str]:
    """Its name, id, vendor and family."""
    vendor, _, model = author.model_id.partition(":")[0].rpartition("/")
    families = [re.split(r"[^A-Za-z]", each)[0] for each in (author.name, model)]
    names = {author.name, author.model_id, model, vendor, re.sub(r"-?ai$", "", vendor)}
    return names | {family for family in families if len(family) > 2}


def _names_in_label(label: str) -> set[str]:
    """Supplied answers go by a label such as "My app", whose ordinary words name nobody."""
    known = re.findall(rf"\b(?:{_FAMILIES}|{_MAKERS})(?![a-z])", label, re.I)
    return {*known, *(word for word in label.split() if re.match(r"[^\W\d]{3}.*\d", word))}
