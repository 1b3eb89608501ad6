"""A model sums up the reviews of one contestant. `analysis/digests.py` reads what it wrote."""

from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from botwell.grading.thinking import strip_thinking
from botwell.jobs.blinding import fence
from botwell.jobs.kinds.base import Job, Kind, Messages
from botwell.record import Call, Key, Message, answer_hash

if TYPE_CHECKING:
    from botwell.jobs.plan import Plan

_MOST_ANSWERS = 12
_PROMPT_LENGTH, _REVIEW_LENGTH = 300, 1200
_PROMPT = """\
Below are numbered reviews of one candidate's answers, from its worst to its best. Sum up what they show about \
the candidate, for someone who must decide whether to rely on it.

{reviews}

Give up to three strengths and up to three weaknesses, the most important first. Make each a short, specific \
sentence that the reviews support, and prefer what recurs. Write one a line, ending with the numbers of the reviews \
that it rests on, and nothing else:
Strength: <sentence> [number] [number]
Weakness: <sentence> [number]"""


class Explanation(Kind):
    """It is assigned once the reviews are in, and so waits for none."""

    name, label, tokens = "explain", "Explanations", (100, 250, 500)

    def messages(self, plan: "Plan", job: Job) -> Messages:
        entries = [
            f"[{number}] Task: {plan.questions[review.key.question].text[:_PROMPT_LENGTH]}\n"
            f"Review, which gave {review.letter}: {strip_thinking(review.text or '')[:_REVIEW_LENGTH]}"
            for number, review in _spread(plan, job.author).items()
        ]
        return (Message("user", _PROMPT.format(reviews=fence("\n\n".join(entries)))),)

    def params(self, plan: "Plan", job: Job) -> dict[str, Any]:
        return plan.models[job.model].grading_params

    def read(self, plan: "Plan", job: Job, reply: Call) -> Call:
        return replace(
            reply, cites={n: review.key.question for n, review in _spread(plan, job.author).items()}
        )


def _spread(plan: "Plan", author: str) -> dict[int, Call]:
    """A typical review of each of several answers, evenly spaced from the worst to the best."""
    typical = []
    for question, panels in plan.setup.assignments.items():
        answer = plan.ledger.reply(plan.contestants[author].answer_key(question))
        graders = [name for name in panels.get(author, ()) if name != plan.contestants[author].model]
        keys = [Key("review", name, question, author, answer_hash(answer.text)) for name in graders if answer]
        graded = [
            (call.points, call) for call in map(plan.ledger.reply, keys) if call and call.points is not None
        ]
        if graded:
            mean = fmean(points for points, _ in graded)
            typical.append((mean, min(graded, key=lambda pair: abs(pair[0] - mean))[1]))
    typical.sort(key=lambda pair: pair[0])
    places = sorted(
        {round(n * (len(typical) - 1) / (_MOST_ANSWERS - 1)) for n in range(_MOST_ANSWERS) if typical}
    )
    return {number: typical[place][1] for number, place in enumerate(places, 1)}
