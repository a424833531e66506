"""What tokens cost, from genai-prices or from the user's own price list."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from truehit.usage.counts import Usage

_Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars per million tokens. Cache reads and writes cost as much as input unless they are given."""

    input: _Dollars
    output: _Dollars
    cached_input: _Dollars | None = None
    cache_write: _Dollars | None = None


def cost_of(
    usage: Usage, model: str, overrides: Mapping[str, Price] | None = None, *, requests: int = 1
) -> float | None:
    """The list price in US dollars, or None when the model's price is unknown.

    Some models charge more for long prompts, so for a sum say how many `requests` of similar size it covers.
    """
    cached, written = usage.cached_input_tokens or 0, usage.cache_write_tokens or 0
    uncached = max((usage.input_tokens or 0) - cached - written, 0)
    output = usage.output_tokens or 0
    if overrides and (price := overrides.get(model)):
        return (
            uncached * price.input
            + cached * (price.input if price.cached_input is None else price.cached_input)
            + written * (price.input if price.cache_write is None else price.cache_write)
            + output * price.output
        ) / 1e6

    import genai_prices  # Slow to import, and not needed to serve a request.

    def price_one(uncached: int, cached: int, written: int, output: int) -> float:
        tokens = genai_prices.Usage(
            input_tokens=uncached + cached + written,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            output_tokens=output,
        )
        return float(genai_prices.calc_price(tokens, model).total_price)

    totals = (uncached, cached, written, output)
    try:
        typical = price_one(*(total // requests for total in totals)) if requests > 1 else 0
        return typical * (requests - 1) + price_one(*(total // requests + total % requests for total in totals))
    except LookupError:
        return None
