"""A model server on loopback that follows a script, in each of the three wire formats."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from scripted_streams import as_stream


class Say(NamedTuple):
    """A reply. `calls` are (name, arguments)."""

    text: str = ""
    calls: tuple = ()
    cut_off: bool = False
    model: str = ""
    cached: int = 0
    reasoning: int = 0


class Refuse(NamedTuple):
    status: int
    error: Any = "no"
    headers: dict | None = None


class Seen(NamedTuple):
    path: str
    body: dict
    headers: dict
    at: float

    @property
    def text(self):
        return "\n".join(_texts(self.body))

    @property
    def tools(self):
        return [(tool.get("function") or tool)["name"] for tool in self.body.get("tools") or ()]

    @property
    def tool_results(self):
        turns = self.body.get("messages") or self.body["input"]
        blocks = [block for turn in turns if isinstance(turn.get("content"), list) for block in turn["content"]]
        kinds = ("tool", "function_call_output", "tool_result")
        return [
            t.get("content", t.get("output")) for t in turns + blocks if {t.get("role"), t.get("type")} & set(kinds)
        ]


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def verdicts(**by_criterion):
    return json.dumps({key: {"reason": f"It is a {word}.", "verdict": word} for key, word in by_criterion.items()})


def reply_body(path, say, model, serial):
    calls = [(f"call_{serial}_{n}", name, given) for n, (name, given) in enumerate(say.calls)]
    as_text = lambda given: given if isinstance(given, str) else json.dumps(given)  # noqa: E731
    common = {"id": f"reply_{serial}", "model": say.model or model}
    path = path.partition("?")[0]
    if path.endswith("/messages"):
        blocks = [{"type": "text", "text": say.text}] * bool(say.text)
        blocks += [{"type": "tool_use", "id": i, "name": name, "input": given} for i, name, given in calls]
        reason = "max_tokens" if say.cut_off else "tool_use" if calls else "end_turn"
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}
        return common | {
            "type": "message",
            "role": "assistant",
            "content": blocks,
            "stop_reason": reason,
            "usage": usage,
        }
    if path.endswith("/responses"):
        items = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": say.text}]}]
        items += [{"type": "function_call", "call_id": i, "name": n, "arguments": as_text(g)} for i, n, g in calls]
        details = {"reason": "max_output_tokens"} if say.cut_off else None
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        usage["input_tokens_details"] = {"cached_tokens": say.cached}
        usage["output_tokens_details"] = {"reasoning_tokens": say.reasoning}
        items = [item | {"id": f"item_{serial}_{n}", "status": "completed"} for n, item in enumerate(items)]
        common |= {"object": "response", "created_at": 1, "status": "incomplete" if say.cut_off else "completed"}
        return common | {"output": items, "incomplete_details": details, "usage": usage}
    asked = [{"id": i, "type": "function", "function": {"name": n, "arguments": as_text(g)}} for i, n, g in calls]
    message = {"role": "assistant", "content": say.text or None, "tool_calls": asked or None}
    reason = "length" if say.cut_off else "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    usage["prompt_tokens_details"] = {"cached_tokens": say.cached}
    usage["completion_tokens_details"] = {"reasoning_tokens": say.reasoning}
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    return common | {"object": "chat.completion", "created": 1, "choices": choices, "usage": usage}


class Server(ThreadingHTTPServer):
    """`script` takes each request and gives text, a Say, a Refuse, or a mapping to send as it is."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.script, self.seen = None, []
        self.after_event = lambda number: None
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = self.root + "/v1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def always(self, reply):
        self.script = lambda request: reply

    @property
    def env(self):
        """What points the SDKs here."""
        keys = {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
        return keys | {"OPENAI_BASE_URL": self.url, "ANTHROPIC_BASE_URL": self.root}

    def settings(self, wire="chat", name="test-model"):
        if wire == "messages":
            return {"model": f"anthropic:{name}", "base_url": self.root}
        return {"model": f"openai:{name}", "base_url": self.url, "api": wire}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Seen(self.path, body, {key.lower(): value for key, value in self.headers.items()}, time.monotonic())
        self.server.seen.append(request)
        reply, status, headers = self.server.script(request), 200, {}
        if isinstance(reply, Refuse):
            status, headers = reply.status, reply.headers or {}
            reply = {"error": {"message": reply.error} if isinstance(reply.error, str) else reply.error}
        elif not isinstance(reply, dict):
            reply = reply_body(
                self.path, Say(reply) if isinstance(reply, str) else reply, body["model"], len(self.server.seen)
            )
        if body.get("stream") and status == 200:
            self._stream(reply)
            return
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, reply):
        self.protocol_version = "HTTP/1.1"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for number, event in enumerate(as_stream(reply)):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
            self.server.after_event(number)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *words):
        pass


def in_turn(*replies):
    """A script that gives the next reply for each result that the conversation holds."""
    return lambda request: replies[min(len(request.tool_results), len(replies) - 1)]
