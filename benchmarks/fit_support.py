"""Fit the keyless support check, and measure it on data that it was not fitted to.

    GOLDSPAN_DATA=... python benchmarks/fit_support.py [--write]

`--write` replaces lexicon/common.txt and support/weights.json in goldspan.metrics.
"""

import json
import os
import re
import sys
import textwrap
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from goldspan.metrics import abstains, support
from goldspan.metrics.agreement import agreement
from goldspan.text import stems

DATA = Path(os.environ["GOLDSPAN_DATA"])
PACKAGE = Path(support.__file__).parent
# Each set's weight. The summaries are few, and no published detector does well on ExpertQA.
SETS = {"ragtruth_qa": 1.0, "ragtruth_summary": 0.4, "expertqa": 0.6, "begin": 1.0}
FOLDS, SHARPNESS, PENALTY = 5, 3.0, 3e-4


def rows(name):
    with (DATA / "judged" / f"{name}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def lexicon():
    """Stems that unlabelled English text usually writes in lower case."""
    articles = [
        a for f in ("squad2/dev.json", "xquad/xquad.en.json") for a in json.loads((DATA / f).read_bytes())["data"]
    ]
    texts = {paragraph["context"] for article in articles for paragraph in article["paragraphs"]}
    texts |= {row["answer"] for row in rows("correct_evouna_nq")} | {row["context"] for row in rows("support_expertqa")}
    stem, lower, capital = stems("en"), Counter(), Counter()
    for text in texts:
        lower.update({stem[word] for word in re.findall(r"\b[a-z]{2,}\b", text)})
        capital.update({stem[word.lower()] for word in re.findall(r"(?<=[a-z,] )[A-Z][a-z]+\b", text)})
    return sorted(term for term, count in lower.items() if term and count >= max(2, capital[term] / 3))


class Answers:
    """The labelled answers, and the sentences of theirs that the rules leave to the model."""

    def __init__(self):
        answers, features, owners, self.marked = [], [], [], []
        for name in SETS:
            for row in rows(f"support_{name}"):
                text, ruled = row["answer"], False
                found = () if abstains(text) else support.findings(text, [row["context"]], row["question"] or "", "en")
                for sentence, finding in found:
                    if "spans" in row:
                        start = text.find(sentence)
                        label = any(a < start + len(sentence) and b > start for a, b in row["spans"])
                        self.marked.append((len(answers), finding, label))
                    if isinstance(finding, bool):
                        ruled |= finding
                    else:
                        features.append(finding)
                        owners.append(len(answers))
                answers.append((name, zlib.crc32(row["group"].encode()) % FOLDS, row["hallucinated"], ruled))
        self.set, self.fold, self.label, self.ruled = map(np.array, zip(*answers, strict=True))
        self.features, self.owner = np.array(features), np.array(owners)

    def scores(self, weights):
        """An answer is as doubtful as its most doubtful sentence."""
        worst = np.where(self.ruled, np.inf, -np.inf)
        np.maximum.at(worst, self.owner, self.features @ weights)
        return worst

    def fit(self, train):
        """Logistic regression on a soft maximum over sentences, then the threshold that gets the rates closest."""
        count = len(self.label)
        share = sum((self.set == name) * weight / (self.set == name).sum() for name, weight in SETS.items())
        share = share * (train & ~self.ruled & (np.bincount(self.owner, minlength=count) > 0))
        share /= share.sum()

        def loss(point):
            weights, bias = point[:-1], point[-1]
            soft = np.exp(SHARPNESS * (self.features @ weights))
            total = np.bincount(self.owner, soft, count) + 1e-30
            logit = np.log(total) / SHARPNESS + bias
            slope = share * (expit(logit) - self.label)
            value = share @ (np.logaddexp(0, logit) - self.label * logit) + PENALTY * weights @ weights
            gradient = self.features.T @ ((slope / total)[self.owner] * soft) + 2 * PENALTY * weights
            return value, np.append(gradient, slope.sum())

        weights = minimize(loss, np.zeros(self.features.shape[1] + 1), jac=True, method="L-BFGS-B").x[:-1]
        scores = self.scores(weights)
        parts = [(part, weight) for name, weight in SETS.items() if (part := train & (self.set == name)).any()]

        def worst_gap(threshold):
            return max(w * abs((scores[part] > threshold).mean() - self.label[part].mean()) for part, w in parts)

        return weights, float(min(np.arange(-1, 4, 0.01), key=worst_gap))

    def report(self, title, held_out):
        verdicts, sentences = np.zeros(len(self.label), bool), []
        for test in held_out:
            weights, threshold = self.fit(~test)
            verdicts[test] = self.scores(weights)[test] > threshold
            for owner, finding, label in self.marked:
                if test[owner]:
                    sentences.append(
                        (finding if isinstance(finding, bool) else bool(weights @ finding > threshold), label)
                    )
        print(f"\n{title}\n{'':20}{'n':>6}{'balanced':>10}{'rate':>7}{'labelled':>10}")
        pairs = {name: np.c_[verdicts, self.label][self.set == name].tolist() for name in SETS}
        for name, judged in {**pairs, "ragtruth sentences": sentences}.items():
            one = agreement(judged)
            print(f"{name:20}{one.n:6}{one.balanced_accuracy:10.3f}{one.rate:7.3f}{one.labelled_rate:10.3f}")


def main():
    if write := "--write" in sys.argv:
        (PACKAGE.parent / "lexicon" / "common.txt").write_text(textwrap.fill(" ".join(lexicon()), 120) + "\n", "utf-8")
    answers = Answers()
    answers.report("Groups left out", [answers.fold == fold for fold in range(FOLDS)])
    answers.report("Set left out", [np.char.startswith(answers.set, s) for s in ("ragtruth", "expertqa", "begin")])
    weights, threshold = answers.fit(np.ones(len(answers.label), bool))
    named = dict(zip(support.Features._fields, weights.round(3).tolist(), strict=True))
    fitted = json.dumps({"weights": named, "threshold": round(threshold, 3)}, indent=2)
    print(f"\n{fitted}")
    if write:
        (PACKAGE / "weights.json").write_text(fitted + "\n", "utf-8")


if __name__ == "__main__":
    main()
