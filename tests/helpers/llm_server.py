"""An OpenAI-compatible server on loopback, which plays back a script.

A script's entries are functions of the request's handler, made by the functions below.
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdefghij"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply_with_body(json.dumps(self.server.documents[self.path]))(self)

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self.body)
        with suppress(ConnectionError):
            (self.server.script.pop(0) if self.server.script else reply_with_error(418))(self)

    def begin_response(self, status=200, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()

    def send_event(self, value):
        self.wfile.write(f"data: {json.dumps(value)}\n\n".encode())

    def send_delta(self, finish=None, **delta):
        self.send_event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    def log_message(self, *_):
        pass


def serve_llm(monkeypatch):
    """A fixture's body: the server, with Descant set to use it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script, server.requests, server.stopped = [], [], threading.Event()
    server.documents = {}  # JSON bodies for GET requests, by path
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("DESCANT_LLM", "scripted")
    for name in ("DESCANT_LLM_CONTEXT", "DESCANT_LLM_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.stopped.set()
    server.shutdown()
    server.server_close()


def _split_fragments(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def reply_with(text, *requested_calls, finish_reason=None):
    """A reply with calls, as (tool, arguments or their text). Streamed, the calls interleave."""
    functions = [
        {
            "name": tool,
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
        for tool, arguments in requested_calls
    ]
    tool_calls = [
        {"id": f"c{index}", "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]
    finish = finish_reason or ("tool_calls" if tool_calls else "stop")

    def play(handler):
        if not handler.body.get("stream"):
            message = {
                "role": "assistant",
                "content": text or None,
                "tool_calls": tool_calls or None,
            }
            choice = {"index": 0, "finish_reason": finish, "message": message}
            return reply_with_body(json.dumps({"choices": [choice]}))(handler)
        _open_stream(handler, text)
        for index, call in enumerate(tool_calls):
            head = {"name": call["function"]["name"], "arguments": ""}
            handler.send_delta(tool_calls=[call | {"index": index, "function": head}])
        parts = [
            (position, index, part)
            for index, function in enumerate(functions)
            for position, part in enumerate(_split_fragments(function["arguments"]))
        ]
        for _, index, part in sorted(parts):
            handler.send_delta(tool_calls=[{"index": index, "function": {"arguments": part}}])
        handler.send_delta(finish)
        return handler.wfile.write(b"data: [DONE]\n\n")

    return play


def reply_with_call(tool, arguments):
    return reply_with("", (tool, arguments))


def reply_with_body(body, status=200, content_type="application/json"):
    def play(handler):
        handler.begin_response(status, content_type)
        handler.wfile.write(body.encode())

    return play


def reply_with_error(status):
    """As real services do, it quotes the key."""
    return reply_with_body(json.dumps({"error": {"message": f"Incorrect API key: {KEY}"}}), status)


def hang(handler):
    handler.server.stopped.wait()


def _open_stream(handler, text):
    handler.begin_response(content_type="text/event-stream")
    handler.send_delta(role="assistant", content="")
    for part in _split_fragments(text):
        handler.send_delta(content=part)


def stream_unfinished(text, then=lambda handler: None):
    """The start of a reply, which never gets its end."""

    def play(handler):
        _open_stream(handler, text)
        then(handler)

    return play


def send_keep_alives(handler):
    while not handler.server.stopped.wait(0.02):
        handler.wfile.write(b": keep-alive\n\n")


def stream_forever(handler):
    while not handler.server.stopped.is_set():
        handler.send_delta(content="la " * 300)
