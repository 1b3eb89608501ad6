"""report.html in a real browser."""

import pytest

from tests.browser import chromium
from tests.driver import FOUR, write_panel
from tests.standin import error

pytestmark = pytest.mark.browser

HOSTILE = (
    "</script><script>document.title = 'run'</script><img src=x onerror=\"document.title = 'run'\">\n\n"
    "![i](http://127.0.0.1:9/i.png) [go](javascript:document.title='run') <javascript:alert(1)> <!-- **bold**"
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser):
    """Opens a run's page. It must raise no error and ask for nothing but itself."""
    trouble, requests = [], []

    def open_page(run, **options):
        page = browser.new_page(**options)
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto((run.folder / "report.html").resolve().as_uri())
        return page

    yield open_page
    assert not trouble and all(url.endswith("report.html") for url in requests)


def column(page, number):
    return page.locator(f".board tbody td:nth-child({number})").all_inner_texts()


def test_the_first_screen_has_the_verdict_the_gaps_and_a_board_that_sorts(botwell, server, show):
    server.script = lambda asked: (asked.kind, asked.name) == ("essay", "birch") and error(403, "flagged")
    page = show(botwell(*FOUR, "--questions", 3), viewport={"width": 1280, "height": 720})
    assert "alder leads" in page.inner_text("h1") and "missing from birch (3)" in page.inner_text(".warning")
    assert page.locator(".board tbody tr").last.bounding_box()["y"] < 720
    assert page.locator(".board .whisker").first.bounding_box()["width"] > 5
    page.get_by_role("button", name="Peer score").click()
    assert column(page, 2) == ["damson", "cedar", "alder", "birch"]
    page.keyboard.press("Enter")
    assert column(page, 2) == ["alder", "cedar", "damson", "birch"]
    assert "alder" in page.locator("figcaption").first.inner_text()


def test_a_cell_opens_its_review_beside_the_essay_by_mouse_and_by_keyboard(botwell, server, show):
    server.script = lambda asked: server.answer(
        asked, f"From the *{asked.name[::-1]}* desk.\n\n{server.text(asked)}"
    )
    run = botwell(*FOUR)
    page = show(run)
    page.locator(".heat tbody tr").nth(1).locator("button").first.click()
    assert page.inner_text("#reader-essay em") == "hcrib" and page.inner_text("#reader-review em") == "redla"
    assert page.inner_text("#reader-review h3") == f"Review by alder: {run.grades['birch', 'alder']}"
    assert (
        page.locator("#reader-essay").bounding_box()["y"]
        == page.locator("#reader-review").bounding_box()["y"]
    )
    for key in ("Escape", "ArrowRight", "ArrowUp", "Enter"):  # to the right lies the empty diagonal
        page.keyboard.press(key)
    assert page.inner_text("#reader-essay em") == "redla" and page.inner_text("#reader-review em") == "radec"
    page.keyboard.press("Escape")
    page.locator(".disputes button").first.click()
    assert page.is_visible("#reader-review .prose")


def test_the_matrix_can_be_corrected_and_answers_read_side_by_side(botwell, server, show):
    grade = {"alder": "A+", "birch": "C"}
    server.script = lambda a: server.answer(
        a, f"Grade: {grade.get(a.name, 'B')}" if a.kind == "review" else a.name + a.prompt
    )
    page = show(botwell(*FOUR, "--questions", 2))
    assert set(page.locator(".heat button").all_inner_texts()) == {"A+", "B", "C"}
    page.get_by_label("Corrected").check()
    assert set(page.locator(".heat button").all_inner_texts()) <= {"B+", "B"}
    first = page.inner_text("#pair-left .prose")
    page.select_option("#pair-question", index=1)
    page.select_option("#pair-right-model", label="damson")
    assert (
        page.inner_text("#pair-right .prose").startswith("damson")
        and page.inner_text("#pair-left .prose") != first
    )


def test_what_models_and_users_wrote_stays_text(botwell, server, show):
    names = ["<b onmouseover=alert(1)>x", "__proto__", '"></td><script>alert(1)</script>']
    write_panel(
        *({"name": name, "model_id": model["id"]} for name, model in zip(names, server.catalog, strict=False))
    )
    server.script = lambda asked: server.answer(asked, f"{HOSTILE}\n\n{server.text(asked)}")
    page = show(botwell())
    page.locator(".heat button").first.click()
    assert sorted(column(page, 2)) == sorted(names) and page.title().startswith("Boswell Test")
    assert (
        "<script>document.title" in page.inner_text("#reader-review")
        and page.locator("#reader-review strong").count()
    )
    assert not page.locator("img, [onerror], [onmouseover], a[href^='javascript' i], .prose script").count()


def test_it_fits_a_phone_and_follows_dark_mode_except_in_print(botwell, show):
    run = botwell(*FOUR, "--quotient", "paper", "--audit", "--domain", "pol_sci_1", "math_1")
    page = show(run, viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for heading in ("Table 4", "Audit: damaged", "Peer score by domain", "Models as served"):
        assert page.get_by_role("heading", name=heading).count()
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) != "rgb(255, 255, 255)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)" and not page.is_visible("nav")
