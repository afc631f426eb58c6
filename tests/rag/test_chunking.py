from hypothesis import given
from hypothesis import strategies as st

from goldspan.rag.chunking import chunk_document
from goldspan.schemas.records import Document

PIECES = ["word", "Long" * 20, " ", "  ", ". ", "\n", "\n\n", "# Title\n", "。", "字", "\t", "\u3000", "? A"]


def texts(text, limit):
    return [chunk.text for chunk in chunk_document(Document("d", text), limit)]


@given(st.lists(st.sampled_from(PIECES), max_size=80).map("".join), st.integers(50, 200))
def test_chunks_are_short_ordered_slices_that_lose_only_white_space(text, limit):
    chunks = list(chunk_document(Document("d", text), limit))
    end = 0
    for chunk in chunks:
        assert 0 < len(chunk.text) <= limit
        assert chunk.text == chunk.text.strip() == text[chunk.start : chunk.start + len(chunk.text)]
        assert chunk.start >= end
        assert not text[end : chunk.start].strip()
        end = chunk.start + len(chunk.text)
    assert not text[end:].strip()


def test_a_chunk_ends_with_a_sentence():
    text = "The first is short. The second is short too. The third would not fit."
    assert texts(text, 50) == ["The first is short. The second is short too.", "The third would not fit."]


def test_a_heading_stays_with_its_section():
    text = "An opening of some length.\n\n## Next\n\nThe section's own sentence."
    assert texts(text, 50) == ["An opening of some length.", "## Next\n\nThe section's own sentence."]


def test_a_chunk_names_the_page_where_it_starts():
    page = "One sentence fills nearly all of this page.\n\n"
    document = Document("d.pdf", page * 3, pages=(0, len(page), 2 * len(page)))
    assert [chunk.page for chunk in chunk_document(document, 50)] == [1, 2, 3]
