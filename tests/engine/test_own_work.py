"""A user's own prompts, fewer reviews, judges, a growing board, `compare` and the audit."""

from collections import Counter
from pathlib import Path

import pytest

import botwell as package
from tests.driver import FOUR, THREE
from tests.standin import NAMES, error


def write_prompts(count):
    rows = [
        f"t{n},Explain task {n}.,Be terse.,Answer {n},{'code' if n % 2 else 'prose'}" for n in range(count)
    ]
    Path("tasks.csv").write_text("\n".join(["id,prompt,system,reference,category", *rows]))


def test_eight_models_on_twenty_prompts_and_then_a_ninth(botwell, server):
    write_prompts(20)
    Path("rubric.txt").write_text("Prefer {short} answers.")
    flags = ("--prompts", "tasks.csv", "--rubric", "rubric.txt", "--graders", 3, "--budget", 5)
    run = botwell("--models", *NAMES[1:], *flags)

    assert all(56 <= load <= 64 for load in Counter(asked.name for asked in server.calls("review")).values())
    assert "Use birch" in run.out
    assert set(run.data["categories"]) == {"code", "prose"}
    assert [row["model"] for row in run.data["ranking"]] == NAMES[1:]
    assert not any("Answer 7" in asked.prompt for asked in server.calls("essay"))
    assert server.calls("essay")[0].body["messages"][0] == {"role": "system", "content": "Be terse."}
    review = next(asked.prompt for asked in server.calls("review") if "task 7." in asked.prompt)
    assert "Answer 7" in review
    assert "Prefer {short} answers." in review

    before = package.load_run(run.folder)
    server.asked.clear()
    wider = botwell("resume", "--add-models", "alder")
    added = (
        package.load_run(wider.folder)
        .merge(before, how="left", indicator=True)
        .query("_merge == 'left_only'")
    )
    assert ((added.author == "alder") | (added.grader == "alder")).all()
    assert len(server.asked) == 1 + 20 + len(added)
    assert "Adding alder changes the" in wider.said
    assert list(package.rank(package.load_run(wider.folder)).index) == NAMES


def test_compare_needs_more_than_one_question(botwell, server):
    run = botwell(*FOUR)
    assert "ranks these answers" in run.said
    assert "One question cannot show" in botwell("compare", "alder", "damson", status=4).said
    botwell("resume", "--questions", 5)
    assert len(server.calls("essay")) == 20
    assert "95% interval" in botwell("compare", "ALDER", "acme/damson", "--directory", run.folder).out
    assert "alder is the better one" in botwell("compare", "damson", "alder", status=4).said
    assert "Did you mean 'alder'" in botwell("compare", "aldr", "birch", status=2).said


def test_close_models_are_not_told_apart(botwell, server):
    server.quality |= {"alder": 3.51, "birch": 3.5, "cedar": 2.0, "damson": 2.0}
    run = botwell(*FOUR, "--questions", 3)
    assert len(run.data["decision"]["shortlist"]) > 1
    assert "it is the best." not in run.said
    assert "for 1,000 answers" in run.said.lower().partition("= verdict =")[2]
    botwell("compare", "alder", "birch", status=4)


def test_judges_grade_and_do_not_answer(botwell, server):
    run = botwell("--models", "alder", "damson", "--judges", "birch", "cedar")
    assert {asked.name for asked in server.calls("review")} == {"birch", "cedar"}
    assert [row["model"] for row in run.data["ranking"]] == ["alder", "damson"]
    assert list(run.data["boswell_quotient"]["component_weights"]) == ["performance", "efficiency"]


@pytest.mark.parametrize("code", [404, 503])
def test_others_take_over_from_a_grader_that_is_down(botwell, server, code):
    server.script = lambda asked: asked.name == "elm" and error(code)
    reviews = package.load_run(botwell("--models", *NAMES[:6], "--graders", 2, "--questions", 2).folder)
    assert set(reviews.groupby(["question", "author"]).points.count()) == {2}


def test_self_grades_are_shown_but_not_counted(botwell):
    plain, with_self = botwell(*FOUR), botwell(*FOUR, "--self-grading")
    assert len(with_self.grades) == 16
    for key in ("ranking", "summary", "boswell_quotient"):
        assert with_self.data[key] == plain.data[key]


def test_audit_grades_stay_out_of_the_scores(botwell, server):
    plain, audited = botwell(*FOUR), botwell(*FOUR, "--audit")
    assert len(server.calls("review")) == 12 + 4 * 10
    assert audited.data["ranking"] == plain.data["ranking"]
    assert audited.grades == plain.grades
    assert audited.data["audit"]["discerning"] is True


def test_a_panel_that_fails_the_audit_is_flagged_at_the_top(botwell, server):
    server.script = lambda asked: asked.kind == "review" and server.answer(asked, "Grade: A")
    run = botwell(*THREE, "--audit")
    assert "failed the audit" in run.out.splitlines()[2]
    assert "tell good from bad" in run.read("summary_report.md").partition("## ")[0]


@pytest.mark.parametrize("again", [[], ["--seed", 1]])
def test_one_question_asked_twice_is_still_one_question(botwell, again):
    botwell(*FOUR), botwell(*FOUR, *again)
    for _ in range(2):
        both = botwell("--aggregate-results", "--results-dirs", *Path("results").glob("2*"))
    assert len(both.data["source_domains"]) == 2
    assert both.data["ranking"][0]["questions"] == 1
    assert "counted once" in both.said
    assert "ranks these answers" in both.said
    botwell("compare", "alder", "damson", status=4)


def test_a_leader_with_one_answer_is_called_that(botwell):
    rows = [
        f"{q},{a},{g},{'A+' if a == 'X' else 'C'}"
        for q in "123"
        for a in "XYZ"
        for g in "JK"
        if (a, q) < ("X", "2") or a > "X"
    ]
    Path("long.csv").write_text("\n".join(["question,author,grader,grade", *rows]))
    assert "X is ahead so far, but has no grade for 2 of its 3 answers" in botwell("import", "long.csv").said


def test_with_judges_a_self_grade_is_not_taken_for_a_bias(botwell):
    run = botwell("--models", "alder", "elm", "hazel", "--judges", "birch", "cedar", "--quotient", "paper")
    assert [model["correction"] for model in run.data["paper"]["models"].values()] == [None] * 3


def test_checks_decide_where_the_graders_fail_the_audit(botwell, server):
    Path("sums.csv").write_text("prompt,reference\n" + "".join(f"Sum {n}?,{n}\n" for n in range(12)))

    def script(asked):
        if asked.kind == "review":
            return server.answer(asked, "Grade: D" if asked.name == "birch" else "Grade: D-")
        number = int(asked.prompt[4:-1]) if asked.kind == "essay" else 0
        is_right = asked.name == "cedar" or number < 3
        return asked.kind == "essay" and server.answer(asked, f"It is {number if is_right else -1}")

    server.script = script
    data = botwell(*THREE, "--prompts", "sums.csv", "--check", "number", "--audit").data
    assert (data["decision"]["recommended"], data["ranking"][0]["score"]) == ("cedar", 4)
