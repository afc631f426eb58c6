from pathlib import Path

import pytest
from support.cli import goldspan, write_jsonl
from support.pipelines import golds, write_module

from goldspan.tasks.project import load_spec


@pytest.fixture(autouse=True)
def project(isolated):
    write_jsonl("golds.jsonl", golds(3))
    write_jsonl("twice.jsonl", golds(1) * 2)
    write_module("def answer(question): return ''\ndef nullary(): ...")
    write_module("import not_installed", name="broken")
    Path("empty").mkdir()
    Path("typo.toml").write_text("[retrieval]\ntopk = 3\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--golds nowhere.jsonl --pipeline app:answer", "nowhere.jsonl"),
        ("--golds twice.jsonl --pipeline app:answer", "q0"),
        ("--golds golds.jsonl --corpus empty", "empty"),
        ("--golds golds.jsonl", "--corpus"),
        ("typo.toml", "Did you mean retrieval.top_k?"),
        ("golds.jsonl", "--golds"),
        ("--set run.concurrency=0", "run.concurrency"),
        ("--golds golds.jsonl --pipeline app:nothing", "has no 'nothing'"),
        ("--golds golds.jsonl --pipeline app:nullary", "one argument"),
        ("--golds golds.jsonl --pipeline broken:answer", "broken.py, line 1"),
        ("--golds golds.jsonl --pipeline app:answer --set score.use=[f2]", "f2"),
        ("--resume latest", "no store"),
        ("--golds golds.jsonl --pipeline app:answer --set gate.thresholds.f11=0.5", "f11"),
        ("--golds golds.jsonl --pipeline http://127.0.0.1:9/?api_key=abc", "would be stored"),
    ],
)
def test_exit_2_with_a_short_message_and_nothing_stored(arguments, message):
    done = goldspan("run", *arguments.split(), "--json", code=2)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""
    assert not Path(".goldspan").exists()


def test_paths_start_from_the_spec_and_other_golds_are_another_dataset(tmp_path):
    Path("empty/goldspan.toml").write_bytes(b'\xef\xbb\xbfname = "mine"\r\ngolds = "g.jsonl"\r\n')
    spec = load_spec(Path("empty/goldspan.toml"), ["retrieval.top_k=8", "score.k=1,8"])
    assert (spec.golds, spec.dataset) == (tmp_path / "empty/g.jsonl", "mine")
    assert (spec.retrieval.top_k, spec.score.k) == (8, [1, 8])
    assert load_spec(Path("empty"), overrides={"golds": tmp_path / "golds.jsonl"}).dataset == "empty-golds"
