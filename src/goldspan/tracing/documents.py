"""What a retrieval step returned, as chunks."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from goldspan.schemas.records import Chunk
from goldspan.schemas.spans import Span

CHUNKS = TypeAdapter(list[Chunk])
DOCUMENT_TYPES = ("retrieval", "reranker")


def as_chunks(value: Any) -> list[Chunk] | None:
    """The documents that a value holds, or None if it is not shaped like documents."""
    if not isinstance(value, list | tuple):
        return None
    chunks = []
    for item in value:
        if isinstance(item, str):
            item = Chunk(text=item)
        elif isinstance(item, Mapping):
            item = Chunk.model_validate(item)
        elif not isinstance(item, Chunk):
            return None
        chunks.append(item)
    return chunks


def encode_chunks(chunks: list[Chunk]) -> str:
    return CHUNKS.dump_json(chunks, exclude_none=True).decode()


def retrieved_by(spans: list[Span]) -> list[Chunk] | None:
    """What a trace retrieved, for a pipeline that does not return it; None if no step shows documents."""
    found = [s.output for s in spans if s.span_type in DOCUMENT_TYPES and s.output and s.output.startswith("[")]
    return CHUNKS.validate_json(found[-1]) if found else None
