"""Finds the names of models and their makers, and tells the author's own from the others."""

import functools
import re

# A family's names, and its maker's.
_FAMILIES = {
    "claude|クロード|克劳德|클로드|клод": "anthropic",
    "chat ?gpt|gpt|o[134]": "open ?ai",
    "gemini|bard": "google|deepmind|谷歌",
    "gemma": "google|deepmind",
    "llama|muse spark": "meta|facebook",
    "grok": r"x\.?ai",
    "mistral|mixtral|magistral|le chat": "mistral ai",
    "deepseek": "深度求索",
    "qwen|qwq|tongyi qianwen|(?:通义)?千问": "alibaba|阿里云|阿里巴巴",
    "kimi": "moonshot|月之暗面",
    "chatglm|glm": r"zhipu|z\.ai|智谱",
    "copilot|phi": "microsoft",
    "command[ -][ra]": "cohere",
    "sonar": "perplexity",
    "ernie|文心一言": "baidu|百度",
    "nemotron": "nvidia",
    "granite": "ibm",
    "smollm": "hugging ?face",
    "hunyuan|混元": "tencent|腾讯",
    "doubao|豆包": "bytedance|字节跳动",
}
_KNOWN = "|".join([*_FAMILIES, *_FAMILIES.values()])
_VERSION = (
    r"(?:[ -]?[vrk]?\d\d?(?:\.\d)?[a-z]?(?!\d)|-\d{4,8}|-\d+b"
    r"|[ -](?:sonnet|opus|haiku|pro|flash|mini|nano|ultra|turbo|plus|max|large|medium|small|instruct|chat|oss"
    r"|ai(?! (?:assistant|model))|cloud|labs?|deepmind|group|inc|pbc)(?![a-z]))"
)
# Chinese and Japanese put no space around a name, so only Latin letters continue a word.
_LETTER = "[a-zà-ɏ0-9]"
_ENDING = "(?:(?<=[a-z]{6})[a-z]{1,4})?"  # of a maker's name, in a language that declines it


def may_have_name(text: str, label: str, model_id: str) -> bool:
    """A quick test, which spares most authors the time that their whole pattern takes to compile."""
    families, vendors = _own_spellings(label, model_id)
    return any(re.search(rf"(?<![a-z])(?:{names})", text, re.I) for names in (_KNOWN, *families, *vendors))


@functools.cache
def name_pattern(label: str, model_id: str) -> re.Pattern[str]:
    """The group that matches is `family` or `maker` for the author's own names, and `other` for the rest."""
    families, vendors = _own_spellings(label, model_id)
    known = [each for each in _FAMILIES if re.search(rf"\b(?:{each})(?![a-z])", f"{label} {model_id}", re.I)]
    known = known or list(_FAMILIES)[:2]  # what an unknown author, such as a user's app, most often is
    family = "|".join([*families, *known])
    maker = "|".join([*(_FAMILIES[each] for each in known), *vendors])
    surname = rf" (?!{family}|{maker}|{_KNOWN}|assist)(?-i:[A-Z][a-zà-ÿ])"  # Claude Monet, Google Docs
    return re.compile(
        rf"(?<!{_LETTER})(?<![a-z]-)(?:(?P<family>{family})|(?P<maker>(?:{maker}){_ENDING})|(?P<other>{_KNOWN}))"
        rf"{_VERSION}{{0,6}}+(?!{_LETTER}|{surname})",
        re.I,
    )


def _own_spellings(label: str, model_id: str) -> tuple[list[str], list[str]]:
    """Of the author's family, and of its vendor."""
    vendor, _, model = model_id.partition(":")[0].rpartition("/")
    # Supplied answers go by a label such as "My app", whose ordinary words name nobody.
    families = [word for word in label.split() if re.match(r"[^\W\d]{3}.*\d", word)]
    if model_id:
        families += [model, *re.findall(r"(?m)^[A-Za-z]{3,}", f"{model}\n{label}")]
    return _spellings(families), _spellings([vendor, re.sub("-?ai$", "", vendor)])


def _spellings(names: list[str]) -> list[str]:
    """However a name's words are joined. A plain word needs its capital: a model may be called "fast"."""
    patterns = ["[-_ .]?".join(re.findall(r"[^\W_]+", name)) for name in sorted(names, key=len, reverse=True)]
    return [f"(?-i:(?![a-z])){each}" if each.isalpha() else each for each in patterns if len(each) > 1]
