"""What tokens cost, by the price list that genai-prices ships with."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from truebar.lazy_regex import lazy_regex
from truebar.llm.wire.base import Completion, ModelApi
from truebar.types import Price, Usage
from truebar.values import encode

# Anyone can serve these, so the name alone does not say whether anyone is paid.
_OPEN_WEIGHTS = lazy_regex(r"gpt-oss|llama|mi[sx]tral|[a-z]+stral|qwen|deepseek|gemma|phi-?\d|glm|kimi|minimax", re.I)
_ON_BEDROCK = lazy_regex(r"(\w+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen)\.")


class _Listing(NamedTuple):
    provider: str
    model: str


@lru_cache(maxsize=256)
def _listing(model: str, server: str) -> _Listing | None:
    """`server` is the address that was called, a provider's id, or empty if it is not known."""
    try:
        import genai_prices
    except ImportError:
        return None
    maker, _, bare = model.rpartition("/")
    where = "provider_api_url" if "://" in server else "provider_id"
    tries: list[tuple[str, dict[str, Any]]] = [(name, {where: server}) for name in (model, bare) if server]
    if _ON_BEDROCK.match(bare):
        tries.append((bare, {"provider_id": "aws"}))
    elif not (server and _OPEN_WEIGHTS.search(model)):  # it may be a gateway in front of the model's maker
        tries += [(model, {"provider_id": "openrouter"})] if maker else []
        tries.append((bare, {}))
    for name, provider in tries:
        with suppress(LookupError, ValueError):
            return _Listing(genai_prices.calc_price(genai_prices.Usage(), name, **provider).provider.id, name)
    return None


def price_of(usage: Usage, server: str = "") -> float | None:
    """US dollars, or None where that is unknown."""
    listing = _listing(usage.model, server)
    if listing is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    return _by_tokens(listing, usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)


@lru_cache(maxsize=4096)
def _by_tokens(listing: _Listing, given: int, made: int, cached: int, written: int, tier: str = "") -> float | None:
    import genai_prices

    try:
        used = genai_prices.Usage(
            input_tokens=given, output_tokens=made, cache_read_tokens=cached, cache_write_tokens=written
        )
    except ValueError:
        return None
    return _priced(listing, used, tier)


def _priced(listing: _Listing, used: Any, tier: str) -> float | None:
    import genai_prices

    with suppress(LookupError, ValueError):
        context = {"service_tier": tier} if tier else None
        found = genai_prices.calc_price(used, listing.model, provider_id=listing.provider, price_context=context)
        return float(found.total_price)
    return None


@lru_cache(maxsize=4096)
def _by_bill(listing: _Listing, flavor: str, bill: bytes, tier: str) -> tuple[int, float | None] | None:
    """The output tokens and the cost, as the provider's own way of counting gives them."""
    import genai_prices

    body = msgspec.json.decode(bill) | {"model": listing.model, "modelVersion": listing.model}
    for api_flavor in (flavor, "default"):
        with suppress(LookupError, ValueError):
            used = genai_prices.extract_usage(body, provider_id=listing.provider, api_flavor=api_flavor).usage
            if used.input_tokens:
                return int(used.output_tokens or 0), _priced(listing, used, tier)
    return None


def set_cost(completion: Completion, api: ModelApi, asked_for: str, server: str, price: Price | None) -> None:
    """`asked_for` is the model of the request, for a reply that names none. `price` is the suite's own."""
    usage, bill = completion.usage, completion.bill
    usage.model = usage.model or asked_for or "unknown"
    given, made, stated = usage.input_tokens, usage.output_tokens, bill.get("usage", {})
    if price and not (price.input or price.output):
        usage.cost = 0.0
    elif given is None or made is None:
        return
    elif price:
        saved = 0 if price.cached is None else usage.cached_tokens * (price.input - price.cached)
        usage.cost = (given * price.input - saved + made * price.output) / 1e6
    elif type(stated.get("cost")) in (int, float) and stated["cost"] > 0:  # OpenRouter says what it charged
        usage.cost = float(stated["cost"])
    elif listing := _listing(usage.model, server):
        on_bedrock = bill.get("serviceTier", {}).get("type")
        tier = str(bill.get("service_tier") or stated.get("service_tier") or on_bedrock or "")
        billed = _by_bill(listing, api.flavor, encode(bill), tier)
        if billed and billed[0] >= made:
            usage.output_tokens, usage.cost = billed
        else:
            usage.cost = _by_tokens(listing, given, made, usage.cached_tokens, usage.cache_write_tokens, tier)
