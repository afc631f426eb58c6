import resource
import subprocess
from pathlib import Path

import pytest
from support.cli import COMMAND, goldspan, write_jsonl
from support.pipelines import evaluate, golds, right, write_module

import goldspan as package


@pytest.mark.parametrize("url", ["s3://bucket/x", Path("gs://bucket"), "https://host.test/x", "file:///x", "az://"])
def test_a_url_is_no_store(url, monkeypatch):
    for use in (lambda: evaluate(right, store=url), lambda: package.register(store=url), lambda: package.connect(url)):
        with pytest.raises(package.BadInput, match="not a URL"):
            use()
    monkeypatch.setenv("GOLDSPAN_STORE", str(url))
    with pytest.raises(package.BadInput, match="not a URL"):
        evaluate(right)
    assert not list(Path().iterdir())


def test_the_option_refuses_a_url_too():
    assert "not a URL (s3://)" in goldspan("runs", "--store", "s3://bucket/x", code=2).stderr


def run_with_room_for(size):
    """A limit on the size of a file makes writes fail as a full disk does."""
    write_jsonl("golds.jsonl", golds(1))
    command = [*COMMAND, "run", "--golds", "golds.jsonl", "--pipeline", write_module("answer = str.upper")]

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return subprocess.run([*command, "--name", "n" * 9000], capture_output=True, text=True, preexec_fn=limit)


@pytest.mark.parametrize("size", [100, 500, 20_000])
def test_a_disk_too_full_for_a_new_store_is_called_full(size):
    done = run_with_room_for(size)
    assert done.returncode == 3 and "disk is full" in done.stderr and "Traceback" not in done.stderr
    assert not list(Path().rglob("*.tmp*"))
    assert evaluate(right).exit_code == 0


def test_a_disk_too_full_for_a_runs_record_is_called_full():
    evaluate(right)
    done = run_with_room_for(8000)
    assert done.returncode == 3 and "disk is full" in done.stderr and "No such file" not in done.stderr
