import json

import pytest
from support.cli import goldspan, goldspan_json, write_jsonl
from support.openai_server import OpenAIServer

from goldspan.metrics.calibration import calibrate
from goldspan.schemas.errors import BadInput
from goldspan.schemas.spec import Spec

LABELS = [
    {"question": "Capital?", "expected": ["Paris"], "answer": "It is Paris.", "correct": True, "team": "a"},
    {"question": "Capital?", "expected": ["Paris"], "answer": "The City of Light", "correct": True, "team": "b"},
    {"question": "Capital?", "expected": "Paris", "answer": "Lyon", "correct": False, "team": "b"},
    {"context": "It opened in 1889.", "answer": "It opened in 1901.", "hallucinated": True},
]


def test_agreement_is_reported_for_each_check(tmp_path):
    found = goldspan_json("calibrate", write_jsonl("labels.jsonl", LABELS), "--by", "team")
    correct = found["scores"]["correct"]
    assert (correct["n"], correct["balanced_accuracy"], correct["kappa"]) == (3, 0.75, pytest.approx(0.4))
    assert found["by"]["b"]["correct"]["agreement"]["mean"] == 0.5
    assert found["disagreements"] == {"correct": [2], "hallucination_rate": []}
    assert not (tmp_path / ".goldspan").exists()


def test_the_configured_judge_is_what_is_measured():
    with OpenAIServer(reply=json.dumps({"reason": "", "correct": True})) as server:
        shown = goldspan("calibrate", write_jsonl("l.jsonl", LABELS), "--set", "score.judge=openai:m", env=server.env)
    assert "correct disagrees with lines 3." in shown.stdout
    assert "hallucination_rate gave no verdict on lines 4." in shown.stdout


def test_every_bad_line_is_named():
    path = write_jsonl("bad.jsonl", [LABELS[0], {"answer": "x", "correct": True}, {"answer": "x", "correct": "so-so"}])
    with pytest.raises(BadInput, match=r'line 2: "correct" needs "expected".\n.*line 3: correct'):
        calibrate(path, Spec())
