import json

import pytest
from support.scoring import is_correct, score_all

from goldspan.metrics import abstains

CASES = [
    ("Who found X-rays?", "Wilhelm Conrad Röntgen", ["It was Wilhelm Rontgen, in 1895.", "Röntgen"], ["Wilhelm Wien"]),
    ("Who wrote it?", "John Smith", ["J. Smith wrote it.", "Smith"], ["John Doe", "Mary Smith wrote it."]),
    ("What is the capital of France?", "Paris", ["It is Paris, not Lyon."],
     ["It is not Paris.", "Paris isn't it; Lyon is.", "Lyon rather than Paris", ""]),
    ("How many moons?", "27", ["It has twenty-seven moons [3]."],
     ["It has 28 moons [27].", "270", "27 million", "2.7"]),
    ("How many people?", "1,500,000", ["About 1.5 million.", "1 500 000"], ["1.5 billion", "150,000"]),
    ("How many?", "one hundred and five", ["105"], ["one hundred", "five"]),
    ("How cold?", "-40 degrees", ["minus 40", "It gets to −40 degrees."], ["40 degrees"]),
    ("How far?", "5 kilometres", ["five km", "5"], ["5 miles", "6 kilometres"]),
    ("When?", "July 4, 1776", ["On the 4th of July 1776.", "1776-07-04", "4 Jul 1776"],
     ["July 5, 1776", "June 4, 1776", "July 4, 1777"]),
    ("When was it built?", "1889", ["It was built in 1889."], ["It was built in 1898.", "It was not built in 1889."]),
    ("Which country?", "Austria", ["In Austria."], ["Australia"]),
    ("Which country?", "Iceland", ["ICELAND"], ["Ireland"]),
    ("Is Paris or Rome larger?", "Rome", ["Rome", "Rome is larger."], ["Is Paris or Rome larger?", "Paris"]),
    ("Who leads the Labour Party?", "the Labour Party leader Ann Lee", ["Ann Lee"], ["Who leads the Labour Party?"]),
    ("Can spans nest?", "Yes", ["Yes, they can.", "Spans can nest."],
     ["No.", "Spans cannot nest.", "Can spans nest?", "I don't know."]),
    ("Can spans nest?", "No", ["No, they cannot.", "Spans do not nest."], ["Yes."]),
    ("What about refunds?", "refunds are not allowed", ["They aren't allowed."], ["Refunds are allowed."]),
    ("Which song?", "Don't Know Why", ['"Don\'t Know Why" by Norah Jones'], ["I don't know."]),
    ("他在哪里上学？", "北京大学", ["他在北京大学读书。"], ["他在清华大学读书。", "不是北京大学。"]),
]  # fmt: skip


@pytest.mark.parametrize(("question", "expected", "right", "wrong"), CASES, ids=[case[1] for case in CASES])
def test_answers_are_judged_by_what_they_state(question, expected, right, wrong):
    assert [answer for answer in right + wrong if is_correct(answer, expected, question)] == right


def test_other_languages_use_their_own_stems_and_numbers():
    assert is_correct("Es gab fünf alte Häuser.", ["5 Haus"], "Was gab es?")
    assert not is_correct("Es ist nicht Berlin.", ["Berlin"], "Welche Stadt?")


@pytest.mark.parametrize(
    "answer",
    [
        " ", "I don’t know.", "N/A", "Sorry, I cannot answer that based on the provided context.",
        "The documents do not mention this. Please check the manual.",
        "I'm sorry, but I don't have enough information.",
        "There is no information about its price in the context.", "Unable to answer based on given passages.",
        "Based on the given context, I cannot answer. It discusses logs.",
        "Ich weiß es nicht.", "我不知道。", {"total": None},
    ],
)  # fmt: skip
def test_usual_refusals_abstain(answer):
    assert abstains(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "No",
        "None",
        "0",
        "I'm not sure, but it was 1901.",
        "It is 5 m. I don't know its weight.",
        "Owls cannot find prey.",
        "Paris, although the context does not say when.",
        "Baggage is not included in the span context.",
    ],
)
def test_answers_do_not_abstain(answer):
    assert not abstains(answer)


def test_agreement_with_people_on_wordy_answers(data):
    with (data / "judged/correct_evouna_nq.jsonl").open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["system"] != "fid"]
    items = [({"input": row["question"], "expected": row["expected"]}, {"answer": row["answer"]}) for row in rows]
    _, scores = score_all(items, use=["correct"], entailment="off")
    assert sum(score.value == row["correct"] for score, row in zip(scores, rows, strict=True)) / len(rows) >= 0.90
