import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets import tables
from botwell.datasets.tables import escape
from botwell.errors import InputError
from botwell.grading.letters import LETTERS
from botwell.imports.sheets import read_sheet
from botwell.record import Key, answer_hash
from tests.workbooks import save_csv, save_xlsx

CLEAN = """Model,Zoë,Qwen-Max,Mistral Medium
Zoë,---,B+,A-
Qwen-Max,A-/B+,---,N/A
Mistral Medium,A,F,---
"""
ROWS = [line.split(",") for line in CLEAN.splitlines()]
REVIEWS = {
    ("Zoë", "Qwen-Max"): "B+",
    ("Zoë", "Mistral Medium"): "A-",
    ("Qwen-Max", "Zoë"): "A-/B+",
    ("Qwen-Max", "Mistral Medium"): None,
    ("Mistral Medium", "Zoë"): "A",
    ("Mistral Medium", "Qwen-Max"): "F",
}
LONG = "question,author,grader,grade\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="sheet.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_sheet(tmp_path / name)

    return read


def reviews(run):
    """Every expected review's letter, by author and grader, of a run with one question."""
    [essays] = run.setup.assignments.values()
    expected = {(author, grader): None for author, panel in essays.items() for grader in panel}
    return expected | {(call.key.author, call.key.model): call.letter for call in run.calls}


def test_clean_sheet(read):
    run = read(CLEAN, "My grades.csv")
    assert reviews(run) == REVIEWS
    assert run.setup.authors == run.setup.graders == ("Zoë", "Qwen-Max", "Mistral Medium")
    assert (run.setup.origin, run.setup.settings.self_grading) == ("import", False)
    assert run.calls[0].key == Key("review", "Qwen-Max", "My_grades:1", "Zoë", answer_hash(None))
    assert [call.points for call in run.calls] == [3.3, 3.7, 3.5, 4, 0]
    assert run.setup.domains[0].source.file == "My grades.csv"


TYPED = {
    "titles": "Boswell Test, March, 2025, final\n,Graders,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows and columns": "".join(f",{line.replace(',', ',,')},\n,,\n" for line in CLEAN.splitlines()),
    "no corner": CLEAN.replace("Model", ""),
    "signs": CLEAN.replace("A-", "a −").replace("---", "—").replace("B+", "b＋"),
    "numbers": CLEAN.replace("B+,", "B+ (87.00),").replace("N/A", "N/A (0)"),
    "empty cells": CLEAN.replace("---", "").replace("N/A", ""),
    "diagonal N/A": CLEAN.replace("---", "n/a"),
    "diagonal X": CLEAN.replace("---", "X"),
    "spelling": CLEAN.replace("Zoë,Qwen-Max,Mistral Medium", "ZOË, qwen max ,Mistral\u00a0 medium"),
    "numbered": "".join(f"{at or '#'},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
    "summaries": CLEAN.replace("Medium\n", "Medium,Median Grade,Raw Numeric Average\n").replace(
        "A-\n", "A-,A-/B+,3.5\n"
    )
    + "Median (given),A-,C,A-,B\nGrading bias,0.2,-1,0\n",
    "notes": CLEAN + "Graded in March\n\nSource: our class, second term\n",
    "names last": "".join(f"{','.join(reversed(row[1:]))},{row[0]}\n" for row in ROWS),
    "markdown": "".join(f"| {' | '.join(row)} |\n" for row in [ROWS[0], [":--"] * 4, *ROWS[1:]]),
}


@pytest.mark.parametrize("form", TYPED)
def test_sheets_as_people_type_them(read, form):
    run = read(TYPED[form])
    assert reviews(run) == REVIEWS
    assert run.setup.authors == run.setup.graders == tuple(ROWS[0][1:])


def test_judges_gaps_and_a_model_without_grades(read):
    run = read("Model,Mean Machine,Standard\nAnt,A,---\nBee,,B\nCat,N/A,\nNote: Cat was down\n")
    assert (run.setup.authors, run.setup.graders) == (("Ant", "Bee", "Cat"), ("Mean Machine", "Standard"))
    assert ("Ant", "Standard") not in reviews(run)
    assert reviews(run)["Cat", "Standard"] is None


def test_models_named_like_grades(read):
    assert reviews(read("Test, one, two\n,A,B\nA,,C\nB,A,\n")) == {("A", "B"): "C", ("B", "A"): "A"}


def test_self_grades(read):
    run = read("Model,x1,y1,z1\nx1,A,B,B\ny1,B,N/A,B\nz1,B,B,\n")
    assert run.setup.settings.self_grading
    assert {pair: letter for pair, letter in reviews(run).items() if len(set(pair)) == 1} == {
        ("x1", "x1"): "A",
        ("y1", "y1"): None,
    }


def test_traits_are_columns(read):
    run = read("Model,x1,y1,User-Friendliness,Truthfulness\nx1,,A,b,C\ny1,B,,,B\n")
    source = run.setup.domains[0].source
    assert (source.user_friendliness, source.truthfulness) == ({"x1": "B"}, {"x1": "C", "y1": "B"})
    assert reviews(run) == {("x1", "y1"): "A", ("y1", "x1"): "B"}


def test_domain_comes_from_a_run_folder(tmp_path, read):
    (tmp_path / "20250101-120000-pol_sci_1-free").mkdir()
    assert read(CLEAN, "20250101-120000-pol_sci_1-free/grades_table.csv").setup.domains[0].id == "pol_sci_1"


def test_first_worksheet_that_fits(tmp_path):
    path = save_xlsx(tmp_path / "a.xlsx", About=[["Made", "today"], ["By", "us"]], Grades=[["Title"], *ROWS])
    assert reviews(read_sheet(path)) == REVIEWS


def test_the_original_tools_workbook_is_turned_back(tmp_path):
    turned = [list(column) for column in zip(*ROWS, strict=True)]
    assert reviews(read_sheet(save_xlsx(tmp_path / "cross_grading_table.xlsx", S=turned))) == REVIEWS
    medians = ["Median Grade", "A-/B+", "A-/B+", "C"]
    for rows in turned, ROWS:
        with_medians = [[*row, median] for row, median in zip(rows, medians, strict=True)]
        for name in "renamed.xlsx", "cross_grading_table.xlsx":
            assert reviews(read_sheet(save_xlsx(tmp_path / name, S=with_medians))) == REVIEWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",F,", ",good,"), r"row 4, column 3 \(Qwen-Max\): 'good' is no grade"),
        ("Model,x1,y1\nx1,4.0,3.7\ny1,3.3,3\n", "row 2, column 2 .*'4.0' is no grade"),
        ("Model,Judge\nx1,A\n\ny1,85\n", "row 4, column 2 .*'85' is no grade"),
        (CLEAN + "qwen-max,A,A,A\n", "'qwen-max' twice"),
        (CLEAN.replace("Medium\n", "Medium,ZOË\n"), "'ZOË' twice"),
        (CLEAN.replace("N/A", "A,B"), "row 3, column 5 .*: the grade 'B' needs .* a grader's"),
        (CLEAN + ",A,A,A\n", "row 5.* needs an author's name"),
        (CLEAN + "Truthfulness,A,A,A\n", "give a trait a column"),
        (CLEAN.replace("Model", "Grader"), "suggests that the rows are graders"),
        ("x1,y1\nA-,B\nB+,A\n", "row 2.* needs an author's name"),
        (CLEAN.split("\n", 1)[1], "no table of grades"),
        ("", "no table of grades"),
        ("Model,x1\nx1,N/A\n", "holds no grades"),
        ("Model,Judge\n" + "".join(f"m{n},A\n" for n in range(1001)), "limit of 1,000"),
        (LONG + "q,x,y,A\nq,X,Y,B\n", "row 3 repeats row 2"),
        (LONG + "q,x,y,7\n", r"row 2, column 4 \(grade\): '7' is no grade"),
        (LONG + ",x,y,A\n", r"row 2, column 1 \(question\) is empty"),
        (LONG + "q,x,y,A,more\n", "row 2 has more cells"),
        ("question,author,grader,points\nq,x,y,4\n", "no 'grade' column"),
        ("category," + LONG + "a,q,x,y,A\nb,q,y,x,A\n", "row 3: the category is 'b'"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_unreadable_workbooks(tmp_path, monkeypatch):
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0\0")
    with pytest.raises(InputError, match=r"Save it as \.xlsx or CSV"):
        read_sheet(tmp_path / "old.xls")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("part", "0" * 2000)
    with pytest.raises(InputError, match="not a sound xlsx"):
        read_sheet(tmp_path / "a.xlsx")
    monkeypatch.setattr(tables, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_sheet(tmp_path / "a.xlsx")


def test_long_table(read):
    run = read(
        "Grade;Grader;AUTHOR;Question;Domain;Category;points;Feedback\n"
        "a-;'=y;x;1;C++;loops;0;\"'- Good;\nclear\"\n"
        ";X;'=y;1;C++;;;\n"
        "B;judge;x;1;C#;;;\n"
    )
    assert run.setup.assignments == {"C:1": {"x": ("=y",), "=y": ("x",)}, "C_2:1": {"x": ("judge",)}}
    assert [(call.points, call.text) for call in run.calls] == [(3.7, "- Good;\nclear"), (3.0, "")]
    assert [(d.name, d.questions[0].category) for d in run.setup.domains] == [("C++", "loops"), ("C#", None)]
    assert (run.setup.authors, run.setup.graders) == (("x", "=y"), ("x", "=y", "judge"))


def test_a_workbooks_long_table_comes_before_its_matrix(tmp_path):
    long = [["question", "author", "grader", "grade"], ["math_1:2", "x", "y", "C"]]
    run = read_sheet(save_xlsx(tmp_path / "a.xlsx", Matrix=ROWS, Reviews=long))
    assert run.setup.assignments == {"math_1:2": {"x": ("y",)}}


NAMES = ["=cmd()", "-dash", "@at", "'+q", 'Say "hi", twice', "a;b|c", "Zoë (free)", "Total Recall", "o1"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8-sig", "cp1252", "utf-16"]),
    st.data(),
)
def test_any_grid_comes_back_from_both_layouts(tmp_path_factory, models, separator, encoding, data):
    graders = data.draw(st.permutations(models))
    cell = st.sampled_from([*LETTERS, "A-/B+", "N/A", "---"])
    grid = {(author, grader): data.draw(cell) for author in models for grader in graders}
    grid[models[0], models[0]] = "B"
    expected = {pair: None if cell == "N/A" else cell for pair, cell in grid.items() if cell != "---"}
    sheet = [["Model", *map(escape, graders)], *([escape(a), *(grid[a, g] for g in graders)] for a in models)]
    long = [["author", "grader", "grade"], *([*map(escape, pair), grade] for pair, grade in expected.items())]
    for rows in sheet, long:
        path = save_csv(tmp_path_factory.getbasetemp() / "grid.csv", rows, separator, encoding)
        assert reviews(read_sheet(path)) == expected


@pytest.mark.parametrize("mark", ["N/A", "---", "?"])
def test_the_row_of_a_dead_model_is_not_the_header(read, mark):
    run = read(
        "Model,Alpha,Beta,Gamma\nAlpha,A,N/A,B\nBeta,N/A,N/A,N/A\nGamma,B+,N/A,B\n".replace("N/A", mark)
    )
    assert run.setup.authors == run.setup.graders == ("Alpha", "Beta", "Gamma")
    assert [(call.key.author, call.letter) for call in run.calls] == [
        ("Alpha", "A"),
        ("Alpha", "B"),
        ("Gamma", "B+"),
        ("Gamma", "B"),
    ]


def test_names_and_summaries_do_not_count_toward_the_limit_of_models(read):
    names = [f"m{number}" for number in range(1000)]
    wide = read(f"Model,{','.join(names)},Median\nm0{',A' * 1001}\nm1{',B' * 1001}\n")
    tall = read("Model,Judge\n" + "".join(f"{name},A\n" for name in [*names, "Median"]))
    assert wide.setup.graders == tall.setup.authors == tuple(names)


def test_a_long_table_with_two_spellings_of_a_name_warns(botwell, tmp_path):
    (tmp_path / "long.csv").write_text(LONG + "1,Alpha,Beta,A\n1,Beta,Alpha.,C\n")
    assert "Graders who are not authors: Alpha." in botwell("import", "long.csv").said


def test_an_answer_that_no_one_graded_is_missing(botwell, tmp_path):
    reviews = [
        [question, author, grader, "---" if (question, author) == (2, "p") else "A" if author == "p" else "B"]
        for question in (1, 2, 3)
        for author in "pqr"
        for grader in "pqr".replace(author, "")
    ]
    run = botwell(
        "import", save_csv(tmp_path / "t.csv", [["question", "author", "grader", "grade"], *reviews])
    )
    assert run.data["missing"] == ["Answers that have no grade: p (1)."]
    assert "Nothing." not in run.said
