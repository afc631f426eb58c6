import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.gold_files import write, write_jsonl

from goldspan.formats import load_golds, save_gold
from goldspan.schemas.errors import BadInput
from goldspan.schemas.records import Gold


def test_other_rows_stay_byte_for_byte():
    first, last = (
        '\ufeff{ "id":"a",  "input":"\\u00e9\u2028?", "expected": 1.10 }\r\n\r\n',
        '{"id": "c", "input": "C?"}',
    )
    path = write("g.jsonl", first + '{"id": "b", "input": "B?"}\r\n' + last)
    save_gold(path, Gold(id="b", input="B?", expected="b"))
    assert save_gold(path, Gold(id="d", input="D?", answerable=False)) == path.resolve()
    assert path.read_bytes().decode() == (
        first
        + '{"id":"b","input":"B?","expected":"b"}\r\n'
        + last
        + '\r\n{"id":"d","input":"D?","expected":null,"answerable":false}\r\n'
    )


def test_the_replaced_row_keeps_its_scaffolding():
    evidence = [{"doc": "a.md", "why": "title"}]
    row = {"id": "a", "input": "A?", "expected": {"total": "1", "_by": "ocr"}, "evidence": evidence, "notes": "n"}
    path = write_jsonl("g.jsonl", row | {"tags": ["dropped"]})
    save_gold(path, Gold(id="a", input="A?", expected={"total": "2"}, evidence=[{"doc": "a.md"}]))
    assert json.loads(path.read_text()) == row | {"expected": {"total": "2", "_by": "ocr"}}


def test_correcting_one_of_two_equal_questions_moves_no_id():
    path = write_jsonl("g.jsonl", {"input": "A?", "expected": "1"}, {"input": "A?", "expected": "2"})
    first, second = load_golds(path).golds
    first.expected = "3"
    save_gold(path, first)
    assert load_golds(path).golds == [first, second]


@pytest.mark.parametrize(
    ("name", "text"),
    [("g.csv", "id,question,answer\na,A?,old\n"), ("g.jsonl", '{"id": "a", "question": "A?", "answer": "old"}')],
)
def test_another_format_is_left_alone_and_the_file_beside_it_wins(name, text):
    path = write(name, text)
    golds = [Gold(id="a", input="A?", expected="new"), Gold(id="b", input="B?")]
    assert {save_gold(path, gold).name for gold in golds} == {f"{name}.edits.jsonl"}
    assert path.read_text() == text
    assert load_golds(path).golds == golds


def test_saves_at_the_same_time_lose_nothing():
    path = Path("g.jsonl").resolve()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: save_gold(path, Gold(id=str(n), input=f"Q{n}?")), range(12)))
    assert sorted(int(gold.id) for gold in load_golds(path).golds) == list(range(12))


def test_a_gold_that_would_break_the_file_is_refused():
    path = write("g.jsonl", '{"input": "A?"}\n')
    with pytest.raises(BadInput, match="no question"):
        save_gold(path, Gold(id="b", input=" "))
    assert path.read_text() == '{"input": "A?"}\n'
