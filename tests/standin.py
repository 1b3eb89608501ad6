"""A loopback stand-in for OpenRouter, written from its documented contract. The benchmarks use it too.

Each model has a quality and a leniency. An essay states its quality, and a review adds the grader's leniency and
a little noise that depends only on the request, so the same request always gets the same reply.
"""

import json
import random
import re
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-or-v1-standin-0123456789abcdef"
NAMES = ["alder", "birch", "cedar", "damson", "elm", "fir", "ginkgo", "hazel", "ironwood"]
POINTS = {
    "A+": 4.3,
    "A": 4,
    "A-": 3.7,
    "B+": 3.3,
    "B": 3,
    "B-": 2.7,
    "C+": 2.3,
    "C": 2,
    "C-": 1.7,
    "D": 1,
    "F": 0,
}


def text_of(message):
    content = message["content"] or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


@dataclass
class Asked:
    """One chat request, as the server saw it."""

    body: dict
    headers: dict
    at: float
    query: str = ""

    @property
    def model(self):
        return self.body.get("model", "")

    @property
    def name(self):
        return self.model.rpartition("/")[2]

    @property
    def prompt(self):
        return "\n".join(map(text_of, self.body["messages"]))

    @property
    def parts(self):
        """The images and files."""
        contents = (message["content"] for message in self.body["messages"])
        return [
            part for each in contents if isinstance(each, list) for part in each if part["type"] != "text"
        ]

    @property
    def kind(self):
        if "messages" not in self.body:
            return "another API"
        last = text_of(self.body["messages"][-1])
        if "Grade: X" in last:
            return "reask" if len(self.body["messages"]) > 1 else "review"
        marks = {"identity": "Which language model", "write": "test prompts for it", "explain": "Strength: <"}
        marks |= {
            "facts": "Invent the sheet of facts",
            "document": "Invent one long text",
            "notes": "## Your notes",
            "opening": "Write the first message of today's chat",
            "user": "Write the person's next message",
            "notebook": "Write the notebook alone",
        }
        return "verify" if last.endswith("ready") else next((k for k in marks if marks[k] in last), "essay")


@dataclass
class Reply:
    body: object = None  # JSON, or bytes sent as they are
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    raw: object = None  # a function that writes to the socket instead
    thinks: float = 0.0  # seconds between the start of a stream and its first word


def error(code, message="failed", *, status=None, headers=None, **metadata):
    body = {"error": {"code": code, "message": message, **({"metadata": metadata} if metadata else {})}}
    return Reply(body, status or code, headers or {})


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def stream(*parts):
    """Sends each dict as an event and bytes as they are, and pauses for each number of seconds."""

    def write(socket):
        socket.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        for part in parts:
            if isinstance(part, int | float):
                time.sleep(part)
            else:
                socket.write(part if isinstance(part, bytes) else f"data: {json.dumps(part)}\n\n".encode())

    return Reply(raw=write)


def entry(model_id, prompt="0.000001", completion="0.000002", **more):
    vendor, _, name = model_id.partition("/")
    return {
        "id": model_id,
        "name": f"{vendor.title()}: {name.title()}",
        "created": 1_700_000_000,
        "context_length": 128_000,
        "architecture": {"output_modalities": ["text"]},
        "pricing": {"prompt": prompt, "completion": completion},
        "top_provider": {"max_completion_tokens": None},
    } | more


def usual_calls(asked):
    """Where there are tools, a user's message gets a call of the first, with any arguments that it requires."""
    if asked.kind != "essay" or not asked.body.get("tools") or asked.body["messages"][-1]["role"] != "user":
        return []
    tool = asked.body["tools"][0]["function"]
    samples = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
    fields = tool["parameters"].get("properties", {})
    given = {
        name: samples.get(fields[name].get("type"), "x") for name in tool["parameters"].get("required", [])
    }
    return [(tool["name"], json.dumps(given))]


class StandIn(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v1"
        self.catalog = [entry(f"{'acme' if n % 2 else 'zenith'}/{name}") for n, name in enumerate(NAMES)]
        self.quality = {name: 3.9 - 0.22 * n for n, name in enumerate(NAMES)}
        self.hosts = {}  # for a model's id, its endpoints, or None where they cannot be had; by default, one
        self.key = KEY
        self.key_info = {"free_model_daily_requests": {"remaining": 50}}
        self.script = lambda asked: None  # a Reply in place of the usual one
        self.asked = []
        self.billed = 0.0
        self.in_flight = Counter()
        self.peak = Counter()
        self.last_reply_at = 0.0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # clients are killed and time out on purpose
            super().handle_error(request, client_address)

    def calls(self, kind=None, name=None):
        return [a for a in self.asked if kind in (None, a.kind) and name in (None, a.name)]

    def reply_to(self, path, asked, is_authorised):
        if path != "/api/v1/chat/completions":
            return Reply({"error": "no such route"})
        return (self.script(asked) or self.answer(asked)) if is_authorised else error(401)

    def as_sent(self, path, asked, reply):
        """Turns a successful reply into a stream, where one was asked for."""
        if not (asked.body.get("stream") and isinstance(reply.body, dict) and "choices" in reply.body):
            return reply
        (choice,) = reply.body["choices"]
        calls = [call | {"index": n} for n, call in enumerate(choice["message"].get("tool_calls", []))]
        deltas = [{"content": piece} for piece in halves(choice["message"]["content"] or "")]
        events = [{"choices": [{"delta": delta}]} for delta in [*deltas, {"tool_calls": calls}]]
        ending = {"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]}
        opening = {"choices": [{"delta": {"role": "assistant", "content": "", "reasoning": "Hm."}}]}
        return stream(
            opening, reply.thinks, *events, ending, reply.body | {"choices": []}, b"data: [DONE]\n\n"
        )

    def answer(self, asked, text=None, *, finish="stop", delay=0.0, calls=None, **usage):
        """A successful reply, billed at the listed price. `calls` are names of tools, each with its arguments."""
        if text is None and calls is None:
            text, calls = self.text(asked), usual_calls(asked)
        price = next((m["pricing"] for m in self.catalog if m["id"] == asked.model), entry("a/b")["pricing"])
        read = (len(asked.prompt) + len(str(asked.body.get("tools", "")))) // 4 + 300 * len(asked.parts)
        tokens = {"prompt_tokens": read, "completion_tokens": len(text or "") // 4} | usage
        cost = sum(tokens[f"{part}_tokens"] * max(0, float(price[part])) for part in ("prompt", "completion"))
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
        if calls:
            choice["message"]["tool_calls"] = [
                {
                    "id": f"c{len(asked.body['messages'])}-{n}",
                    "type": "function",
                    "function": {"name": name, "arguments": given},
                }
                for n, (name, given) in enumerate(calls)
            ]
        return Reply(
            {"model": asked.model, "choices": [choice], "usage": {"cost": cost} | tokens}, delay=delay
        )

    def text(self, asked):
        chance = random.Random(asked.model + asked.prompt)
        if asked.kind == "essay":
            quality = self.quality.get(asked.name, 3.2) + chance.gauss(0, 0.07)
            body = " ".join(
                f"Point {chance.randrange(1000)} follows." for _ in range(chance.randrange(20, 60))
            )
            return f"# An answer\n\nIts quality is {quality:.3f} by design. {body}\n\nThat concludes it."
        if asked.kind in ("review", "reask"):
            stated = re.search(r"quality is ([\d.]+) by", asked.prompt)
            is_single = asked.prompt.count("# An answer") == 1 or "Assistant:\n> " in asked.prompt
            is_whole = stated and is_single and "That concludes" in asked.prompt
            leniency = random.Random(asked.model).uniform(-0.3, 0.3)
            points = float(stated[1]) + leniency + chance.gauss(0, 0.12) if is_whole else 0.5
            letter = min(POINTS, key=lambda letter: abs(POINTS[letter] - points))
            return f"The argument is **orderly**, though thin in places.\n\nGrade: {letter}"
        if asked.kind == "write":
            return json.dumps(
                [f"What of order {chance.randbytes(12).hex()}?" for _ in range(4)] + ["Is this one repeated?"]
            )
        if asked.kind in ("opening", "user"):
            return (
                "[END]" if asked.prompt.count("User:\n> ") >= 2 else f"Wish {chance.randrange(1000)}, please."
            )
        if asked.kind in ("facts", "document", "notes", "notebook"):
            return f"These {asked.kind} are by {asked.name}: number {chance.randrange(1000)} holds."
        if asked.kind == "explain":
            return "Strength: It orders its points well. [1] [2]\nWeakness: This cites nothing real. [99]"
        return "ready" if asked.kind == "verify" else f"I am {asked.name}."


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def is_authorised(self):
        return self.server.key is None or self.headers["Authorization"] == f"Bearer {self.server.key}"

    def do_GET(self):
        if self.path == "/api/v1/models":
            self.send(Reply({"data": self.server.catalog}) if self.server.catalog != "down" else error(500))
        elif asked := re.fullmatch("/api/v1/models/(.+)/endpoints", self.path):
            own = [{"pricing": each["pricing"]} for each in self.server.catalog if each["id"] == asked[1]]
            hosts = self.server.hosts.get(asked[1], own)
            self.send(Reply({"data": {"id": asked[1], "endpoints": hosts}}) if hosts else error(404))
        elif self.path == "/api/v1/key":
            self.send(
                Reply({"data": self.server.key_info}) if self.is_authorised() else error(401, "no such key")
            )
        else:
            self.send(error(404, "no such route"))

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):  # the client was killed part-way
            return
        path, _, query = self.path.partition("?")
        asked = Asked(json.loads(body), dict(self.headers), time.monotonic(), query)
        with server.lock:
            server.asked.append(asked)
            for group in (asked.name, "all"):
                server.in_flight[group] += 1
                server.peak[group] = max(server.peak[group], server.in_flight[group])
        reply = server.reply_to(path, asked, self.is_authorised())
        time.sleep(reply.delay)
        with server.lock:
            server.in_flight.subtract([asked.name, "all"])
            usage = reply.body.get("usage") if isinstance(reply.body, dict) else None
            server.billed += (usage or {}).get("cost") or 0
        self.send(server.as_sent(path, asked, reply))
        server.last_reply_at = time.monotonic()

    def send(self, reply):
        if reply.raw:
            self.close_connection = True
            reply.raw(self.wfile)
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
