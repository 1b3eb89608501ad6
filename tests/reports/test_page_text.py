"""What models and users wrote reaches the page whole, and stays text."""

import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from botwell.record import FinalAnswer, Message
from tests.made_runs import asking, made_run

pytestmark = pytest.mark.browser

HOSTILE = (
    "</script><script>document.title = 'run'</script><img src=x onerror=\"document.title = 'run'\">\n\n"
    "![i](http://127.0.0.1:9/i.png) [go](javascript:document.title='run') <javascript:alert(1)> <!-- **bold** "
    r"$\href{javascript:alert(1)}{x}$ $\text{<img src=x onerror=alert(1)>}$ $\style{position:fixed}{x}$"
)
AS_TYPED = [
    "2*3*4 and x**2 + y**2 and (a+b)*c*(d) and 长*宽*高",
    "SELECT COUNT(*), t.* FROM t HAVING COUNT(*) > 1",
    "def f(*args, **kwargs):\n    if __name__ == '__main__':\n\treturn _a_ + b_c_d",
    "int *p = 0; char* q; /* note */ rm *.py and **/*.js",
    r"C:\new\*.txt and \\server\share and \d+\.\d+ and &amp; &#65;",
    "It costs $5 and $10, or $5-$10, in $HOME/$USER or ${a}/${b}",
    "From 5 $ (net) to 6 $ a month, or $ 7 and $ 8",
    "a[i](x) and [the docs](https://example.com/a%20b)\n[1]: https://example.com",
    "Total\n=====",
    r"$\unknown{x}$ and $\phantom{7}$ and $\newcommand{\a}{b}\a$",
    "Call g(**k)\nand then\ndel \\*.dll, or f(*a) with h(b*)",
    "**A* is not closed, and 长**2 + 宽**2 is a sum",
    ">>> print(1)\n1\n>= 2",
    "\\[ x = 1 \\\\\n- y = *2* \\\\\n> 0 \\]",
    "\ue0000\ue000 stays",
]
# The text as a reader sees it: formulas by their source.
SEEN = """prose => {
    const copy = prose.cloneNode(true);
    for (const formula of copy.querySelectorAll(".formula")) formula.replaceWith(formula.title);
    return copy.textContent;
}"""


def shown(show, texts, question=None):
    """The texts as reviews of one answer, which puts them all in one view."""
    judges = {f"judge {n}": text for n, text in enumerate(texts)}
    run = made_run(
        [question] if question else asking("a"), ["ash"], lambda *_: "Text", lambda q, a, j: judges[j], judges
    )
    page = show(run, "#view=answers&q=1")
    page.wait_for_selector(".review")
    page.locator(".pane").first.locator("details").evaluate_all(
        "all => all.forEach(review => review.open = true)"
    )
    found = page.locator(".pane").first.locator(".review .prose")
    expect(found).to_have_count(len(texts))
    return page, found


def test_signs_that_only_look_like_markdown_or_maths_are_shown_as_typed(show):
    _, found = shown(show, AS_TYPED)
    assert [text.strip("\n") for text in found.all_inner_texts()] == AS_TYPED
    assert not found.locator("em, strong, math").count()


def test_a_number_or_a_sign_that_begins_a_line_is_whole_and_in_sight(show):
    texts = [
        "70000.",
        "125000. That is the profit",
        "# load the data",
        "## a ##",
        "* * * * * job",
        "> 5",
        "* * *",
    ]
    _, found = shown(show, texts)
    assert [text.strip() for text in found.all_text_contents()] == texts
    is_inside = """all => all.every(
        sign => sign.getBoundingClientRect().left >= sign.closest(".prose").getBoundingClientRect().left
    )"""
    assert found.locator(".marker").evaluate_all(is_inside)


def test_only_a_table_that_is_too_wide_says_that_it_scrolls(show):
    _, found = shown(show, ["|Heading" * columns + "|\n" + "|-" * columns + "|" for columns in (30, 2)])
    expect(found.first.locator(".overflows.more")).to_be_visible()
    assert found.last.locator(".overflows").count() == 0


def test_random_json_is_indented_and_means_the_same(show):
    chance = random.Random(0)

    def words():
        return "".join(chance.choices('ab"\\:,{}[] $*é\n', k=chance.randrange(6)))

    def value(depth):
        members = [value(depth - 1) for _ in range(chance.randrange(4))] if depth else []
        return chance.choice(
            [members, {words(): member for member in members}, words(), None, -1.5e30, 10**25 + 1]
        )

    values = [[value(4)] for _ in range(100)]
    _, found = shown(show, [json.dumps(value, ensure_ascii=False) for value in values])
    assert [json.loads(text) for text in found.locator(".json").all_text_contents()] == values


def test_markdown_is_formatted_and_maths_is_typeset(show):
    _, found = shown(
        show,
        [
            "# Title\n**Bold:** *slanted*, ***both***, `code` and 这是**重点**内容",
            r"It takes \(O(n \log n)\), $ n^2 $ or $50% x$, and $$\frac{a}{b}$$ but `$a$` is code",
            "| A | B |\n|---|---|\n| $|x|$ | `a|b` |",
            "| A |\n|---|\n| one | two |",
            "3. three\n7. seven\n\n+ 5",
            "def f():\n    a = 1\n\n    return a",
        ],
    )
    marked, maths, table, ragged, numbered, code = found.all()
    assert marked.locator("h4, strong, code").all_inner_texts() == [
        "# Title",
        "Bold:",
        "both",
        "code",
        "重点",
    ]
    assert marked.locator("em").all_inner_texts() == ["slanted", "both"]
    assert maths.locator("math").all_text_contents() == ["O(nlogn)", "n2", "50%x", "ab"]
    above, below = (part.bounding_box() for part in maths.locator("mfrac mi").all())
    assert above["y"] < below["y"]
    assert maths.locator("code").inner_text() == "$a$"
    assert table.locator("td").all_text_contents() == ["|x|", "a|b"]
    assert "| one | two |" in ragged.inner_text()
    assert numbered.evaluate(SEEN) == "3. three7. seven+ 5"
    assert "    return a" in code.text_content()


def test_bold_needs_no_spaces_in_chinese_and_keeps_a_lone_star(show):
    _, found = shown(
        show, ["**第一点：**说明，**注意！**Python，**「重点」**です", "**A* search** and **a *b* c**"]
    )
    assert found.locator("strong").all_inner_texts() == [
        "第一点：",
        "注意！",
        "「重点」",
        "A* search",
        "a b c",
    ]


def test_cells_of_dollar_signs_stay_cells_and_a_quotation_keeps_a_prompt(show):
    _, found = shown(show, ["| A | B |\n|---|---|\n| 1 | $$ |\n| 2 | $$ |", "> >>> 1\n\n- >5 years"])
    assert found.first.locator("td").all_inner_texts() == ["1", "$$", "2", "$$"]
    assert found.last.locator(".quotation, li").all_text_contents() == ["> >>> 1", "- >5 years"]


def test_a_bar_covers_all_of_its_digits(show):
    _, found = shown(show, [r"$0.1\overline{3658}$"])
    expect(found.locator(".overline")).to_have_text("3658")
    expect(found.locator(".overline")).to_have_css("border-top-style", "solid")


def test_a_list_takes_the_direction_of_most_of_its_words(show):
    _, found = shown(show, ["- Python لغة برمجة سهلة\n- Docker", "- The word مرحبا is a greeting"])
    directions = "all => all.map(item => getComputedStyle(item).direction)"
    assert found.locator("li").evaluate_all(directions) == ["rtl", "rtl", "ltr"]
    assert found.first.locator("li > div > span").evaluate_all(directions) == ["rtl", "rtl"]


def test_no_letter_digit_or_sign_of_a_random_text_is_lost(show):
    pieces = [
        *"*_|$\\[]()<>#-+&`~=!:",
        "**",
        "```",
        "\n",
        "\n",
        "\n\n",
        "\n|-|-|\n",
        " ",
        " ",
        "    ",
        "1. ",
        "> ",
    ]
    pieces += [r"\(", r"\)", "&lt;", "https://a.example/", "x", "y7", "ж", "42", "word", ">" * 30]
    chance = random.Random(0)
    texts = ["z\n" + "".join(chance.choices(pieces, k=chance.randrange(60))) + "." for _ in range(400)]
    _, found = shown(show, texts)
    for text, seen in zip(texts, found.evaluate_all(f"all => all.map({SEEN})"), strict=True):
        assert set(Counter(text.replace(r"\|", "|")) - Counter(seen)) <= set("*`~|-: \n"), (text, seen)


def test_the_exact_text_and_the_copy_that_graders_saw_are_one_click_away(show):
    written = "<think>Hm.</think>I am Ash.\r\n\n* one  \n\t**two** \\(x\\) \0"
    run = made_run(
        asking("a"),
        ["ash"],
        lambda *_: {"text": written, "assessment": FinalAnswer("* one")},
        lambda *_: "Grade: B",
    )
    answer = show(run, "#view=answers&q=1").locator(".answer").first
    assert "Hm." not in answer.inner_text()
    for label, text in (("Exact text", written), ("As graders saw it", "* one")):
        answer.get_by_role("button", name=label).click()
        assert answer.locator(".prose").text_content() == text


def test_arabic_has_its_direction_code_scrolls_and_an_open_fence_stays_in_its_turn(show):
    turns = (Message("user", "```\nopen"), Message("assistant", "**Yes**"), Message("user", "Go on"))
    texts = ["مرحبا (hello).\n\n- واحد", f"```\n{'x = 1; ' * 80}\n```"]
    page, found = shown(show, texts, replace(asking("a")[0], messages=turns))
    assert (
        found.first.locator("p, li").evaluate_all("all => all.map(e => getComputedStyle(e).direction)")
        == ["rtl"] * 2
    )
    assert found.last.locator(".overflows .scroll").evaluate("pre => pre.scrollWidth > 2 * pre.clientWidth")
    assert page.inner_text(".asked pre").strip() == "open"
    assert page.inner_text(".asked strong") == "Yes"


def test_what_models_and_users_wrote_stays_text(show):
    names = ["<b onmouseover=alert(1)>x", "__proto__", '"></td><script>alert(1)</script>', " a&q=2 #%"]
    questions = [replace(q, id=f"{q.id}&{names[0]}", category=names[2]) for q in asking(HOSTILE, HOSTILE)]
    run = made_run(
        questions, names, lambda q, a: a + HOSTILE, lambda q, a, g: f"{HOSTILE} {'AC'[g == names[0]]}", names
    )
    page = show(run)
    assert sorted(page.locator(".board tbody th span").all_text_contents()) == sorted(names)
    for opener in [
        page.locator(".disputes a").first,
        *page.locator("#question-table tbody tr:first-child button").all(),
    ]:
        opener.click()
        expect(page.locator(".review .prose").first).to_contain_text("<script>document.title")
        assert page.locator(".review strong").count()
        assert page.title().startswith("Boswell Test")
        active = "img, [onerror], [onmouseover], [href^='javascript' i], .prose script, .prose [style]"
        assert not page.locator(active).count()
        page.click("#reader-close")
