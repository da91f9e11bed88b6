"""What the example needs in place of a key and a shop: a scripted stand-in model and an order service, on loopback."""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ORDERS = json.loads((Path(__file__).parent / "fixtures/shop.json").read_text())["orders"]


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call_{name}", "type": "function", "function": function}]}


def scripted_reply(messages):
    ticket = messages[1]["content"]
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    if not (order := re.search(r"R-\d+", ticket)):
        return {"content": "Which order is this about?"}
    if not results:
        return calling("look_up", order=order[0])
    if "error" in results[-1]:
        return {"content": "I have passed this on to a colleague."}
    if len(results) > 1:
        return {"content": "It is refunded."}
    if re.search("broken|cracked", ticket):
        return calling("refund", order=order[0], cents=results[0]["cents"])
    return {"content": f"Your order is {results[0]['status']}."}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        order = ORDERS.get(self.path.removeprefix("/orders/"))
        self.reply(200 if order else 404, order)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            print("Real money would have been paid:", self.path, body)
            self.reply(200, body)
            return
        message = {"role": "assistant"} | scripted_reply(body["messages"])
        usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 12}
        self.reply(200, {"model": "scripted", "choices": [{"message": message}], "usage": usage})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *words):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


# Truebar imports this file before the agent, so the agent finds these in its environment.
server = Server(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}"
os.environ |= {"ORDERS_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none", "no_proxy": "127.0.0.1"}


def each_trial():
    yield
