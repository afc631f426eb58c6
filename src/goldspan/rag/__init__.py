"""The built-in agent: it retrieves chunks of a corpus and answers from them."""

from goldspan.rag.agent import Agent

__all__ = ["Agent"]
