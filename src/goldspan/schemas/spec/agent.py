"""`[retrieval]` and `[generation]`: the built-in agent."""

from typing import Literal

from pydantic import Field

from goldspan.schemas.spec.section import Section


class Retrieval(Section):
    method: Literal["dense", "bm25", "hybrid"] = Field("hybrid", description="`bm25` needs no model.")
    top_k: int = Field(4, ge=1, description="Chunks retrieved for each question.")
    chunk_chars: int = Field(1000, ge=50, description="The greatest length of a chunk.")
    language: str = Field("en", description="Stemming and stop words, here and in the scores.")
    embedder: str = Field("local", description="`local`, a model folder, or `openai:MODEL`.")
    chroma_url: str | None = Field(None, description="A Chroma server to hold the index, in place of the store.")


class Generation(Section):
    model: str = Field("extractive", description="`extractive`, or `openai:MODEL` at `OPENAI_BASE_URL`.")
    prompt: str | None = Field(None, description="Replaces the prompt; holds `{question}` and `{context}`.")
