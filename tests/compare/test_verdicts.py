from collections import Counter

import pytest
from support.verdicts import compared, evaluate, golds, number

import goldspan


@pytest.mark.parametrize("document", [None, lambda i: i // 60, lambda i: i // 5], ids=["none", "5", "60"])
def test_a_quarter_of_300_newly_wrong_is_a_regression(document):
    rows = golds(300, document)
    result = compared(evaluate(rows), evaluate(rows, wrong=range(75)))
    correct = result.scores["correct"]
    assert (result.verdict, result.exit_code) == ("regression", 1)
    assert (correct.base, correct.new, correct.difference, correct.n) == (1, 0.75, -0.25, 300)
    assert correct.groups == (len({document(i) for i in range(300)}) if document else 300)
    assert set(result.worse) == {f"g{i}" for i in range(75)} and not result.better
    assert {name for name, score in result.scores.items() if score.gated} == {"correct", "hallucination_rate"}


def test_two_of_twelve_are_inconclusive_and_no_worse_gold_passes():
    base, new = evaluate(12), evaluate(12, wrong=[3, 4])
    result = compared(base, new)
    assert (result.verdict, result.exit_code) == ("inconclusive", 4)
    assert f"About {result.golds_needed} golds would settle it" in result.message
    assert [row.span_type for row in result.latency] and result.latency[0].new_ms > 0
    assert compared(base, evaluate(12)).verdict == "pass"
    assert (compared(new, base).verdict, compared(new, base).better) == ("pass", ["g3", "g4"])


def test_hallucination_can_raise_a_regression_but_cannot_hold_up_a_pass():
    base, few, many = evaluate(60), evaluate(60, invent=[1, 2]), evaluate(60, invent=range(20))
    assert compared(base, few).verdict == "pass"
    assert compared(base, few, scores=["hallucination_rate"]).verdict == "inconclusive"
    result = compared(base, many)
    assert result.verdict == "regression" and result.scores["hallucination_rate"].low > 0 and len(result.worse) == 20
    assert compared(base, many, scores=["f1"]).verdict == "pass"
    assert compared(many, base).verdict == "pass"


def test_crashing_in_place_of_hallucinating_does_not_help():
    base, crashed = evaluate(300), evaluate(300, crash=range(14))
    assert crashed.summary["scores"]["hallucination_rate"]["mean"] == 0
    result = compared(base, crashed, scores=["hallucination_rate"], thresholds={"hallucination_rate": 0.01})
    assert result.scores["hallucination_rate"].new == pytest.approx(14 / 300)
    assert [check.verdict for check in result.checks[-2:]] == ["regression", "regression"]


def test_too_many_failures_on_either_side_are_invalid():
    sound, broken = evaluate(20), evaluate(20, crash=range(15))
    for result in (compared(sound, broken), compared(broken, sound), compared(broken, broken)):
        assert (result.verdict, result.exit_code) == ("invalid", 3)
        assert "15 of 20 items failed" in result.message and "real worsening" not in result.message


def test_a_scorer_that_fails_helps_neither_run():
    def run(failing):
        def mine(output, gold):
            return 1 / (number(gold.input) not in failing)

        return evaluate(300, scorers=[mine])

    base, some, all_ = run(()), run(range(12)), run(range(300))
    assert compared(base, some).verdict == "regression"
    reverse = compared(some, base).scores["mine"]
    assert (reverse.n, reverse.difference) == (288, 0)
    assert compared(some, run(range(12))).verdict == "pass"
    assert (compared(base, all_).verdict, compared(base, all_).exit_code) == ("invalid", 3)


def test_repeats_are_averaged_and_add_no_golds():
    calls = Counter()

    async def flaky(question):
        calls[question] += 1
        return "Oslo" if number(question) < 2 and calls[question] > 1 else "Paris"

    result = compared(evaluate(12), evaluate(12, pipeline=flaky, settings={"run.repeats": 4}))
    assert (result.verdict, result.scores["correct"].n) == ("inconclusive", 12)
    assert result.scores["correct"].difference == pytest.approx(-2 * 0.75 / 12)
    assert "hallucination_rate is not compared on 12 golds" in result.message


def test_only_the_unchanged_golds_are_compared():
    rows = golds(21)
    rows[0]["expected"] = "Rome"
    base = evaluate(20)
    result = compared(base, evaluate(rows[:18] + rows[20:]))
    assert (result.verdict, result.compared, result.left_out) == ("pass", 17, 4)
    assert "1 changed, 2 only in the baseline, 1 only in this run" in result.message
    limited = compared(base, evaluate(20, limit=5))
    assert (limited.compared, limited.left_out) == (5, 15)
    strangers = compared(base, evaluate(golds(30)[20:]))
    assert (strangers.verdict, strangers.exit_code, strangers.scores) == ("invalid", 2, {})


def test_a_gated_score_that_a_run_lacks_never_passes():
    base, mute = evaluate(12), evaluate(12, scorers=["f1"])
    for result in (
        compared(base, mute),
        compared(base, evaluate(12), scores=["corect"]),
        compared(base, evaluate(12), thresholds={"f": 0}),
    ):
        assert (result.verdict, result.exit_code) == ("invalid", 2) and "has no score" in result.message


def test_the_main_score_follows_the_golds():
    def gated(base, new):
        return [name for name, score in compared(base, new).scores.items() if score.gated]

    fields = evaluate([{"input": "Total 5", "expected": {"total": "5"}}], pipeline=lambda _: {"answer": {"total": "5"}})
    assert gated(fields, fields) == ["f1", "hallucination_rate"]
    rows = [{"input": "Bees?", "evidence": [{"doc": "a.md"}]}]
    found = goldspan.Output(retrieved=[goldspan.Chunk(doc="a.md")])
    three, five = (evaluate(rows, pipeline=lambda _: found, settings={"score.k": [k]}) for k in (3, 5))
    assert gated(three, three) == ["recall@3"]
    assert gated(three, five) == ["mrr"]
