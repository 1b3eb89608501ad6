"""Separates a model's answer from the thinking that some servers leave before it."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from botwell.record import Call

_NAME = r"think(?:ing)?|thoughts?|reasoning|reflection|scratchpad"
# A block that was cut off has no closing tag. A tag after a backtick is only being talked about.
_BLOCK = re.compile(
    rf"""\s*+(?:
        [<\[◁](?:\w+:)?(?P<name>{_NAME})[>\]▷] (?!\ tags?\b) .*? (?:(?<!`)[<\[◁]/(?:\w+:)?(?P=name)[>\]▷]|\Z)
      | ```thinking\s .*? (?:```|\Z)
      | <\|begin_of_thought\|> .*? (?:<\|end_of_thought\|>|\Z)
      | <\|channel>thought .*? (?:<channel\|>|\Z)
      | (?:<\|start\|>assistant)?<\|channel\|>analysis .*? (?:<\|channel\|>final<\|message\|>|\Z)
    )""",
    re.I | re.S | re.X,
)
_WRAPPER = re.compile(r"\A<answer>(.*)</answer>\Z|<\|(?:(?:begin|end)_of_solution|return)\|>", re.S)


def strip_thinking(text: str, asked: str = "") -> str:
    """Returns the text after any blocks of thinking that open it. Other text comes back unchanged.

    `asked` is the question and the system prompt. Tags that it asks for are part of the answer.
    """
    start = 0 if _BLOCK.match(text) else _end_of_unopened_block(text, asked)
    while (block := _BLOCK.match(text, start)) and not _asks_for(block["name"], asked):
        start = block.end()
    if not start:
        return text
    answer = text[start:].strip()
    return answer if _asks_for("answer", asked) else _WRAPPER.sub(r"\1", answer).strip()


def whole_text(reply: "Call | None") -> str:
    """Returns a reply without its thinking. It is empty where there is no reply, or it was cut off."""
    return strip_thinking(reply.text or "").strip() if reply and not reply.cut_off else ""


def _end_of_unopened_block(text: str, asked: str) -> int:
    """Some chat templates put `<think>` in the prompt, so that the reply has only the closing tag."""
    thinking, tag, _ = text.partition("</think>")
    is_mention = "<think>" in thinking or thinking.endswith((" ", "`", '"')) or thinking.count("```") % 2
    return len(thinking + tag) if tag and not is_mention and not _asks_for("think", asked) else 0


def _asks_for(name: str | None, asked: str) -> bool:
    """Tells whether the prompt shows a tag, or names it as in "use reasoning and answer tags"."""
    if not name:
        return False
    return bool(re.search(rf"[<\[]/?{name}[>\]]|\b{name}\W+(?:and \W?\w+\W+)?(?:XML )?tags?\b", asked, re.I))
