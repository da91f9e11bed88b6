"""What tokens cost."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def price_of(
    model: str, input_tokens: int | None, output_tokens: int | None, cache_read: int = 0, cache_write: int = 0
) -> float | None:
    """US dollars by the price list that genai-prices ships with, or None where that is unknown."""
    if input_tokens is None or output_tokens is None:
        return None
    try:
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
        )
        return float(calc_price(usage, model).total_price)
    except (ImportError, LookupError, ValueError):
        return None
