"""Costs, held against what genai-prices gives for the right provider and the right tokens."""

import genai_prices
import pytest
from scripted_models import chat, converse, model_suite

from truebar.llm.prices import set_cost
from truebar.llm.wire.bedrock import CONVERSE
from truebar.llm.wire.openai import CHAT

USED = {"prompt_tokens": 1000, "completion_tokens": 100}


def listed(model, provider, made=100, given=1000, **context):
    used = genai_prices.Usage(input_tokens=given, output_tokens=made)
    found = genai_prices.calc_price(used, model, provider_id=provider, price_context=context or None)
    return pytest.approx(float(found.total_price))


def cost_of(body, server, api=CHAT, model=""):
    """No request is made: `server` only says whose prices apply."""
    set_cost(completion := api.completion_of(body), api, model, server, None)
    return completion.usage.cost


def run_cost(suite, server, **fields):
    server.always(chat(content="ok") | {"usage": USED} | fields)
    return model_suite(suite, server).run()["cost"]["agent"]


@pytest.mark.parametrize("total", [{"total_tokens": 101_100}, {}])
def test_xais_reasoning_tokens_are_paid_for(suite, server, total):
    usage = USED | total | {"completion_tokens_details": {"reasoning_tokens": 100_000}}
    assert run_cost(suite, server, model="grok-4", usage=usage) == listed("grok-4", "x-ai", 100_100)


def test_openais_reasoning_tokens_are_paid_for_once(suite, server):
    usage = USED | {"total_tokens": 1100, "completion_tokens_details": {"reasoning_tokens": 60}}
    assert run_cost(suite, server, model="gpt-5", usage=usage) == listed("gpt-5", "openai")


def test_an_openrouter_id_is_priced_and_what_it_says_it_charged_comes_first(suite, server):
    model = "anthropic/claude-sonnet-4.5"
    assert run_cost(suite, server, model=model) == listed(model, "openrouter")
    assert run_cost(suite, server, model=model, usage=USED | {"cost": 0.25}) == 0.25


@pytest.mark.parametrize("model", ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "amazon.nova-pro-v1:0"])
def test_a_bedrock_id_is_priced(model):
    assert cost_of(converse({"text": "ok"}), "aws", CONVERSE, model) == listed(model, "aws", 10, 100)


@pytest.mark.parametrize("model", ["deepseek-r1", "mistral-small", "gpt-oss-120b", "meta-llama/llama-3.3-70b-instruct"])
def test_a_local_model_with_a_hosted_name_has_no_price(suite, server, model):
    assert run_cost(suite, server, model=model) is None


def test_open_weights_have_the_price_of_their_host():
    body = chat(content="ok") | {"model": "deepseek-chat", "usage": USED}
    assert cost_of(body, "https://api.deepseek.com/v1") == listed("deepseek-chat", "deepseek")


def test_the_priority_tier_costs_more(suite, server):
    cost = run_cost(suite, server, model="gpt-5", service_tier="priority")
    assert cost == listed("gpt-5", "openai", service_tier="priority")
    assert cost > run_cost(suite, server, model="gpt-5", service_tier="default")
