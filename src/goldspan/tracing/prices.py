"""What a model call cost."""

from functools import lru_cache

from goldspan.schemas.spans import Span


@lru_cache(maxsize=4096)
def cost_usd(model: str | None, input_tokens: int | None, output_tokens: int | None) -> float | None:
    """The list price, from the table that ships with genai-prices; None if the model or the usage is unknown."""
    if not model or (input_tokens is None and output_tokens is None):
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=input_tokens or 0, output_tokens=output_tokens or 0)
    # The library infers the provider of a chat model from its name, but not that of an embedding model.
    provider = "openai" if model.startswith("text-embedding-") else None
    try:
        return float(calc_price(usage, model, provider_id=provider).total_price)
    except LookupError:
        return None


def fill(span: Span) -> None:
    """Give a span that states no cost the list price."""
    if span.model and span.cost_usd is None:
        span.cost_usd = cost_usd(span.model, span.input_tokens, span.output_tokens)


def load() -> None:
    """Read the table now, so that no measured call pays for it."""
    cost_usd("gpt-4o-mini", 0, 0)
