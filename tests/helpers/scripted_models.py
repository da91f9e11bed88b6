"""Suites whose model is the scripted server, and replies that its `Say` cannot give."""

from scripted_server import Say, reply_body

OK = {"expect": {"output": "ok"}}
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def model_suite(suite, server, case=OK, wire="chat", tools=None, model=None, **settings):
    suite.write("prompt.md", "Be brief. {{not a template}}")
    suite.make(case, tools=tools, **settings)
    suite.configure(agent=server.settings(wire) | {"prompt": "prompt.md"} | (model or {}))
    return suite


def body_of(wire, text="ok", calls=(), **fields):
    return reply_body(PATHS[wire], Say(text, calls), "test-model", 1) | fields


def chat(reason="stop", **message):
    return body_of("chat", choices=[{"message": {"role": "assistant"} | message, "finish_reason": reason}])


def converse(*blocks, reason="end_turn"):
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    return {"output": {"message": {"role": "assistant", "content": list(blocks)}}, "stopReason": reason, "usage": usage}


def one_by_one(*replies):
    """A script that gives each reply in turn, and then the last one for ever."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]
