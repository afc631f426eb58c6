"""`goldspan init`."""

from pathlib import Path

import yaml
from support.cli import goldspan, goldspan_json
from support.sums import Sums


def deployments(root):
    return yaml.safe_load(Path(root, "deployments/prefect.yaml").read_text(encoding="utf-8"))["deployments"]


def test_a_new_project_runs_and_its_deployments_name_its_store():
    root = Path("new: é #1").resolve()
    assert "Next: cd 'new: é #1' && goldspan run" in goldspan("init", root.name).stdout

    assert goldspan_json("run", "--set", "retrieval.method=bm25", cwd=root)["items"]["ok"] >= 50
    assert {entry["parameters"]["store"] for entry in deployments(root)} == {str(root / ".goldspan")}


def test_nothing_is_overwritten():
    written = goldspan_json("init")["written"]
    for name in ("golds/otel/golds.jsonl", "deployments/prefect.yaml"):
        Path(name).write_text("mine")
    Path("golds/otel/corpus/logs.md").unlink()

    again = goldspan_json("init")
    assert again["written"] == ["golds/otel/corpus/logs.md"]
    assert sorted(again["written"] + again["kept"]) == sorted(written)
    assert Path("golds/otel/golds.jsonl").read_text() == Path("deployments/prefect.yaml").read_text() == "mine"


def test_a_project_with_its_own_spec_gets_only_deployments_on_its_schedule():
    Sums(".", spec='[schedule]\ncron = "0 5 * * 1"\ntimezone = "Asia/Tokyo"\n')

    assert goldspan_json("init", "--store", "elsewhere")["written"] == ["deployments/prefect.yaml"]
    nightly = deployments(".")[0]
    assert nightly["schedules"] == [{"cron": "0 5 * * 1", "timezone": "Asia/Tokyo"}]
    assert nightly["parameters"]["store"] == str(Path("elsewhere").resolve())


def test_a_file_in_place_of_the_folder_is_bad_input():
    Path("taken").touch()
    assert "Cannot write" in goldspan("init", "taken", code=2).stderr
