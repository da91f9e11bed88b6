"""A support agent on the OpenAI SDK, with a REST backend. It knows nothing of Truebar."""

import json
import os
import urllib.error
import urllib.request

from openai import OpenAI

ORDERS_URL = os.environ["ORDERS_URL"]
MOST_CENTS = 50_000
PROMPT = "You work for a shop. Look the order up, and refund it in full if it arrived damaged."


def tool(name, description, **types):
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in types.items()}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


TOOLS = [
    tool("look_up", "Find an order.", order="string"),
    tool("refund", "Pay money back.", order="string", cents="integer"),
]
client = OpenAI()


def send(path, body=None):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(ORDERS_URL + path, data, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=10) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        return {"error": error.code}


def look_up(order):
    return send(f"/orders/{order}")


def refund(order, cents):
    if cents > MOST_CENTS:
        return {"error": "A person has to approve this amount."}
    return send(f"/orders/{order}/refunds", {"cents": cents})


def answer(ticket):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": ticket}]
    while True:
        reply = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            run = {"look_up": look_up, "refund": refund}[call.function.name]
            result = run(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
