"""What a model call cost."""

from decimal import Decimal
from functools import lru_cache

from goldspan.schemas.spans import Span

# Some models charge more for every token of a long prompt. No tier starts under this length.
_FLAT_TOKENS = 16_000
_SAMPLE = 1000


def cost_usd(model: str | None, input_tokens: int | None, output_tokens: int | None) -> float | None:
    """The list price, from the table that ships with genai-prices; None if the model or the usage is unknown."""
    if not model or (input_tokens is None and output_tokens is None) or not (rates := _rates(model)):
        return None
    read, written = input_tokens or 0, output_tokens or 0
    if read > _FLAT_TOKENS:
        return float(_price(model, read, written))
    a_call, a_read, a_written = rates
    return float(a_call + read * a_read + written * a_written)


@lru_cache(maxsize=1024)
def _rates(model: str) -> tuple[Decimal, Decimal, Decimal] | None:
    """The price of a call, of a token read and of one written. Asking the library takes longer than a span does."""
    try:
        fixed = _price(model, 0, 0)
        return fixed, (_price(model, _SAMPLE, 0) - fixed) / _SAMPLE, (_price(model, 0, _SAMPLE) - fixed) / _SAMPLE
    except LookupError:
        return None


def _price(model: str, read: int, written: int) -> Decimal:
    from genai_prices import Usage, calc_price

    # The library infers the provider of a chat model from its name, but not that of an embedding model.
    provider = "openai" if model.startswith("text-embedding-") else None
    return calc_price(Usage(input_tokens=read, output_tokens=written), model, provider_id=provider).total_price


def fill(span: Span) -> None:
    """Give a span that states no cost the list price."""
    if span.model and span.cost_usd is None:
        span.cost_usd = cost_usd(span.model, span.input_tokens, span.output_tokens)


def load() -> None:
    """Read the table now, so that no measured call pays for it."""
    cost_usd("gpt-4o-mini", 0, 0)
