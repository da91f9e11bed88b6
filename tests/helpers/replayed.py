"""An agent on the OpenAI SDK, and a baseline of it to replay."""

import itertools

from scripted_server import Say
from support import COVERED

import truebar

TOOLS = """
import truebar

@truebar.tool(read_only=True)
def look_up(order: str):
    "Find an order."
    return {"order": order, "status": "sent"}
"""
AGENT = """
import json, openai

PROMPT = "Be brief.\\nBe kind.\\nBe right."
SPEC = {"name": "look_up", "description": "Find an order.", "parameters": {"type": "object"}}
client = openai.OpenAI(base_url="URL", api_key="none", max_retries=0)

def ask(messages):
    tools = [{"type": "function", "function": SPEC | {"strict": True}}]
    request = {"model": "small", "messages": messages, "tools": tools}
    if STREAMS:
        with client.chat.completions.stream(**request) as stream:
            return stream.get_final_completion().choices[0].message
    return client.chat.completions.create(**request).choices[0].message

def agent(text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    while (reply := ask(messages)).tool_calls:
        call = reply.tool_calls[0]
        function = {"name": "look_up", "arguments": call.function.arguments}
        asked = {"id": call.id, "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [asked]})
        result = json.dumps(look_up(**json.loads(call.function.arguments)))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return reply.content
"""
CASES = [
    {"id": name, "input": text, "expect": {"output": {"$contains": "fine"}}}
    for name, text in (("order", "Where is order A?"), ("hello", "Hello"), ("hours", "When do you open?"))
]
TRIALS, CALLS = 4, 16


def numbered():
    """A model whose every answer is another."""
    serial = itertools.count(1)

    def script(request):
        if "order A" in request.text and not request.tool_results:
            return Say(calls=[("look_up", {"order": "A"})])
        return f"fine {next(serial)}"

    return script


def promoted(suite):
    full = suite.run()
    truebar.baseline(suite=suite.path, progress=False)
    return full


def outputs(suite):
    return {(c["id"], t["number"]): t["attempt"]["output"] for c in CASES for t in suite.trials(c["id"])}


def make_shop(suite, server):
    server.script = numbered()
    agent = AGENT.replace("URL", server.url).replace("STREAMS", "False")
    prices = {"small": {"input": 1000, "output": 0}}
    return suite.make(CASES, agent, TOOLS, trials=TRIALS, prices=prices, **COVERED)
