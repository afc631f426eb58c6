"""A resumed or retried run holds the results of one version of the pipeline, or says that it does not."""

import json
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path

import pytest
from support.cli import write_jsonl
from support.pipelines import evaluate, golds, sql, write_module
from typer.testing import CliRunner

import goldspan
from goldspan.cli import build

APP = """
    import importlib
    from pathlib import Path
    from shop import prompts

    def answer(question):
        import shop.lazy.words
        importlib.import_module("shop_" + "plugin")
        if question == "question 3" and Path("down").exists():
            raise {"stop": KeyboardInterrupt, "fail": OSError}[Path("down").read_text()]
        return question.replace("question", prompts.WORD)
"""
FILES = {
    "shop/__init__.py": "",
    "shop/prompts.py": "from .base import WORD\n",
    "shop/base.py": "WORD = 'answer'\n",
    "shop/lazy/words.py": "N = 1\n",
    "shop_plugin.py": "N = 1\n",
    "shop_unused.py": "N = 1\n",
    "README.md": "",
}


@pytest.fixture
def command(monkeypatch):
    """`goldspan run` in this process, which imports the project afresh each time."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*arguments):
        try:
            return CliRunner().invoke(build("run"), ["run", "--no-push", *arguments])
        finally:
            for name in [name for name in sys.modules if name.startswith("shop")]:
                del sys.modules[name]

    return run


@pytest.fixture(params=[("stop", "--resume"), ("fail", "--retry-failed")], ids=["resume", "retry"])
def go_on(request, command):
    """Finishes a run of five golds that the fourth stopped or failed."""
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("down").write_text(request.param[0])
    command("--golds", str(write_jsonl("golds.jsonl", golds(5))), "--pipeline", write_module(APP, "shop_app"))
    Path("down").unlink()
    return partial(command, request.param[1], "latest")


def edit(name, text="N = 2\n"):
    Path(name).write_text(Path(name).read_text() + text)


def latest():
    return json.loads(max(Path(".goldspan/runs").glob("2*.json")).read_text())


@pytest.mark.parametrize("module", ["shop_app", "shop.base", "shop.lazy.words", "shop_plugin"])
def test_an_edited_module_is_refused_by_name(go_on, module):
    before = latest()
    edit(module.replace(".", "/") + ".py")
    refusal = go_on().exception
    assert isinstance(refusal, goldspan.BadInput)
    assert f"module {module}." in str(refusal) and "--allow-mixed-code" in str(refusal)
    assert latest() == before


def test_a_mix_that_is_asked_for_marks_the_run(go_on, command):
    edit("shop/base.py")
    assert "mixes the results of two versions" in go_on("--allow-mixed-code").output
    assert latest()["mixed_code"] == ["module shop.base"]
    command("--retry-failed", "latest")
    assert latest()["mixed_code"] == ["module shop.base"]


def test_edits_that_change_no_code_of_the_pipeline_are_no_mix(go_on):
    for name in ("README.md", "shop_unused.py"):
        edit(name)
    edit("shop/base.py", "# A comment.\n")
    write_jsonl("golds.jsonl", golds(5, tags=["new"]))
    assert go_on().exit_code == 0
    assert (latest()["mixed_code"], list(latest()["summary"]["tags"])) == ([], ["new"])
    assert sql(f"select distinct tags from golds where dataset_version = '{latest()['dataset']['version']}'") == [
        (["new"],)
    ]


def test_a_bug_that_failed_every_item_may_be_mended(command):
    pipeline = write_module("def answer(question): return 1 / 0", "shop_app")
    command("--golds", str(write_jsonl("golds.jsonl", golds(2))), "--pipeline", pipeline)
    write_module("def answer(question): return question", "shop_app")
    assert command("--retry-failed", "latest").exit_code == 0
    assert latest()["mixed_code"] == []


def test_a_changed_outputs_file_is_refused(command):
    outputs = [{"id": "q0", "answer": "wrong"}]
    command("--golds", str(write_jsonl("golds.jsonl", golds(2))), "--outputs", str(write_jsonl("out.jsonl", outputs)))
    write_jsonl("out.jsonl", [{"id": f"q{n}", "answer": f"answer {n}"} for n in range(2)])
    assert "the outputs file" in str(command("--retry-failed", "latest").exception)


CELL = """
from pathlib import Path

WORD, CONFIG, API_KEY, calls = "answer", {"top_k": 4}, "first", []

class Writer:
    def write(self, question):
        return question.replace("question", WORD)

writer = Writer()

def answer(question):
    calls.append((question, API_KEY))
    if question == "question 3" and Path("down").exists():
        raise KeyboardInterrupt
    return writer.write(question) if CONFIG["top_k"] else ""
"""


def stopped(pipeline):
    Path("down").touch()
    with pytest.raises(KeyboardInterrupt):
        evaluate(pipeline)
    Path("down").unlink()


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ('"answer"', '"reply"', True),
        ('"top_k": 4', '"top_k": 8', True),
        ("question.replace", "question.lower().replace", True),
        ('else ""', "else None", True),
        ('"first"', '"second"', False),
        ("writer = ", "unrelated = 1\n\nwriter = ", False),
    ],
)
def test_a_notebooks_cells_count_as_far_as_the_pipeline_uses_them(old, new, refused):
    notebook = {"__name__": "notebook"}
    exec(CELL, notebook)
    stopped(notebook["answer"])
    exec(CELL.replace(old, new), notebook)
    if refused:
        with pytest.raises(goldspan.BadInput, match="pipeline changed"):
            evaluate(notebook["answer"], resume="latest")
    summary = evaluate(notebook["answer"], resume="latest", allow_mixed_code=refused).summary
    assert (summary["items"]["reused"], bool(summary["mixed_code"])) == (3, refused)


def answer_with(word, question):
    if question == "question 3" and Path("down").exists():
        raise KeyboardInterrupt
    return word


@pytest.mark.parametrize("bind", [partial(partial, answer_with), lambda word: lambda q: answer_with(word, q)])
def test_what_is_bound_into_a_function_counts(bind):
    stopped(bind("yes"))
    with pytest.raises(goldspan.BadInput, match="pipeline changed"):
        evaluate(bind("no"), resume="latest")
    assert evaluate(bind("yes"), resume="latest").summary["mixed_code"] == []


def test_a_script_may_be_edited_to_resume_but_not_to_answer_otherwise():
    def run(cell, options=""):
        call = f"import goldspan\ngoldspan.evaluate(golds={golds(5)}, pipeline=answer, push=False{options})"
        Path("script.py").write_text(textwrap.dedent(cell) + call)
        return subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)

    Path("down").touch()
    run(CELL)
    Path("down").unlink()
    assert "definition WORD" in run(CELL.replace('"answer"', '"reply"'), ", resume='latest'").stderr
    assert run(CELL, ", resume='latest'").returncode == 0


READER = """
    import os
    from pathlib import Path

    KIND = "yaml"
    CONFIG = Path(f"config.{KIND}").read_text()

    def answer(question):
        Path("calls.txt").write_text(Path("calls.txt").read_text() + ".")
        Path("draft").write_text(Path("seen.json").read_text() + " ")
        os.replace("draft", "seen.json")
        for name in ("templates/" + "answer" + ".j" + "2", "prompt.txt", "large.txt", "api_key.txt"):
            Path(name).read_text()
        if question == "question 3" and Path("down").exists():
            raise OSError
        return question
"""
READ = ["config.yaml", "templates/answer.j2", "prompt.txt"]
OTHERS = ["calls.txt", "seen.json", "large.txt", "api_key.txt", "notes.txt"]


@pytest.fixture
def retry(command):
    """Retries the one failure of a pipeline that reads and writes files, which are all committed."""
    Path("templates").mkdir()
    for name in (*READ, *OTHERS, "down"):
        Path(name).write_text("x" * (300_000 if name == "large.txt" else 1))
    pipeline = write_module(READER, "shop_app")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@b.test"]
    for step in (["init"], ["add", "shop_app.py", *READ], ["commit", "-m", "Start"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    edit("config.yaml")
    command("--golds", str(write_jsonl("golds.jsonl", golds(5))), "--pipeline", pipeline)
    Path("down").unlink()
    return partial(command, "--retry-failed", "latest")


@pytest.mark.parametrize("name", READ)
def test_an_edited_prompt_or_setting_is_refused_by_name(retry, name):
    edit(name)
    assert f"began: file {name}." in str(retry().exception)


def test_files_that_are_written_large_keys_or_unread_are_no_mix(retry):
    for name in OTHERS:
        edit(name)
    assert retry().exit_code == 0
    assert not any("digests" in note for note in latest()["summary"]["notes"])


def test_a_prompt_that_a_notebook_reads_counts():
    notebook, cell = {"__name__": "notebook"}, CELL.replace("if CONFIG", "if open('prompt.txt').close() or CONFIG")
    Path("prompt.txt").write_text("Be brief.")
    exec(cell, notebook)
    stopped(notebook["answer"])
    edit("prompt.txt")
    with pytest.raises(goldspan.BadInput, match=r"file prompt\.txt"):
        evaluate(notebook["answer"], resume="latest")


def forget_digests():
    record = latest()
    del record["code"]
    Path(f".goldspan/runs/{record['run_id']}.json").write_text(json.dumps(record))


def test_a_run_without_digests_goes_on_with_a_warning_and_a_note(retry, caplog):
    forget_digests()
    for _ in range(2):
        assert retry().exit_code == 0
        assert any("could not be checked" in note for note in latest()["summary"]["notes"])
    assert "could not be checked" in caplog.text


@pytest.mark.parametrize(("name", "part"), [("shop_app.py", "module shop_app"), ("prompt.txt", "file prompt.txt")])
def test_a_run_without_digests_is_checked_against_its_commit(retry, name, part):
    forget_digests()
    edit(name)
    assert f"began: {part}." in str(retry().exception)
