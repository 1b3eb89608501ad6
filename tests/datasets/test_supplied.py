import json

import pytest

from botwell.datasets.answers import SuppliedAnswer, questions_in, read_answers
from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.record import Check, ToolCall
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
        ("a.csv", "id,answer,pred,model_outputs\nsea,R,R,Rocks\nsky,L,L,Light\n"),
        ("a.csv", "id,answer,pred\nsea,R,Rocks\nsky,L,Light\n"),
        ("a.csv", 'id,answer\n"""sea""","""Rocks"""\n"""sky""","""Light"""\n'),
        (
            "a.jsonl",  # MT-bench's, and Arena-Hard's first version
            [
                {"question_id": "sea", "answer_id": "x", "choices": [{"turns": ["Rocks", "Again"]}]},
                {"question_id": "sky", "answer_id": "y", "choices": [{"turns": [{"content": "Light"}]}]},
            ],
        ),
        (
            "a.jsonl",  # Arena-Hard's
            [
                {
                    "uid": uid,
                    "messages": [
                        {"role": "user", "content": ask},
                        {"role": "assistant", "content": {"thought": "Hm.", "answer": reply}},
                    ],
                }
                for uid, ask, reply in [("sea", "Why salt?", "Rocks"), ("sky", "Why blue?", "Light")]
            ],
        ),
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
    assert texts(file) == {"sky": "Light", "sea": ""}
    assert "an F, since the answer is empty: row 3 ('sea')" in file.warnings[0]
    assert "not the question's: row 2" in file.warnings[1]


def test_authors_costs_and_latencies(save):
    path = save(
        'id,author,answer,cost,latency_ms,note\nsky,v2,A,$0.002,"1,500.0",x\nsky,,B,N/A,"500",\nsea,,C,0,,\n'
    )
    file = read_answers(path, "App", NAMED)
    assert file.answers == (
        SuppliedAnswer("v2", "sky", "A", 0.002, 1.5),
        SuppliedAnswer("App", "sky", "B", None, 0.5),
        SuppliedAnswer("App", "sea", "C", 0.0, None),
    )
    assert "3 answers by v2 and App, from 'answer'." in file.description
    assert "Not used: 'note'" in file.description


def test_a_decimal_comma_settles_the_other_numbers(save):
    file = read_answers(save("id;answer;cost;latency_ms\nsky;A;0,25;1.500\nsea;B;1,125;820\n"), None, NAMED)
    assert [(answer.cost, answer.latency) for answer in file.answers] == [
        (0.25, 1.5),
        (1.125, pytest.approx(0.82)),
    ]


def test_an_answer_that_is_json_stays_json(save):
    path = save('{"id": "sky", "output": {"nm": 450.0, "ok": true}}', "a.jsonl")
    assert texts(read_answers(path, None, NAMED)) == {"sky": '{"nm": 450.0, "ok": true}'}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("answer\nLight\nRocks\n", "order is not trusted"),
        ("id,answer\n0,Light\n1,Rocks\n", "numbered from 1"),
        ("id,answer\n1,Light\n1,Dust\n", "row 3 answers question 1 for app, as an earlier row"),
        ("id,answer\nx,Light\n", "No answer in .* matches"),
        ("id,words\n1,Light\n", "no answers. Its columns are 'id' and 'words'"),
        ("id,answer,response\n1,Light,Dust\n", "any of 'answer' and 'response'"),
        (
            "id,answer,gpt4_output\n1,Light,Dust\n",
            "--column answer=answer or --column answer=gpt4_output",
        ),
        ("id,output,pred\n1,Light,Dust\n", "any of 'pred' and 'output'"),
        ("id,answer,model_outputs\n1,Light,\n", "any of 'answer' and 'model_outputs'"),
        ("id,answer,pred,reference\n1,Light,L,L\n", "any of 'pred' and 'answer'"),
        ("id,answer,latency_ms\n1,Light,1.500\n", "row 2: the latency"),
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
    questions = questions_in(path, checks=["number"]).questions
    assert [(q.id, q.text, q.check) for q in questions] == [
        ("1", "2+2?", Check("number", "4")),
        ("2", "1+1?", Check("number", "2")),
    ]
    assert len(read_answers(path, None, questions).answers) == 3
    assert questions_in(save("prompt,answer\n2+2?,5\n")).questions[0].reference is None
    with pytest.raises(InputError, match="has no prompts"):
        questions_in(save("id,answer\n1,5\n"))


def test_the_key_beside_an_output_is_the_reference(save):
    path = save("question,answer,model_outputs\n2+2?,4,It is 5.\n")
    assert questions_in(path).questions[0].reference == "4"


@pytest.mark.parametrize("name", ["out.json", "out.jsonl"])
def test_promptfoos_results(save, name):
    results = [
        {
            "id": f"uuid-{number}",
            "provider": provider,
            "prompt": {"raw": json.dumps([{"role": "user", "content": "Why salt?"}]), "label": "{{q}}"},
            "vars": {"q": "Why salt?"},
            "testCase": {"assert": [{"type": "icontains", "value": "rock"}]},
            "response": response,
            "latencyMs": 500,
            "cost": cost,
        }
        for number, (provider, response, cost) in enumerate(
            [
                ({"id": "a:b", "label": ""}, {"output": "Rocks"}, 0.25),
                ({"id": "a:c", "label": "Cedar"}, {"output": "Tears", "cached": True}, 0),
            ]
        )
    ]
    whole = json.dumps({"evalId": "e", "results": {"version": 3, "results": results}, "config": {}}, indent=1)
    path = save(results if name == "out.jsonl" else whole, name)
    [question] = questions_in(path).questions
    assert (question.text, question.check) == ("Why salt?", Check("icontains", "rock"))
    assert read_answers(path, None, NAMED).answers == (
        SuppliedAnswer("a:b", "sea", "Rocks", 0.25, 0.5),
        SuppliedAnswer("Cedar", "sea", "Tears", None, None),
    )


@pytest.mark.parametrize("rows", [500, 1001])
def test_an_author_for_each_row_is_refused(save, rows):
    path = save("prompt,author,answer\n" + "".join(f"Why {n}?,user {n},So.\n" for n in range(rows)))
    with pytest.raises(
        InputError, match=f"has {rows:,} authors.* limit is 1,000 authors, and 200,000 answers"
    ):
        read_answers(path, None, questions_in(path).questions)


@pytest.mark.parametrize("arguments", ['{"depth": 3}', {"depth": 3}])
@pytest.mark.parametrize("column", ["messages", "response", "output"])
def test_a_message_keeps_both_its_text_and_its_tool_calls(save, column, arguments):
    call = {"id": "c", "type": "function", "function": {"name": "dive", "arguments": arguments}}
    reply = {"role": "assistant", "content": "I will look.", "tool_calls": [call]}
    values = {
        "messages": [{"role": "user", "content": "Why salt?"}, reply],
        "response": {"choices": [{"message": reply}]},
        "output": reply,
    }
    [answer] = read_answers(save([{"id": "sea", column: values[column]}], "a.jsonl"), None, NAMED).answers
    assert (answer.text, answer.tool_calls) == ("I will look.", (ToolCall("dive", '{"depth": 3}', "c"),))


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


def test_empty_answers_are_failures_that_no_gate_passes(botwell, save):
    prompts = save("id,prompt,check\n" + "".join(f"q{n},Why {n}?,contains: So\n" for n in range(10)), "p.csv")
    rows = [
        f"q{n},{who},{'' if who == 'new' and n < 3 else 'So.'}" for n in range(10) for who in ("old", "new")
    ]
    answers = save("\n".join(["id,author,answer", *rows]))
    run = botwell("--prompts", prompts, "--answers", answers, "--judges", "alder", "birch")
    figures = run.data["contestants"]["new"]
    assert (figures["empty"], figures["checks"]["pass_rate"]) == (3, 0.7)
    assert not run.data["partial"]
    assert "Empty answers, each counted as an F: new (3)." in run.read("summary_report.md")
    assert botwell("compare", "new", "old", "--margin", "0.25", status=None).status == 4


def test_graders_see_rubrics_and_tool_calls_but_no_empty_answer(botwell, save, server):
    prompts = save("id,prompt,__expected\nsea,Why salt?,llm-rubric: Is warm.\n", "p.csv")
    reply = {
        "role": "assistant",
        "content": "Wait.",
        "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}],
    }
    rows = [{"id": "sea", "author": "new", "output": reply}, {"id": "sea", "author": "old", "output": None}]
    botwell("--prompts", prompts, "--answers", save(rows, "a.jsonl"), "--judges", "alder", "birch")
    reviews = [asked.prompt for asked in server.calls("review")]
    assert ["Is warm." in review for review in reviews] == [True, True]
    assert "Wait.\n\nf({})" in reviews[0]


def test_an_answer_among_a_tasks_variables_is_no_part_of_the_task(save):
    path = save([{"vars": {"question": "Why?", "tone": "kind", "answer": "So."}}], "a.jsonl")
    with pytest.raises(InputError, match="has 'tone' beside 'question'"):
        questions_in(path)


@pytest.mark.parametrize("respelt", ["CAFÉ", "cafe\u0301"])
def test_an_author_in_another_letter_case_or_unicode_form_is_the_same_contestant(save, respelt):
    file = read_answers(save(f"id,author,answer\nsky,Café,Light\nsea,{respelt},Rocks\n"), None, NAMED)
    assert [answer.author for answer in file.answers] == ["Café", "Café"]
