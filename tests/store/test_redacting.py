"""What the redactor hides, and what it must leave alone."""

import base64
import html
import json
import logging
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cli import goldspan_json, write_jsonl
from support.pipelines import evaluate, sql

import goldspan
from goldspan.schemas.secrets import Redactor, redact

KEY = "q7Zr/Lm2+Vx9=kP4&wT8é"


@pytest.mark.parametrize(
    "spell",
    [
        str,
        quote,
        quote_plus,
        lambda key: quote(quote(key, safe="")),
        lambda key: quote_plus(key).replace("%2F", "%2f"),
        lambda key: repr(f"{key}\n".encode()),
        lambda key: json.dumps(key).replace("/", "\\/"),
        html.escape,
        lambda key: base64.b64encode(key.encode()).decode().rstrip("="),
    ],
)
def test_a_variables_value_is_hidden_in_any_spelling(spell, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", f"{KEY}\n")
    said = redact(f"refused {spell(KEY)} today")
    assert said.startswith("refused ") and said.endswith(" today") and "[redacted]" in said and "Vx9" not in said


@pytest.mark.parametrize(
    "name",
    ["HF_TOKEN", "PGPASSWORD", "DB_PASS", "MYSQL_PWD", "API_KEY_2", "SECRET_KEY_BASE", "PREFECT_API_AUTH_STRING"],
)
def test_variables_named_like_keys(name, monkeypatch):
    monkeypatch.setenv(name, value := f"value-of-{name.lower()}")
    assert redact(f"not {value}!") == "not [redacted]!"


@pytest.mark.parametrize(
    "name",
    [
        "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "TOKENIZERS_PARALLELISM", "MAX_TOKENS", "SSH_AUTH_SOCK", "KEYBOARD",
        "MONKEY", "OLDPWD", "PWD", "SORT_KEY", "API_KEY_FILE", "TOKEN_LIMIT", "OAUTH_PROVIDER", "SECRETARY", "BYPASS",
    ],
)  # fmt: skip
def test_other_variables_are_no_keys(name, monkeypatch):
    monkeypatch.setenv(name, "Ada-Lovelace-1815")
    assert redact("by Ada-Lovelace-1815") == "by Ada-Lovelace-1815"


def test_keys_inside_other_variables(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:n0t%2Fthis-one@db/docs")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "tenant=north-wing,authorization=Bearer%20nor-this-1")
    assert redact("n0t/this-one nor-this-1 north-wing") == "[redacted] [redacted] north-wing"


@pytest.mark.parametrize(
    "text",
    [
        "GET https://api.test/v1?q=tea&api_key=§&n=2 failed",
        "https://api.test/?pwd=§",
        "https://b.test/a.pdf?X-Amz-Signature=§#page=2",
        "https://a.test/?next=https%3A%2F%2Fb.test%3Ftoken%3D§%26n%3D2",
        "host=db password=§ user=app",
        "Server=db;Pwd=§;Uid=app",
        "Client(api_key='§', retries=2)",
        "sent {'x-api-key': '§', 'accept': 'text'}",
        'said {\\"client_secret\\": \\"§\\"}',
        "Authorization: Bearer §",
        "Illegal header value b'Bearer §\\n'",
        "postgres://§@db/docs",
        "Incorrect key: §",
    ],
)
def test_an_unknown_key_is_hidden_by_its_place(text):
    assert redact(text.replace("§", "u8Jq2mWx0bNc5Ty7")) == text.replace("§", "[redacted]")


@pytest.mark.parametrize("password", ["a/b", "p@ss/w:rd", "12/34", "1234", "wh?t#now"])
def test_a_urls_password_may_hold_anything(password):
    assert redact(f"no postgres://app:{password}@db:5432/docs here") == "no postgres://[redacted]@db:5432/docs here"


@pytest.mark.parametrize(
    "text",
    [
        "https://medium.test/@ada and http://localhost:8080/@bob?mail=a@b.test, or ssh://git@host/repo",
        "Question: which key? The key: patience. Password: see below. max_tokens=100, sorted(x, key=len)",
        "https://shop.test/?code=US&keyword=tea&api_key=$SHOP_KEY",
        '{"tokens": 5, "key": "colour", "author": "Ada", "task-list": "a risk-free, no-questions-asked-trial-of-30"}',
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


_PIECES = st.sampled_from(['"', "\\", "\n", "://", "@", ":", "?pwd=", "api_key", "=", "{", "a1", " ", "Bearer ", KEY])
_TEXTS = st.lists(_PIECES, max_size=12).map("".join)


@given(st.recursive(_TEXTS | st.integers(), lambda v: st.lists(v) | st.dictionaries(_TEXTS, v) | v.map(json.dumps)))
def test_json_stays_json(value):
    hidden = Redactor([KEY]).text(json.dumps([value]))
    assert isinstance(json.loads(hidden), list) and "Vx9" not in hidden


@pytest.mark.parametrize(
    "piece", ["://a:", "://@", "?pwd=", "password='", "key:", "key:{", "key:'", "\\", "Bearer a", "-sk-", "a_key= "]
)
def test_a_long_text_of_one_piece_is_got_through(piece):
    """Quadratic time would take hours."""
    assert redact(piece * 50_000 + " @ ://x?pwd=hunter2").endswith("?pwd=[redacted]")


def test_answers_and_contexts_about_keys_are_scored_as_they_are(monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Ada Lovelace")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    answers = [
        "Ada Lovelace uses postgres.",
        "Connect to postgres://user:password@localhost/db with password=hunter2.",
        "Call https://api.test/v1?api_key=YOUR_API_KEY.",
        "Call https://api.test/v1?api_key=9f8e7d6c5b4a39281706.",
    ]
    rows = [{"input": answer, "expected": answer, "evidence": [{"doc": "a.md", "quote": answer}]} for answer in answers]
    rows.append({"input": "fields", "expected": {"token": "USDC", "password": "open sesame"}})

    def pipeline(text):
        if text == "fields":
            return {"token": "USDC", "password": "open sesame"}
        return goldspan.Output(answer=text, retrieved=[{"doc": "a.md", "text": text}])

    assert evaluate(pipeline, rows, scorers=["f1"]).summary["scores"]["f1"]["mean"] == 1
    stored = "select answer, retrieved ->> '$[0].text' from results where not answer_is_json"
    assert sorted(sql(stored)) == sorted(zip(answers, answers, strict=True))


def test_the_log_has_no_keys(caplog):
    try:
        raise ValueError("https://api.test/?token=hunter2")
    except ValueError as error:
        logging.getLogger("goldspan").exception("failed with %s", error)
    assert caplog.text.count("?token=[redacted]") >= 2 and "hunter2" not in caplog.text


@pytest.mark.parametrize("query", ["pwd=x", "signature=secret", "n=1&X-Amz-Signature=1f", "code=1", "api%5Fkey=x"])
def test_a_key_in_a_pipelines_url_is_refused(query):
    with pytest.raises(goldspan.BadInput, match=r"write \$ITS_NAME"):
        evaluate(f"http://127.0.0.1:9/ask?{query}")


def test_an_answer_keeps_what_its_gold_has_too():
    answer = "Call https://api.test/v1?api_key=9f8e7d6c5b4a39281706 first."
    run = evaluate(lambda question: answer, [{"input": "How?", "expected": answer}], scorers=["f1"])
    assert run.summary["scores"]["f1"]["mean"] == 1


def test_a_gold_that_was_stored_without_its_key_is_rescored(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "w3Rt-6yUi-9oPa")
    write_jsonl("golds.jsonl", [{"id": "a", "input": {"q": "[x]?", "login": "w3Rt-6yUi-9oPa"}, "expected": "yes"}])
    evaluate(lambda given: "yes", "golds.jsonl")
    assert goldspan_json("rescore", "latest", "--no-push")["items"]["ok"] == 1
    assert sql("select input ->> 'login' from golds") == [("[redacted]",)]


@pytest.mark.parametrize(
    "text",
    [
        "Write to ann@shop.test, mailto:a@b.c or Contact:john.smith19840101@shop.test.",
        "At 10:30@room:12/b, or 12:30:45@home",
        "image:tag@sha256:0123456789abcdef0123456789abcdef and shop/app:v1.2.3-build20240101@sha256:12ab",
        "git@host.test:22/shop.git, sip:alice@host.test:5060/x, actions/checkout@v4, npm:left-pad@1.3.0/index",
        '["password", "reset"] and ("api_key", "api_secret") and ("token", "expiry date")',
        '[["secret","garden"],["sort_key","0123456789abcdef01"],{"name":"Accept","value":"text/plain"}]',
    ],
)
def test_text_that_resembles_a_login_or_a_header_stays(text):
    assert redact(text) == text
