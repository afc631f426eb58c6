"""`NAME.edits.jsonl`, as the file that it corrects goes on changing."""

from pathlib import Path

import pytest
from support.gold_files import notes, write, write_csv, write_jsonl

from goldspan.formats import load_golds, save_gold
from goldspan.schemas.records import Gold

PATH = Path("g.csv")


def sheet(*rows):
    """Writes the rows, numbered from 1."""
    write_csv(PATH, ["id", "question", "answer", "tags"], *([n, *row.split("|")] for n, row in enumerate(rows, 1)))


def correct(id, **changes):
    save_gold(PATH, next(gold for gold in load_golds(PATH).golds if gold.id == id).model_copy(update=changes))


def golds():
    return [f"{gold.id}|{gold.input}|{gold.expected}|{','.join(gold.tags)}" for gold in load_golds(PATH).golds]


def test_a_part_changed_later_in_the_file_wins_and_is_named_until_it_is_reviewed_again():
    sheet("A?|old|")
    correct("1", expected="reviewed", tags=["checked"])
    sheet("A?|newer|")
    assert golds() == ["1|A?|newer|checked"]
    assert "g.csv changed after the review, and wins for the answer of 1." in notes(PATH)
    correct("1", expected="newest")
    assert golds() == ["1|A?|newest|checked"]
    assert "changed after" not in notes(PATH)


def test_a_change_to_another_part_keeps_the_corrected_answer():
    sheet("A?|old|")
    correct("1", expected="reviewed")
    sheet("A?|old|billing")
    assert golds() == ["1|A?|reviewed|billing"]


def test_corrections_follow_their_rows_through_a_renumbering():
    sheet("A?|a|", "B?|b|")
    correct("1", expected="a2")
    sheet("B?|b|", "A?|a|")
    assert golds() == ["1|B?|b|", "2|A?|a2|"]
    correct("1", expected="b2")
    correct("2", expected="a3")
    assert golds() == ["1|B?|b2|", "2|A?|a3|"]
    assert len(Path("g.csv.edits.jsonl").read_text().splitlines()) == 2


def test_rows_with_one_question_are_told_apart_by_their_content():
    sheet("A?|first|", "A?|second|")
    correct("1", expected="first, corrected")
    sheet("A?|second|", "A?|first|")
    assert golds() == ["1|A?|second|", "2|A?|first, corrected|"]


def test_the_correction_of_a_deleted_row_is_named_and_kept_in_its_file():
    sheet("A?|a|", "B?|b|")
    correct("1", expected="a2")
    sheet("B?|b|")
    correct("1", expected="b2")
    assert golds() == ["1|B?|b2|"]
    assert "left out line 1 (1), since g.csv lacks the question" in notes(PATH)
    assert '"a2"' in Path("g.csv.edits.jsonl").read_text()


@pytest.mark.parametrize(("row", "after"), [("N?|theirs|", ["2|N?|theirs|"]), ("B?|b|", ["2|B?|b|", "N?|mine|"])])
def test_an_added_gold_neither_hides_nor_doubles_a_later_row(row, after):
    sheet("A?|a|")
    save_gold(PATH, Gold(id="2", input="N?", expected="mine"))
    sheet("A?|a|", row)
    assert all(gold.endswith(end) for gold, end in zip(golds()[1:], after, strict=True))


def test_the_old_wording_of_a_mended_question_can_be_added_as_a_gold():
    sheet("A?|a|")
    correct("1", input="B?")
    save_gold(PATH, Gold(id="new", input="A?", expected="n"))
    assert golds() == ["1|B?|a|", "new|A?|n|"]


def test_another_corpus_is_no_change_to_the_row():
    write_csv(PATH, ["id", "question", "answer", "source"], [1, "A?", "a", "Return policy"])
    write("docs/return_policy.md", "Free for thirty days.")
    correct("1", evidence=[], expected="a2")
    [gold] = load_golds(PATH, corpus=Path("docs")).golds
    assert (gold.expected, gold.evidence) == ("a2", [])


def test_lines_that_record_no_row_apply_by_their_question_and_say_what_they_override():
    added = {"id": "3f2a9c0d1e4b5a67", "input": "N?", "expected": "n"}
    write_jsonl("g.csv.edits.jsonl", {"id": "1", "input": "A?", "expected": "a2", "tags": ["t"]}, added)
    sheet("A?|a|", "B?|b|")
    assert golds() == ["1|A?|a2|t", "2|B?|b|", "3f2a9c0d1e4b5a67|N?|n|"]
    sheet("B?|b|", "A?|changed|")
    assert golds() == ["1|B?|b|", "2|A?|a2|t", "3f2a9c0d1e4b5a67|N?|n|"]
    assert "overrides the answer of 2 in g.csv" in notes(PATH)
    sheet("B?|b|")
    assert golds() == ["1|B?|b|", "3f2a9c0d1e4b5a67|N?|n|"]
