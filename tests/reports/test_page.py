"""report.html in a real browser: the first screen, the tables, and how they look on a phone and on paper."""

import random
from dataclasses import replace
from itertools import combinations

import pytest
from playwright.sync_api import expect

from botwell.record import Call, Citations, Key, Round
from tests.driver import FOUR
from tests.engine.test_gate import JUDGES, tasks
from tests.made_runs import asking, made_run
from tests.standin import error

pytestmark = pytest.mark.browser

PHONE = {"viewport": {"width": 360, "height": 740}}
MANY = [f"model-with-a-long-name-{n}" for n in range(23)]


def names(page):
    return page.locator(".board tbody th span").all_inner_texts()


def crowd(questions=1, **settings):
    """23 models that grade each other, and cost and score nearly the same."""
    return made_run(
        asking(*(f"Task {n}" for n in range(questions))),
        MANY,
        lambda q, name: {"text": f"{name} on {q}", "cost": 0.001, "cost_source": "billed", "latency": 2.0},
        lambda q, a, g: f"Grade: {('A', 'A-', 'B+')[(MANY.index(a) * MANY.index(g) + int(q)) % 7 % 3]}",
        MANY,
        **settings,
    )


def is_on_top(locator):
    return locator.evaluate("""element => {
        const box = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    }""")


def test_the_first_screen_has_the_verdict_the_gaps_and_a_board_that_sorts(botwell, server, show):
    server.script = lambda asked: (
        (asked.kind, asked.name) == ("essay", "birch") and error(400, "no such field")
    )
    page = show(botwell(*FOUR, "--questions", 3, status=None), viewport={"width": 1280, "height": 900})
    assert "use alder" in page.inner_text("h1")
    assert "birch" in page.inner_text(".warning")
    assert page.locator(".board tbody tr").last.bounding_box()["y"] < 900
    assert page.locator(".board .whisker").first.bounding_box()["width"] > 5
    assert "Plausible" not in page.inner_text(".board")
    assert "1,000 answers" in page.inner_text(".board")
    page.get_by_role("button", name="Peer score").click()
    assert names(page) == ["damson", "cedar", "alder", "birch"]
    page.keyboard.press("Enter")
    assert names(page) == ["alder", "cedar", "damson", "birch"]


@pytest.mark.parametrize(("flags", "is_shown"), [((), False), (("--quotient", "classic"), True)])
def test_on_a_users_own_prompts_the_quotient_is_in_front_only_when_asked_for(botwell, show, flags, is_shown):
    page = show(botwell(*tasks(2), *FOUR[:3], *JUDGES, *flags))
    assert ("Quotient" in "".join(page.locator("#top, nav, #leaderboard").all_inner_texts())) == is_shown


def test_a_gate_opens_on_old_against_new(botwell, server, show):
    approved = botwell(*tasks(6), *FOUR[:3], *JUDGES).folder
    server.quality["alder"] = 2.0
    page = show(botwell("gate", "--against", approved, status=4))
    expect(page.locator("h1")).to_contain_text("Failed: alder is worse")
    expect(page.locator("main > section").first).to_have_id("gate")
    expect(page.locator("#question-table .cell", has_text="unchanged")).to_have_count(12)
    page.get_by_role("link", name="Read old against new").click()
    expect(page.locator(".pane option:checked")).to_contain_text(["alder (before): ", "alder: "])


def test_a_few_unread_grades_get_one_line_with_the_detail_behind_it(show):
    def review(question, author, judge):
        return (
            "No opinion"
            if (question, author, judge) == ("1", "elm", "oak")
            else f"Grade: {'AB'[author == 'elm']}"
        )

    page = show(made_run(asking(*"abcdef"), ["ash", "elm"], lambda q, name: name, review))
    assert not page.locator("#top .warning").count()
    assert page.inner_text(".minor").strip() == "1 of 36 grades is missing."
    page.click(".minor summary")
    assert "oak (1)" in page.inner_text(".minor")


def test_a_partial_run_gives_the_command_that_continues_it(botwell, server, show):
    server.script = lambda asked: asked.kind == "review" and error(402, "no credit")
    run = botwell(*FOUR, status=3)
    assert show(run).inner_text("#top code").endswith(f"botwell resume {run.folder.as_posix()}")


def test_letters_sort_by_value_with_the_unknown_last(botwell, server, show):
    given = {"alder": "A+", "birch": "A", "cedar": "A-", "damson": "B"}
    server.script = lambda asked: (
        server.answer(asked, asked.name[::-1])
        if asked.kind == "essay"
        else error(400, "no such field")
        if "mle" in asked.prompt.split()
        else asked.kind == "review"
        and server.answer(asked, f"Grade: {next(g for n, g in given.items() if n[::-1] in asked.prompt)}")
    )
    page = show(botwell(*FOUR, "elm", "--quotient", "paper", status=None))
    table = page.locator("table", has_text="Raw median")
    for order in (["B", "A-", "A", "A+", "N/A"], ["A+", "A", "A-", "B", "N/A"]):
        table.get_by_role("button", name="Raw median").click()
        assert table.locator("tbody td:nth-child(2)").all_inner_texts() == order


def test_ranges_sort_by_both_their_ends(show):
    chance = random.Random(0)
    run = made_run(
        asking("a"),
        MANY,
        lambda q, name: {"text": name, "latency": chance.uniform(1, 9)},
        lambda *_: f"Grade: {chance.choice('ABC')}",
    )
    table = show(run).locator("table", has_text="Ranks under other weights")
    for heading in ("Model", "Ranks under other weights"):
        table.get_by_role("button", name=heading).click()
    cells = table.locator("tbody td:last-child").all_inner_texts()
    ranges = [(int(text.split()[0]), int(text.split()[-1])) for text in cells]
    assert ranges == sorted(ranges)
    assert len(set(ranges)) > len({low for low, _ in ranges})


def test_a_matrix_of_23_graders_is_legible_wherever_it_is_scrolled(show):
    page = show(crowd(), viewport={"width": 700, "height": 500})
    cells = page.locator("#matrix-table tbody button")
    cells.first.focus()
    for key in ["ArrowRight"] * 22 + ["ArrowDown"] * 22:
        page.keyboard.press(key)
    author = page.locator("#matrix-table tbody th").last
    grader = page.locator("#matrix-table thead th").last
    assert is_on_top(author)
    assert grader.bounding_box()["y"] == pytest.approx(
        page.locator("#matrix .scroll").bounding_box()["y"], abs=2
    )
    label = f"{author.inner_text()}, graded by {grader.inner_text()}: {cells.last.inner_text()}"
    assert cells.last.get_attribute("title") == cells.last.get_attribute("aria-label") == label
    for key in ["ArrowLeft", "ArrowUp"] * 21:
        page.keyboard.press(key)
        assert is_on_top(page.locator(":focus"))


def test_a_crowded_plot_names_each_point_or_says_that_it_cannot_and_no_name_covers_another(show):
    figure = show(crowd(3)).locator(".plots figure").first
    labels = figure.locator(".point text")
    assert labels.count() > 10
    assert (labels.count() < len(MANY)) == ("no room" in figure.inner_text())
    # These are the letters' own boxes, without the halo around them.
    boxes = labels.evaluate_all(
        "all => all.map(text => text.getBBox()).map(b => [b.x, b.y, b.width, b.height])"
    )
    for (x, y, width, height), (other_x, other_y, other_width, _) in combinations(boxes, 2):
        assert abs(y - other_y) > height - 1 or x + width < other_x or other_x + other_width < x


def test_a_race_says_who_left_and_a_digest_links_to_its_answers(show):
    run = made_run(
        asking(*"abcd"),
        ["ash", "elm", "fir"],
        lambda q, name: None if name == "fir" and q > "2" else f"{name} on {q}",
        lambda q, name, judge: f"Grade: {'ABC'['aef'.index(name[0])]}",
        policy="race",
    )
    rounds = (Round("ask", ("ash", "elm", "fir"), 2), Round("ask", ("ash", "elm"), 4, left={"fir": "behind"}))
    said = "Strength: <b>Brief</b> [1]\nWeakness: Invented [2]"
    digest = Call(Key("explain", "oak", author="elm"), 99, text=said, assessment=Citations({1: "3"}))
    page = show(replace(run, setup=replace(run.setup, rounds=rounds), calls=(*run.calls, digest)))
    assert "left after 2 questions" in page.inner_text(".board tbody tr:last-child")
    assert page.locator("#question-table td button").count() == 10
    why = page.inner_text("#why")
    assert "Model-written" in why
    assert "<b>Brief</b>" in why
    assert "Invented" not in why
    page.click("#why a")
    expect(page.locator(".answer .prose").first).to_have_text("elm on 3")


def test_a_page_with_no_plots_has_no_caption_for_them(show):
    page = show(made_run(asking("a"), ["ash", "elm"], lambda q, name: name, lambda *_: "Grade: B"))
    assert "Up and to the left" not in page.inner_text("body")
    assert "Cost and speed" not in page.inner_text("nav")


def test_it_fits_a_phone_and_follows_dark_mode_except_in_print(botwell, show):
    run = botwell(*FOUR, "--quotient", "paper", "--audit", "--domain", "pol_sci_1", "math_1")
    page = show(run, **PHONE, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for heading in ("Table 4", "Audit: damaged", "Peer score by domain", "Models as served"):
        assert page.get_by_role("heading", name=heading).count()
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) != "rgb(255, 255, 255)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert not page.is_visible("nav")


def test_on_a_phone_a_wide_table_says_that_it_scrolls_and_keeps_its_names(show):
    page = show(crowd(2), **PHONE)
    for section in ("#leaderboard", "#questions", "#matrix"):
        frame = page.locator(f"{section} .frame")
        expect(frame).to_contain_class("more")
        assert "Scroll" in frame.evaluate("frame => getComputedStyle(frame, '::before').content")
        frame.locator("tbody td").first.scroll_into_view_if_needed()
        frame.locator(".scroll").evaluate("table => table.scrollLeft = 9999")
        expect(frame).not_to_contain_class("more")
        assert is_on_top(frame.locator("tbody th").first)


def test_the_names_of_a_table_that_scrolls_sideways_are_ruled_off(show):
    page = show(crowd(2), **PHONE)
    for names in (".board tbody .names", "#matrix tbody th"):
        expect(page.locator(names).first).not_to_have_css("box-shadow", "none")


def test_a_tall_table_fades_at_its_foot_and_a_matrix_that_fits_scrolls_with_the_page(show):
    page = show(crowd(12), viewport={"width": 1280, "height": 400})
    expect(page.locator("#questions .scroll")).not_to_have_css("mask-image", "none")
    expect(page.locator("#matrix .scroll")).to_have_css("max-height", "none")
    expect(page.locator("#matrix thead th").last).to_have_css("top", "40px")


def test_on_a_phone_the_price_is_in_the_first_view_under_its_heading(show):
    page = show(crowd(2), **PHONE)
    heading = page.locator(".board thead th", has_text="1,000 answers").bounding_box()
    price = page.locator(".board td", has_text="$1.00").first.bounding_box()
    assert price["x"] + price["width"] <= 360
    assert (price["x"], price["width"]) == pytest.approx((heading["x"], heading["width"]), abs=1)


@pytest.mark.parametrize("width", [360, 1280])
def test_a_long_graders_name_is_whole(show, width):
    judges = ["accounts/acme/models/" + "a_very_long_name" * 5, "oak"]
    run = made_run(asking("a"), ["ash", "elm"], lambda q, name: name, lambda *_: "Grade: B", judges)
    page = show(run, "#view=answers&q=1", viewport={"width": width, "height": 740})
    page.wait_for_selector(".review")
    spills = "all => all.filter(e => e.scrollWidth > e.clientWidth + 2 || e.scrollHeight > e.clientHeight + 2).length"
    assert page.locator("#matrix .name, #matrix thead th, #reader summary").evaluate_all(spills) == 0


def test_in_print_the_columns_of_table_3_are_ruled_apart(show):
    page = show(crowd(quotient="paper", self_grading=True), viewport={"width": 688, "height": 1000})
    page.emulate_media(media="print")
    cell = page.locator(".slices table", has_text="Raw median").locator("td").nth(3)
    expect(cell).to_have_css("border-left-width", "1px")
    expect(cell).to_have_css("padding-left", "8px")


def test_wide_tables_are_printed_in_slices_at_a_legible_size(show):
    page = show(crowd(2, quotient="paper", self_grading=True), viewport={"width": 688, "height": 1000})  # A4
    page.emulate_media(media="print")
    slices = page.locator(".paper-grid").first.locator("table:visible")
    expect(slices).to_have_count(2)
    headings = slices.locator("thead th").all_inner_texts()
    assert headings.count("Model") == 2
    assert set(headings) == {"Model", "Median", *MANY}
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    sizes = "all => all.map(cell => parseFloat(getComputedStyle(cell).fontSize) * cell.currentCSSZoom * 0.75)"
    assert min(page.locator("td:visible, th:visible").evaluate_all(sizes)) > 7.9


@pytest.mark.parametrize("names", [[], ["ash"], ["ash", "elm"]])
@pytest.mark.parametrize("prompts", ["a", "ab"])
def test_a_run_with_next_to_nothing_in_it_still_has_a_working_page(show, names, prompts):
    def review(question, author, judge):
        return "Grade: B" if author != judge else None

    page = show(made_run(asking(*prompts), names, lambda q, name: name, review, names), "#view=answers&q=1")
    assert "cannot be ranked" in page.inner_text("h1")
    assert not page.locator("#check").count()
    expect(page.locator(".answer")).to_have_count(len(names))
