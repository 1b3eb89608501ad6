"""What the run knows about a reply decides how that reply counts."""

from pathlib import Path

import pytest

from botwell.analysis.results import analyse
from botwell.store.folders import open_folder
from tests.driver import FOUR, THREE
from tests.standin import Reply, entry, error

TOO_LONG = error(
    400, "This model's maximum context length is 4096 tokens. However, you requested 9000 tokens."
)


def samples_of(finished):
    return analyse(open_folder(finished.folder).read()).samples


def outcomes(finished, author):
    answers = (answer for answer in samples_of(finished).answers if answer.author == author)
    return [answer.auto_fail or ("missing" if answer.why_missing else "graded") for answer in answers]


def tasks(*prompts):
    Path("tasks.csv").write_text("\n".join(["prompt", *prompts]))
    return "--prompts", "tasks.csv"


def is_hard_for_alder(asked):
    return (asked.kind, asked.name) == ("essay", "alder") and "Hard" in asked.prompt


def test_an_answer_to_a_cut_prompt_is_missing_and_one_line_says_so(botwell, other_server):
    other_server.script = lambda asked: (
        is_hard_for_alder(asked) and other_server.answer(asked, prompt_tokens=100)
    )
    run = botwell("--base-url", other_server.url, *THREE, *tasks("Easy?", "Hard? " * 900), status=None)
    assert outcomes(run, "alder") == ["graded", "missing"]
    assert run.out.count("Answers missing from alder (1)") == 1


def test_a_grade_from_a_cut_prompt_is_missing_and_is_not_cached(botwell, other_server):
    def cuts(asked):
        return (asked.kind, asked.name) == ("review", "cedar") and other_server.answer(
            asked, prompt_tokens=100
        )

    other_server.script = cuts
    flags = ("--base-url", other_server.url, *FOUR, *tasks("Hard? " * 900))
    run = botwell(*flags, status=None)
    assert {review.grader for review in samples_of(run).reviews if not review.letter} == {"cedar"}
    botwell(*flags, status=None)
    assert len(other_server.calls("review", "cedar")) == 6


def test_a_reply_that_stays_empty_is_an_f_and_gets_no_further_chance(botwell, server):
    server.script = lambda asked: is_hard_for_alder(asked) and server.answer(asked, "")
    run = botwell(*THREE, *tasks("Easy?", *(f"Hard {n}?" for n in range(6))), "--concurrency", 1)
    assert outcomes(run, "alder") == ["graded", *["empty"] * 6]
    before = len(server.asked)
    botwell("resume")
    assert len(server.asked) == before


def test_a_reply_that_was_empty_only_once_is_missing_and_no_f(botwell, server):
    replies = iter([error(500), error(500)])
    server.script = lambda asked: (
        is_hard_for_alder(asked) and (next(replies, None) or server.answer(asked, ""))
    )
    assert outcomes(botwell(*THREE, *tasks("Easy?", "Hard?"), status=None), "alder") == ["graded", "missing"]


def test_a_review_that_stays_empty_is_asked_for_again_by_a_resume(botwell, server):
    server.script = lambda asked: (asked.kind, asked.name) == ("review", "alder") and server.answer(asked, "")
    botwell(*FOUR, status=None)
    server.script = lambda asked: None
    assert len(botwell("resume").grades) == 12


def test_a_question_too_long_for_the_context_is_an_f(botwell, server):
    server.script = lambda asked: is_hard_for_alder(asked) and TOO_LONG
    assert outcomes(botwell(*THREE, *tasks("Easy?", "Hard?")), "alder") == ["graded", "too long"]


def test_a_prompt_over_the_accounts_tokens_a_minute_is_no_f(botwell, server):
    over = error(413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000")
    server.script = lambda asked: is_hard_for_alder(asked) and over
    assert outcomes(botwell(*THREE, *tasks("Easy?", "Hard?"), status=None), "alder") == ["graded", "missing"]


@pytest.mark.parametrize(
    ("model_id", "served", "answers_bought"),
    [
        ("~acme/oak-latest", "acme/oak-2", 2),
        ("acme/oak-latest", "acme/oak-latest", 2),
        ("acme/production", "acme/oak-2", 2),
        ("acme/oak-small-4.5", "acme/oak-4.5-small-20261001", 1),
        ("acme/oak-small-4.5", "acme/oak-4.5-small-20261201", 2),
    ],
)
def test_replies_of_an_alias_are_not_cached(botwell, server, model_id, served, answers_bought):
    server.catalog.append(entry(model_id, canonical_slug=f"{model_id}-20261001"))
    server.script = lambda asked: (
        asked.model == model_id and Reply(server.answer(asked).body | {"model": served})
    )
    for _ in range(2):
        botwell(*THREE, model_id)
    assert sum(asked.model == model_id for asked in server.calls("essay")) == answers_bought


@pytest.mark.parametrize(
    ("metadata", "counts"),
    [({"limit_source": "openrouter_new_account"}, False), ({"provider_name": "Host"}, True)],
)
def test_a_rate_limit_counts_against_a_model_only_if_it_is_its_hosts(botwell, server, metadata, counts):
    limits = iter([error(429, "Rate limit exceeded", **metadata)])
    server.script = lambda asked: (asked.kind, asked.name) == ("essay", "alder") and next(limits, None)
    run = open_folder(botwell(*THREE, "--quotient", "paper").folder).read()
    friendliness = analyse(run).scoring.paper.metrics.user_friendliness
    assert (friendliness["alder"] < friendliness["birch"]) == counts


def test_graders_see_every_system_prompt_in_one_order_and_no_name(botwell, server):
    Path("strict.txt").write_text("Refunds take 30 days.")
    Path("kindly.txt").write_text("Money is returned within a month.")
    botwell("--models", "alder", "--judges", "elm", "--system", "strict.txt", "kindly.txt")
    (opening,) = {asked.prompt.partition("Refunds take 30 days.")[0] for asked in server.calls("review")}
    assert "any one of" in opening
    assert "Money is returned within a month." in opening
    assert "kindly" not in opening


def test_the_request_for_a_summary_treats_reviews_as_evidence(botwell, server):
    botwell(*THREE, "--questions", 2, "--explain")
    prompt = server.calls("explain")[0].prompt
    assert "\n> The argument is" in prompt
    assert "material to grade" not in prompt
