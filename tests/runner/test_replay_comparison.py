"""What a replayed run is said to have changed, and how that is held against the baseline."""

import pytest
from replayed import CASES, TRIALS, make_shop, numbered, promoted
from scripted_server import Say
from support import codes

import truebar


@pytest.fixture
def shop(suite, server):
    return make_shop(suite, server)


def test_results_in_another_order_are_named_as_that(suite, server):
    server.script = lambda seen: "fine" if seen.tool_results else Say(calls=[("look_up", {}), ("weigh", {})])
    agent = f"""
    import openai
    client = openai.OpenAI(base_url="{server.url}", api_key="none")
    def agent(text):
        messages = [dict(role="user", content=text)]
        reply = client.chat.completions.create(model="small", messages=messages).choices[0].message
        results = [dict(role="tool", tool_call_id=call.id, content=call.function.name) for call in reply.tool_calls]
        messages += [reply.to_dict(), *results]
        return client.chat.completions.create(model="small", messages=messages).choices[0].message.content
    """
    promoted(suite.make(CASES[0], agent))
    suite.edit("agent.py", "*results", "*results[::-1]")
    (difference,) = suite.run(quick=True).replay.differences
    assert (difference.part, difference.lines) == ("the order of the results", ["- look_up, weigh", "+ weigh, look_up"])


@pytest.mark.parametrize("cases", [CASES, CASES[:1]], ids=["some cases", "every case"])
def test_an_edited_stand_in_pays_only_for_what_comes_after_it_and_is_shown(suite, server, cases):
    server.script = numbered()
    suite.write("prompt.md", "Be brief.")
    suite.write("tools.py", "import truebar\n@truebar.tool(read_only=True)\ndef look_up(order: str): return 'sent'")
    suite.make(cases, trials=TRIALS).configure(agent=server.settings() | {"prompt": "prompt.md"}, tools="tools.py")
    promoted(suite)
    suite.edit("tools.py", "sent", "late")
    report = suite.run(quick=True)
    assert codes(report) == ["baseline_mismatch"]
    assert report.replay.live == len(suite.trials("order"))
    assert [(one.part, one.lines) for one in report.replay.differences] == [
        ("the result of look_up", ["- sent", "+ late"])
    ]


def test_a_case_that_always_passed_and_now_always_fails_blocks_at_five_trials(shop, server):
    answer = numbered()
    server.script = lambda request: "lost" if "late" in request.text else answer(request)
    shop.configure(trials=5, gate={"min_pass_rate": 0.5})
    promoted(shop)
    shop.edit("agent.py", '"content": result}', '"content": result + "late"}')
    report = shop.run(quick=True)
    assert (codes(report), report.replay.live <= 5) == (["worse_than_baseline"], True)
    assert codes(shop.run()) == ["worse_than_baseline"]


def test_compare_agrees_with_the_gate_on_a_loss_that_the_code_made(shop):
    shop.configure(gate={"min_pass_rate": 0.5})
    promoted(shop)
    unchanged = shop.run(quick=True)
    assert "on the very same replies" in " ".join(str(unchanged).split())
    assert "could be missed" not in " ".join(str(unchanged).split())
    assert truebar.compare(suite=shop.path).broken == []
    shop.edit("agent.py", "return reply.content", "return 'lost' if reply.content == 'fine 1' else reply.content")
    report = shop.run(quick=True)
    found = truebar.compare(suite=shop.path)
    assert (found.summary.startswith("B is worse than A"), found.broken) == (True, list(report.reasons[0].cases))
    assert "chance alone" not in str(found)
