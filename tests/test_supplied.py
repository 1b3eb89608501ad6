import json

import pytest

from botwell.datasets.answers import SuppliedAnswer, questions_in, read_answers
from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.record import Check
from tests.driver import THREE

NAMED = prompts_from_rows(
    [{"id": "sky", "prompt": "Why blue?", "system": "Be kind."}, {"id": "sea", "prompt": "Why salt?"}]
).questions
NUMBERED = prompts_from_rows(["Why blue?", "Why salt?"]).questions


@pytest.fixture
def save(tmp_path):
    def save(content, name="app.csv"):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def texts(file):
    return {answer.question: answer.text for answer in file.answers}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "ID;Answer\nsea;Rocks\nsky;Light\n"),
        ("a.csv", "question,response\nWhy  salt?,Rocks\nWhy blue?,Light\n"),
        ("a.csv", "id,prompt,answer\n1,Why salt?,Rocks\nsky,,Light\n"),
        ("a.yaml", "answers:\n- {id: sky, output: Light}\n- {id: sea, output: Rocks}"),
        (
            "a.jsonl",
            [
                {"messages": [{"role": "user", "content": ask}, {"role": "assistant", "content": reply}]}
                for ask, reply in [("Why salt?", "Rocks"), ("Why blue?", "Light")]
            ],
        ),
        (
            "a.jsonl",
            [
                {
                    "id": f"batch_{question}",
                    "custom_id": question,
                    "response": {
                        "status_code": 200,
                        "body": {"choices": [{"message": {"role": "assistant", "content": reply}}]},
                    },
                }
                for question, reply in [("sea", "Rocks"), ("sky", "Light")]
            ],
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_rows_are_matched_by_id_or_prompt(save, name, content):
    file = read_answers(save(content, name), None, NAMED)
    assert (texts(file), file.warnings) == ({"sky": "Light", "sea": "Rocks"}, [])
    assert {(answer.author, answer.cost, answer.latency) for answer in file.answers} == {("a", None, None)}


def test_a_row_number_does_not_outweigh_the_prompt(save):
    file = read_answers(save("id,prompt,answer\n1,Why salt?,Rocks\n2,Why wet?,Water\n"), None, NUMBERED)
    assert texts(file) == {"2": "Rocks"}
    assert "no question has its id or prompt: row 3" in file.warnings[0]
    assert file.warnings[1] == "app has no answer to 1 question: 1."


def test_a_changed_prompt_and_an_empty_answer_are_named(save):
    file = read_answers(save("id,prompt,answer\nsky,Why so blue?,Light\nsea,Why salt?,\n"), None, NAMED)
    assert texts(file) == {"sky": "Light"}
    assert "empty: row 3 ('sea')" in file.warnings[0] and "not the question's: row 2" in file.warnings[1]


def test_authors_costs_and_latencies(save):
    path = save(
        'id,author,answer,cost,latency_ms,note\nsky,v2,A,$0.002,"1,500.0",x\nsky,,B,N/A,"0,5 s",\nsea,,C,0,,\n'
    )
    file = read_answers(path, "App", NAMED)
    assert file.answers == (
        SuppliedAnswer("v2", "sky", "A", 0.002, 1.5),
        SuppliedAnswer("App", "sky", "B", None, 0.5),
        SuppliedAnswer("App", "sea", "C", 0.0, None),
    )
    assert "3 answers by v2 and App, from 'answer', matched by id." in file.description
    assert "Not used: 'note'" in file.description


def test_an_answer_that_is_json_stays_json(save):
    path = save('{"id": "sky", "output": {"nm": 450.0, "ok": true}}', "a.jsonl")
    assert texts(read_answers(path, None, NAMED)) == {"sky": '{"nm": 450.0, "ok": true}'}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("answer\nLight\nRocks\n", "order is not trusted"),
        ("id,answer\n0,Light\n1,Rocks\n", "numbered from 1"),
        ("id,answer\n1,Light\n1,Dust\n", "row 3 answers question 1 for app, as row 2"),
        ("id,answer\nx,Light\n", "No answer in .* matches"),
        ("id,words\n1,Light\n", "no answers. Its columns are 'id' and 'words'"),
        ("id,answer,response\n1,Light,Dust\n", "any of 'answer' and 'response'"),
        ("id,answer,cost\n1,Light,-1\n", "row 2: the cost is '-1'"),
        ("id,answer,cost\n1,Light,2 €\n", "row 2: the cost"),
        ('id,answer,latency\n1,Light,"1,234"\n', "row 2: the latency"),
    ],
)
def test_refusals(save, text, message):
    with pytest.raises(InputError, match=message):
        read_answers(save(text), None, NUMBERED)


def test_a_prompt_that_two_questions_share_needs_ids(save):
    with pytest.raises(InputError, match=r"row 2 matches 2 questions \(1 and 2\)"):
        read_answers(save("prompt,answer\nWhy?,So\n"), None, prompts_from_rows(["Why?", "Why?"]).questions)


def test_the_questions_come_from_the_answers_which_are_no_references(save):
    path = save("question,author,answer,expected\n2+2?,a,5,4\n2+2?,b,4,4\n1+1?,a,2,2\n")
    questions = questions_in(path, check="number").questions
    assert [(q.id, q.text, q.check) for q in questions] == [
        ("1", "2+2?", Check("number", "4")),
        ("2", "1+1?", Check("number", "2")),
    ]
    assert len(read_answers(path, None, questions).answers) == 3
    assert questions_in(save("prompt,answer\n2+2?,5\n")).questions[0].reference is None
    with pytest.raises(InputError, match="has no prompts"):
        questions_in(save("id,answer\n1,5\n"))


def test_answers_that_are_their_own_references_are_pointed_out(save):
    path = save("prompt,answer\n2+2?,5\n")
    assert (
        "also its question's reference" in read_answers(path, None, read_prompts(path).questions).warnings[0]
    )


def test_a_runs_own_answers_and_questions_come_back(botwell, save):
    chat = [{"role": "user", "content": "Why?"}]
    rows = [
        {"id": "-1", "prompt": "=1+1\r\n  é", "system": "Be kind."},
        {"prompt": json.dumps(chat)},
        "- Why?",
    ]
    folder = botwell(*THREE, "--prompts", save(rows, "p.jsonl")).folder
    run = open_run(folder)
    questions = run.setup.domains[0].questions
    assert questions_in(folder / "answers.csv").questions == questions
    file = read_answers(folder / "answers.csv", None, questions)
    paid = {(call.key.author, call.key.question): call for call in run.calls if call.key.kind == "essay"}
    assert (len(file.answers), file.warnings) == (9, [])
    for answer in file.answers:
        call = paid[answer.author, answer.question]
        assert (answer.text, answer.cost) == (call.text, pytest.approx(call.cost))
