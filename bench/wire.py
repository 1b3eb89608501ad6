"""Replays real replies and streams on loopback: text, tool calls, tokens and errors must come out as recorded."""

import gzip
import json
import os
import random
import sys
from collections import Counter
from itertools import pairwise

from bench.harness import data_dir
from botwell.providers.base import Request
from botwell.providers.connections import Server
from botwell.providers.remote import RemoteProvider
from botwell.record import Key, Message, Model
from tests.standin import Reply, StandIn

VENDORS = {"chat": "", "responses": "openai", "messages": "anthropic"}
CUTS = 20  # of each stream
FAILED = "failed"


def as_list(value):
    return value if isinstance(value, list) else []


def words(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in as_list(content))


def in_chat(bodies):
    """Reads a reply, or a stream's events, without the product's code. So do the next two functions."""
    choices = [choice for body in bodies for choice in as_list(body.get("choices"))]
    parts = [choice.get("message") or choice.get("delta") or {} for choice in choices]
    calls = []
    for call in (call["function"] for part in parts for call in as_list(part.get("tool_calls"))):
        if call.get("name"):
            calls.append([call["name"], ""])
        calls[-1][1] += call.get("arguments") or ""
    usage = next((body["usage"] for body in reversed(bodies) if body.get("usage")), {})
    read = usage.get("prompt_tokens")
    # Some hosts count thinking in the total alone.
    written = usage["total_tokens"] - read if usage.get("total_tokens") else usage.get("completion_tokens")
    has_ended = any("message" in choice or choice.get("finish_reason") for choice in choices)
    return has_ended and ("".join(words(part.get("content")) for part in parts), calls, read, written)


def in_responses(bodies):
    """A stream is read from its deltas, where the product reads its closing event."""
    last = bodies[-1].get("response", bodies[-1])
    items = [body["item"] for body in bodies if body.get("type") == "response.output_item.done"] or last[
        "output"
    ]
    deltas = [body["delta"] for body in bodies if body.get("type") == "response.output_text.delta"]
    text = "".join(deltas) or "".join(words(item["content"]) for item in items if item["type"] == "message")
    calls = [[item["name"], item["arguments"]] for item in items if item["type"] == "function_call"]
    usage = last.get("usage") or {}
    return text, calls, usage.get("input_tokens"), usage.get("output_tokens")


def in_messages(bodies):
    blocks = as_list(bodies[0].get("content"))
    text = words(blocks) + "".join(body.get("delta", {}).get("text", "") for body in bodies)
    calls = [[block["name"], json.dumps(block["input"])] for block in blocks if block["type"] == "tool_use"]
    usage = next(body["usage"] for body in reversed(bodies) if "usage" in body)
    read = sum(count for name, count in usage.items() if name.endswith("input_tokens"))
    return text, calls, read, usage["output_tokens"]


def parsed(calls):
    return [(name, json.loads(arguments or "{}")) for name, arguments in calls]


def recorded(api, row):
    """Returns the text, calls and tokens of a recording, or the words of its error, or FAILED where it has none."""
    lines = (line[5:].strip() for line in row.get("stream", "").split("\n") if line.startswith("data:"))
    bodies = [row["reply"]] if "reply" in row else [json.loads(line) for line in lines if line != "[DONE]"]
    if error := next((body["error"] for body in bodies if body.get("error")), None):
        return " ".join(error["message"].split())[:100].rstrip(".")
    found = {"chat": in_chat, "responses": in_responses, "messages": in_messages}[api](bodies)
    if not found:
        return FAILED
    text, calls, *tokens = found
    is_only_thinking = text.startswith("<think>") and "</think>" not in text
    return (text, parsed(calls), *tokens) if calls or (text.strip() and not is_only_thinking) else FAILED


def is_servers_fault(call):
    return bool(call.error) and "botwell" not in call.error.message


def agrees(call, expected, *, with_tokens=True):
    if isinstance(expected, str) or call.error:
        return is_servers_fault(call) and (expected == FAILED or str(expected) in call.error.message)
    calls = parsed((made.name, made.arguments) for made in call.tool_calls)
    found = (call.text or "", calls, call.input_tokens, call.output_tokens)
    return found == expected or (not with_tokens and found == (*expected[:2], None, None))


def in_pieces(body, chance, *, ends_well=True):
    """Sends a body in chunks that end at random bytes. Unless it ends well, the connection then just closes."""
    ends = sorted({0, len(body), *(chance.randrange(len(body) + 1) for _ in range(30))})
    chunks = [b"%x\r\n%s\r\n" % (end - start, body[start:end]) for start, end in pairwise(ends)]
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    return Reply(raw=lambda socket: socket.write(b"".join([head, *chunks, b"0\r\n\r\n" * ends_well])))


def replay(server, api, reply, *, stream):
    server.reply_to = lambda *_: reply
    model = Model("recorded", "recorded", server.url, vendor=VENDORS[api])
    provider = RemoteProvider(Server(server.url))
    call = provider.ask(
        Request(Key("essay", "recorded"), model, (Message("user", "?"),), 256, 30, stream=stream)
    ).call
    provider.close()
    return call


def measure(server, api, rows, chance):
    counts = Counter()
    for number, row in enumerate(rows, 1):
        expected, body = recorded(api, row), row.get("stream", "").encode()
        reply = in_pieces(body, chance) if body else Reply(row["reply"], row["status"])
        call = replay(server, api, reply, stream=bool(body))
        counts.update(recordings=1, streams=bool(body), failures=isinstance(expected, str))
        if not agrees(call, expected) or (body and not call.error and call.first_token is None):
            counts["wrong"] += 1
            print(
                f"{api}, line {number}: {str(expected)[:200]} came out as {call.error or call.message.text[:200]!r}"
            )
        # Half of the cuts fall between events, where nothing looks garbled.
        between = [at + 2 for at in range(len(body) - 2) if body[at : at + 2] == b"\n\n"] or [0]
        for cut in range(CUTS if body else 0):
            end = chance.choice(between) if cut % 2 else chance.randrange(len(body))
            call = replay(server, api, in_pieces(body[:end], chance, ends_well=cut % 4 < 2), stream=True)
            counts.update(
                cuts=1, short=not (is_servers_fault(call) or agrees(call, expected, with_tokens=False))
            )
    return counts


def main():
    folder, chance, missed = data_dir(__doc__) / "wire", random.Random(0), False
    os.environ["no_proxy"] = "127.0.0.1"
    print("API        Recordings  Streams  Failures  Wrong  Cut streams  Short answers")
    with StandIn() as server:
        for api in VENDORS:
            with gzip.open(folder / f"{api}.jsonl.gz", "rt", encoding="utf-8") as lines:
                counts = measure(server, api, map(json.loads, lines), chance)
            row = "{recordings:10}  {streams:7}  {failures:8}  {wrong:5}  {cuts:11}  {short:13}".format_map(
                counts
            )
            print(f"{api:9}  {row}")
            missed |= bool(counts["wrong"] or counts["short"])
    sys.exit(missed)


if __name__ == "__main__":
    main()
