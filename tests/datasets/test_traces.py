"""Every container of logs that the manual names, holding every form of messages that it names."""

import json

import pandas as pd
import pytest

from botwell.datasets.answers import questions_in, read_answers
from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.errors import InputError
from botwell.record import Message, Tool, ToolCall
from botwell.record.messages import OutputSchema, ToolChoice
from tests.driver import THREE

RULE, ASK, FOUND, REPLY, THOUGHT = "Be kind.", "Where is 7?", "Hull", "In Hull.", "Let me think."
ARGS = {"order": 7}
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
TRACK = {"name": "track", "parameters": SCHEMA}
SENT = (
    Message("system", RULE),
    Message("user", ASK),
    Message("assistant", "", (ToolCall("track", json.dumps(ARGS), "c1"),)),
    Message("tool", FOUND, tool_call_id="c1"),
)


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def parts(role, *held):
    return {"role": role, "parts": list(held)}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def saved(name, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": fields}


# Each is a request and its reply.
FORMS = {
    "Chat Completions": (
        {
            "messages": [
                said("system", RULE),
                said("user", ASK),
                said(
                    "assistant",
                    None,
                    tool_calls=[
                        {
                            "id": "c1",
                            "type": "function",
                            "function": {"name": "track", "arguments": json.dumps(ARGS)},
                        }
                    ],
                ),
                said("tool", FOUND, tool_call_id="c1"),
            ],
            "tools": [{"type": "function", "function": TRACK}],
            "tool_choice": {"type": "function", "function": {"name": "track"}},
            "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}},
        },
        {
            "choices": [
                {
                    "message": said(
                        "assistant",
                        REPLY,
                        reasoning_content=THOUGHT,
                        function_call={"arguments": "", "name": ""},
                    )
                }
            ]
        },
    ),
    "Responses": (
        {
            "instructions": RULE,
            "input": [
                said("user", [text(ASK, "input_text")]),
                {"type": "reasoning", "summary": [text(THOUGHT)]},
                {"type": "function_call", "call_id": "c1", "name": "track", "arguments": json.dumps(ARGS)},
                {"type": "function_call_output", "call_id": "c1", "output": FOUND},
            ],
            "tools": [{"type": "function", **TRACK}, {"type": "host:web_search", "parameters": {"uses": 1}}],
            "tool_choice": {"type": "function", "name": "track"},
            "text": {"verbosity": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
        },
        {
            "object": "response",
            "text": {"verbosity": "low"},
            "output": [
                {"type": "reasoning", "summary": []},
                said("assistant", [text(REPLY, "output_text")], type="message"),
            ],
        },
    ),
    "Anthropic": (
        {
            "system": [text(RULE)],
            "messages": [
                said("user", ASK),
                said("assistant", [{"type": "tool_use", "id": "c1", "name": "track", "input": ARGS}]),
                said("user", [{"type": "tool_result", "tool_use_id": "c1", "content": FOUND}]),
            ],
            "tools": [{"name": "track", "input_schema": SCHEMA}],
            "tool_choice": {"type": "tool", "name": "track"},
            "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        },
        [{"type": "thinking", "thinking": THOUGHT}, text(REPLY)],
    ),
    "Gemini": (
        {
            "contents": [
                {"parts": [{"text": ASK}]},
                parts(
                    "model",
                    {"text": THOUGHT, "thought": True},
                    {"function_call": {"id": "c1", "name": "track", "args": ARGS}, "text": None},
                ),
                parts("user", {"functionResponse": {"name": "track", "response": FOUND}}),
            ],
            "config": {
                "system_instruction": RULE,
                "tools": [
                    {"function_declarations": [{"name": "track", "parametersJsonSchema": SCHEMA}]},
                    {"googleSearch": {}},
                ],
                "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["track"]}},
                "responseSchema": {"type": "OBJECT", "properties": {"order": {"type": "INTEGER"}}},
            },
        },
        {"candidates": [{"content": parts("model", {"text": THOUGHT, "thought": True}, {"text": REPLY})}]},
    ),
    "LangChain": (
        {
            "messages": [
                [
                    saved("SystemMessage", content=RULE),
                    {"type": "human", "data": {"content": ASK}},
                    {
                        "type": "ai",
                        "content": "",
                        "tool_calls": [{"id": "c1", "name": "track", "args": ARGS}],
                    },
                    saved("ToolMessage", content=FOUND, tool_call_id="c1"),
                ]
            ],
            "tools": [TRACK],
            "tool_choice": "track",
            "response_format": SCHEMA,
        },
        {"generations": [[{"text": REPLY, "message": saved("AIMessage", content=REPLY)}]]},
    ),
    "AI SDK": (
        {
            "system": RULE,
            "messages": [
                parts("user", text(ASK)),
                parts(
                    "assistant",
                    {"type": "step-start"},
                    text(THOUGHT, "reasoning"),
                    {"type": "tool-track", "toolCallId": "c1", "input": ARGS, "output": FOUND},
                ),
            ],
            "tools": {"track": {"inputSchema": SCHEMA}},
            "toolChoice": {"type": "tool", "toolName": "track"},
            "responseFormat": {"type": "json", "schema": SCHEMA},
        },
        {"finishReason": "stop", "reasoning": THOUGHT, "text": REPLY},
    ),
    "OpenTelemetry": (
        {
            "messages": [
                parts("system", {"type": "text", "content": RULE}),
                parts("user", {"type": "text", "content": ASK}),
                parts("assistant", {"type": "tool_call", "id": "c1", "name": "track", "arguments": ARGS}),
                parts("tool", {"type": "tool_call_response", "id": "c1", "response": FOUND}),
            ],
            "tools": [TRACK],
            "tool_choice": "track",
            "response_format": SCHEMA,
        },
        [parts("assistant", {"type": "reasoning", "content": THOUGHT}, {"type": "text", "content": REPLY})],
    ),
}


def otel(request, reply):
    values = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(request),
        "gen_ai.output.messages": json.dumps(reply),
        "gen_ai.usage.cost": "0.25",
    }
    span = {
        "spanId": "a",
        "startTimeUnixNano": "1000000000",
        "endTimeUnixNano": "2500000000",
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [{"spanId": "b", "name": "GET /"}, span]}]}]}


def langfuse(request, reply):
    return {
        "id": "a",
        "type": "GENERATION",
        "input": json.dumps(request),
        "output": json.dumps(reply),
        "totalCost": 0.25,
        "latency": 1.5,
    }


# Each call has the id a, cost $0.25 and took 1.5 seconds.
CONTAINERS = {
    "Langfuse": langfuse,
    "Langfuse's trace": lambda request, reply: {
        "trace": {"id": "t"},
        "observations": [
            {"type": "SPAN", "input": "A search"},
            langfuse(request, reply),
            {"type": "EMBEDDING", "input": "A text"},
        ],
    },
    "LangSmith": lambda request, reply: {
        "id": "a",
        "run_type": "llm",
        "inputs": request,
        "outputs": reply,
        "total_cost": 0.25,
        "start_time": "2026-01-01T10:00:00",
        "end_time": "2026-01-01T10:00:01.500",
    },
    "LiteLLM": lambda request, reply: {
        "id": "a",
        "call_type": "acompletion",
        **{"messages" if key in ("input", "contents") else key: value for key, value in request.items()},
        "response": reply,
        "response_cost": 0.25,
        "response_time": 1.5,
    },
    "Braintrust": lambda request, reply: {
        "id": "a",
        "span_attributes": {"type": "llm"},
        "context": {"caller_lineno": 3},
        "input": request,
        "output": reply,
        "metrics": {"start": 10, "end": 11.5, "estimated_cost": 0.25},
    },
    "Helicone": lambda request, reply: {
        "request_id": "a",
        "request_body": request,
        "response_body": reply,
        "cost": 0.25,
        "latency": 1500,
    },
    "OpenTelemetry": otel,
}


def save(path, *rows):
    if path.suffix == ".csv":
        cells = [
            {key: value if isinstance(value, str) else json.dumps(value) for key, value in row.items()}
            for row in rows
        ]
        pd.DataFrame(cells).to_csv(path, index=False)
    else:
        path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_call_reads_the_same_in_every_container_and_form(tmp_path, container, form):
    path = save(tmp_path / "log.jsonl", CONTAINERS[container](*FORMS[form]))
    [question] = read_prompts(path).questions
    assert (question.id, question.messages, question.reference) == ("a", SENT, REPLY)
    assert question.tools == (Tool("track", "", SCHEMA),)
    assert (question.tool_choice, question.output_schema) == (
        ToolChoice("required", "track"),
        OutputSchema(SCHEMA),
    )
    [answer] = read_answers(path, None, questions_in(path).questions).answers
    assert (answer.text, answer.cost, answer.latency) == (REPLY, 0.25, 1.5)


@pytest.mark.parametrize("container", ["Langfuse", "LangSmith", "LiteLLM", "Braintrust", "Helicone"])
def test_an_export_may_be_a_table(tmp_path, container):
    [question] = read_prompts(
        save(tmp_path / "log.csv", CONTAINERS[container](*FORMS["Anthropic"]))
    ).questions
    assert (question.messages, question.reference) == (SENT, REPLY)


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_request_needs_no_container(form):
    request, _ = FORMS[form]
    questions = prompts_from_rows([{"model": "m", **request}, {"custom_id": "b", "body": request}]).questions
    assert [question.messages for question in questions] == [SENT, SENT]


def test_langsmiths_table_of_examples(tmp_path):
    path = save(tmp_path / "set.csv", {"input_question": "Why?", "output_text": "So."})
    assert [(asked.text, asked.reference) for asked in read_prompts(path).questions] == [("Why?", "So.")]


@pytest.mark.parametrize(
    "asked",
    [
        {"messages": [{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": ASK}]}]},
        {"args": [ASK]},
        json.dumps({"args": [ASK]}, indent=1),
        '[{"role": "user", "content": "Where is',
        {"input": ASK, "previous_response_id": "r1"},
    ],
)
def test_a_call_that_cannot_be_read_is_named_and_never_sent(asked):
    unknown = {"id": "b", "type": "GENERATION", "input": asked}
    file = prompts_from_rows([langfuse(*FORMS["Gemini"]), unknown])
    assert [question.id for question in file.questions] == ["a"]
    assert "item 2" in file.warnings[0]
    with pytest.raises(InputError, match="item 1"):
        prompts_from_rows([unknown])


def test_a_chatgpt_export_is_refused_by_name():
    with pytest.raises(InputError, match="ChatGPT export"):
        prompts_from_rows([{"mapping": {"a": {}}, "current_node": "a"}])


def test_a_call_whose_reply_was_not_logged_has_no_answer_and_no_f(tmp_path):
    rows = langfuse(*FORMS["Gemini"]), {"id": "b", "type": "GENERATION", "input": "Why?", "output": None}
    path = save(tmp_path / "log.jsonl", *rows)
    assert [answer.question for answer in read_answers(path, None, questions_in(path).questions).answers] == [
        "a"
    ]


def test_the_error_of_a_failed_call_is_neither_its_reference_nor_its_answer(tmp_path):
    failed = langfuse([said("user", "Why?")], {"error": {"message": "Rate limited", "code": 429}}) | {
        "id": "b"
    }
    path = save(tmp_path / "log.jsonl", langfuse(*FORMS["Gemini"]), failed)
    questions = read_prompts(path).questions
    assert [question.reference for question in questions] == [REPLY, None]
    assert [answer.question for answer in read_answers(path, None, questions).answers] == ["a"]


@pytest.mark.parametrize(
    "reply", [said("narrator", REPLY), {"choices": [{"message": {"content": REPLY}}]}, {"usage": {"in": 3}}]
)
def test_a_reply_in_an_unknown_form_is_refused(reply):
    with pytest.raises(InputError, match="Messages load in the forms"):
        prompts_from_rows([langfuse([said("user", ASK)], reply)])


def test_a_call_that_is_exported_twice_counts_once():
    assert len(prompts_from_rows([langfuse(*FORMS["Gemini"])] * 2).questions) == 1


def chats(path, *rules):
    calls = (
        langfuse([said("system", rule), said("user", f"Why {n}?")], said("assistant", "As before."))
        | {"id": f"q{n}"}
        for n, rule in enumerate(rules)
    )
    return save(path, *calls)


def test_production_only_competes(botwell, server, tmp_path):
    path = chats(tmp_path / "production.jsonl", RULE, RULE)
    run = botwell("--prompts", path, "--answers", path, *THREE, "--baseline", "production")
    assert "production" in run.data["contestants"]
    assert max(review.prompt.count("As before.") for review in server.calls("review")) == 1


@pytest.mark.parametrize(
    ("rules", "flags", "shown"),
    [
        ((RULE, RULE), (), False),
        ((RULE, "Be quick."), (), True),
        ((RULE, "Be quick."), ("--replace-system",), False),
    ],
)
def test_a_new_system_prompt_takes_the_place_of_the_logged_one(botwell, tmp_path, rules, flags, shown):
    (tmp_path / "new.txt").write_text("Be exact.")
    path = chats(tmp_path / "log.jsonl", *rules)
    out = botwell("--prompts", path, *THREE, "--system", tmp_path / "new.txt", *flags, "--dry-run").out
    assert "[system] Be exact." in out
    assert (RULE in out) is shown
    assert "[reference, not sent] As before." in out


def test_a_logged_reply_loses_the_thinking_in_its_text():
    [question] = prompts_from_rows(
        [langfuse([said("user", ASK)], f"<think>{THOUGHT}</think>{REPLY}")]
    ).questions
    assert question.reference == REPLY


def test_a_reply_that_is_logged_twice_counts_once():
    row = {"model": "m", "messages": [said("user", ASK), said("assistant", REPLY)], "response": REPLY}
    assert [(asked.text, asked.reference) for asked in prompts_from_rows([row]).questions] == [(ASK, REPLY)]


@pytest.mark.parametrize(
    "value",
    [
        {"usage": "daily"},
        {"role": "engineer", "content": "CV"},
        {"name": "Ann", "role": "assistant"},
        [{"type": "text", "size": 2}],
        {"body": [text("Hello")]},
        {"steps": [{"type": "function", "name": "sum"}]},
        {"messages": [said("user", ASK), said("assistant", REPLY)]},
    ],
)
def test_json_that_only_resembles_a_reply_stays_whole(tmp_path, value):
    questions = prompts_from_rows([{"prompt": "Extract it.", "reference": value}]).questions
    [answer] = read_answers(save(tmp_path / "a.jsonl", {"id": "1", "answer": value}), None, questions).answers
    assert [json.loads(questions[0].reference), json.loads(answer.text)] == [value, value]


def test_a_data_set_with_a_column_that_traces_have_too_is_no_trace():
    assert (
        len(prompts_from_rows([{"Prompt": "Why?", "call_type": "billing", "run_type": "nightly"}]).questions)
        == 1
    )


@pytest.mark.parametrize(
    "row",
    [
        {"input": "Why?", "expectedOutput": "So."},
        {"input": {"question": "Why?"}, "expected": "So.", "span_attributes": None},
        {
            "request": {"body": {"messages": [said("user", "Why?")]}},
            "response": {"body": {"choices": [{"message": said("assistant", "So.")}]}},
        },
    ],
    ids=["a data set of Langfuse's", "a data set of Braintrust's", "a proxy's log"],
)
def test_other_exports_of_the_same_tools(row):
    assert [(asked.text, asked.reference) for asked in prompts_from_rows([row]).questions] == [
        ("Why?", "So.")
    ]


def test_where_sees_the_labels_of_a_calls_trace():
    traces = [
        {"trace": {"name": name}, "observations": [langfuse(*FORMS["Gemini"]) | {"id": name, "name": "llm"}]}
        for name in ("billing", "search")
    ]
    assert [asked.id for asked in prompts_from_rows(traces, where=[("name", "search")]).questions] == [
        "search"
    ]
