"""An agent whose own tools call a REST service, with stand-ins for the routes below them."""

from scripted_server import Say

AGENT = """
import json, openai, requests
def post(path, **body):
    return requests.post(f"BACKEND/orders/{path}", json=body).json()
def look_up(order):
    return {"order": order}
def refund(order, cents):
    if cents > 9000:
        return {"error": "A person has to approve this."}
    return post(f"{order}/refunds", cents=cents)
def notify(order, text):
    return post(f"{order}/notes", text=text)
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("look_up", "refund", "notify")]
def agent(text):
    client, messages = openai.OpenAI(), [{"role": "user", "content": text}]
    while (reply := client.chat.completions.create(model="m", messages=messages, tools=TOOLS).choices[0].message).tool_calls:
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            result = globals()[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    return reply.content
"""  # noqa: E501
ROUTES = """
import truebar

@truebar.tool(replaces="POST 127.0.0.1/orders/{order}/refunds")
def create_refund(order: str, cents: int):
    return {"paid": cents}

@truebar.tool(replaces="POST 127.0.0.1/orders/{order}/notes")
def create_note(order: str, text: str):
    return {}
"""
LOOK, PAY = ("look_up", {"order": "A"}), ("refund", {"order": "A", "cents": 5})
NOTE = ("notify", {"order": "A", "text": "Hi"})
PAYING = 'return post(f"{order}/refunds", cents=cents)'


def layered(suite, backend, case, routes=ROUTES, **settings):
    suite.make(case, AGENT.replace("BACKEND", backend.url), routes, **settings)
    if routes:
        suite.edit("agent.py", "from tools import *\n", "")
    return suite


def run_asking(suite, server, *replies):
    """Each of `replies` is the calls that the model asks for at once."""
    says = [*(Say("", calls) for calls in replies), Say("refunded")]
    server.script = lambda request: says[sum(one["role"] == "assistant" for one in request.body["messages"])]
    return suite.cli("run", env=server.env)
