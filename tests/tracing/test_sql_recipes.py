import re
from pathlib import Path

import duckdb
import pytest
from support.cli import goldspan_json
from support.traces import rows

import goldspan

PAGE = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### (.+?)\n+```sql\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))

# For each recipe, some of its columns and the rows that they must hold.
EXPECTED = {
    "What share of latency is retrieval?": ("name share", [("second", 0.75), ("first", 0.75)]),
    "Which retrievals took over a second?": ("surface input ms", [("live", "slow", 1500)]),
    "How has the split moved in live traffic?": ("span_type share", [("retrieval", 0.75), ("tool", 0.25)]),
    "What did each model cost?": ("model calls tokens_in usd", [("small", 4, 40, 2)]),
    "How has a score moved from run to run?": ("name f1 n", [("first", 1, 2), ("second", 0.5, 2)]),
    "Which golds scored lower than in the run before?": ("gold_id earlier latest", [("b", 1, 0)]),
    "How does each tag score in the latest run?": ("tag f1", [("hard", 0), ("easy", 1)]),
    "Which documents are retrieved most?": ("doc times", [("a.md", 4), ("b.md", 1)]),
    "Which steps fail, and how?": ("name error times", [("lookup", "no such order", 1)]),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("recipes") / "store"

    def step(name, type, start, seconds, **more):
        return {"name": name, "type": type, "start": start, "end": start + seconds, **more}

    def pipeline(question):
        root = goldspan.current_span()
        start = root.start_ns / 1e9
        search = step("search", "retrieval", start, 0.75, output=[{"doc": "a.md", "text": "x"}])
        goldspan.ingest([search, step("chat", "llm", start + 0.75, 0.25, model="small", input_tokens=10, cost_usd=0.5)])
        return answers[question]

    golds = [{"id": q, "input": q, "expected": "yes", "tags": [tag]} for q, tag in (("a", "easy"), ("b", "hard"))]
    for name, last in (("first", "yes"), ("second", "never")):
        answers = {"a": "yes", "b": last}
        goldspan.evaluate(golds=golds, pipeline=pipeline, scorers=["f1"], name=name, store=store, push=False)
    slow = step("search", "retrieval", 1e9, 1.5, input="slow", output=[{"doc": "b.md", "text": "x"}])
    goldspan.ingest([slow, step("lookup", "tool", 1e9, 0.5, error="no such order")], store=store)
    return store


def in_the_stock_client(store, sql):
    with duckdb.connect(store / "goldspan.duckdb", read_only=True) as db:
        found = db.execute(sql).fetchall()
        return [dict(zip([column[0] for column in db.description], row, strict=True)) for row in found]


def check(title, found):
    columns, expected = EXPECTED[title]
    assert [tuple(row[column] for column in columns.split()) for row in found] == expected


@pytest.mark.parametrize("query", [rows, in_the_stock_client])
@pytest.mark.parametrize("title", RECIPES)
def test_each_recipe_gives_its_answer(store, title, query):
    check(title, query(store, RECIPES[title]))


@pytest.mark.parametrize("title", list(EXPECTED)[:2])
def test_the_command_gives_the_same(store, title):
    check(title, goldspan_json("sql", RECIPES[title], "--store", store))


def test_the_page_lists_every_view_and_column(store):
    listed = {view: re.findall(r"`(\w+)`", columns) for view, columns in re.findall(r"\| `(\w+)` \|.*?\|(.*)\|", PAGE)}
    sql = """select table_name, list(column_name order by ordinal_position) as columns
        from information_schema.columns where table_schema = 'main' group by all"""
    assert listed == {row["table_name"]: row["columns"] for row in in_the_stock_client(store, sql)}
