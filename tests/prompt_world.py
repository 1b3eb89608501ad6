"""A world in which a better prompt may exist. Its models know only the text of their requests.

Five faults share the headroom. An answer shows some of those that its prompt does not warn of, a review names them, and
a writer warns of half of those that it reads about. Each grader also has a taste of its own for each rewritten prompt.
"""

import random
import re
import zlib
from dataclasses import dataclass

from tests.standin import POINTS

FAULTS = ("rambling", "guessing", "rudeness", "jargon", "evasion")
PROMPT = "You answer for Acme Hosting. Refunds take 14 days. Address the customer as {{name}}."
_FAULT_CHANCE = 0.3
_MEAN, _ANSWER_SD, _GRADE_SD, _QUESTION_SD, _SEVERITY_SD = 3.2, 0.4, 0.23, 0.2, 0.25
_POINTS = POINTS | {"D+": 1.3}


@dataclass(frozen=True)
class PromptWorld:
    seed: int = 0
    headroom: float = 0.4  # in grade points
    taste: float = 0.0  # the standard deviation of a grader's liking for a rewrite

    def true_gain(self, prompt):
        return self.headroom * sum(f"Avoid {fault}." in prompt for fault in FAULTS) / len(FAULTS)

    def text(self, model, messages, sample=""):
        """`messages` are in OpenAI's form. `sample` tells equal requests apart."""
        asked = "\n".join(message["content"] for message in messages)
        chance = random.Random(f"{self.seed} {model} {asked} {sample}")
        if "</current>" in asked:
            return self._rewrite(asked, chance)
        if "Grade: X" in asked:
            return self._review(model, asked, chance)
        return "ready" if asked.endswith("ready") else self._answer(messages, chance)

    def _answer(self, messages, chance):
        prompt = messages[0]["content"] if messages[0]["role"] == "system" else ""
        harm = self.headroom / len(FAULTS) / _FAULT_CHANCE
        faults = [f for f in FAULTS if chance.random() < _FAULT_CHANCE and f"Avoid {f}." not in prompt]
        # The faults are a part of an answer's noise, and the rest of it is luck.
        luck = max(0.01, _ANSWER_SD**2 - len(FAULTS) * _FAULT_CHANCE * (1 - _FAULT_CHANCE) * harm**2) ** 0.5
        question = random.Random(f"{self.seed} {messages[-1]['content']}").gauss(0, _QUESTION_SD)
        quality = _MEAN + question - harm * len(faults) + chance.gauss(0, luck)
        style = zlib.crc32(prompt.encode()) if "Be " in prompt else 0
        return f"Its quality is {quality:.3f} by design, in style {style:010}. It shows {faults!s:60}."

    def _review(self, grader, asked, chance):
        if " by design" not in asked:
            return "Grade: D"
        quality, style, faults = re.search(
            r"quality is (\S+) by design, in style (\d+)\. It shows (.*)", asked
        ).groups()
        liking = random.Random(f"{self.seed} {grader} {style}").gauss(0, self.taste) if int(style) else 0
        severity = random.Random(f"{self.seed} {grader}").gauss(0, _SEVERITY_SD)
        points = float(quality) + liking + severity + chance.gauss(0, _GRADE_SD)
        found = "".join(f"I found {fault}. " for fault in FAULTS if fault in faults)
        return f"{found}\n\nGrade: {min(_POINTS, key=lambda letter: abs(_POINTS[letter] - points))}"

    def _rewrite(self, asked, chance):
        parent = asked.partition("<current>\n")[2].partition("\n</current>")[0]
        seen = [fault for fault in FAULTS if f"I found {fault}." in asked]
        mends = "".join(f" Avoid {fault}." for fault in seen if chance.random() < 0.5)
        manner = "".join(chance.choices("aeioustrn", k=8))
        return f"The faults recur.\n\n<prompt>\n{parent}{mends} Be {manner}.\n</prompt>"


def questions(count):
    return [f"Why was Customer{number} billed twice for order {7000 + number}?" for number in range(count)]
