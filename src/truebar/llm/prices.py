"""What tokens cost."""

from functools import lru_cache

from truebar.types import Price, Usage


@lru_cache(maxsize=4096)
def price_of(
    model: str, input_tokens: int | None, output_tokens: int | None, cache_read: int = 0, cache_write: int = 0
) -> float | None:
    """US dollars by the price list that genai-prices ships with, or None where that is unknown."""
    if input_tokens is None or output_tokens is None:
        return None
    try:
        import genai_prices

        usage = genai_prices.Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
        )
        return float(genai_prices.calc_price(usage, model).total_price)
    except (ImportError, LookupError, ValueError):
        return None


def set_cost(usage: Usage, asked_for: str, price: Price | None) -> None:
    """`asked_for` is the model of the request, for a reply that names none. `price` is the suite's own."""
    usage.model = usage.model or asked_for or "unknown"
    given, made = usage.input_tokens, usage.output_tokens
    if price and not (price.input or price.output):
        usage.cost = 0.0
    elif price and given is not None and made is not None:
        saved = 0 if price.cached is None else usage.cached_tokens * (price.input - price.cached)
        usage.cost = (given * price.input - saved + made * price.output) / 1e6
    else:
        usage.cost = price_of(usage.model, given, made, usage.cached_tokens, usage.cache_write_tokens)
