"""The deployments, on a work pool and under `goldspan schedule`."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from support.cli import COMMAND, goldspan
from support.processes import free_port, running, wait_until
from support.sums import Sums

from goldspan.flows.deployments import FILE, prefect_yaml
from goldspan.tasks.project import load_spec

pytestmark = pytest.mark.xdist_group("prefect")

CHECKOUT = Path(__file__).parents[2]
NAMES = ["evaluate/nightly", "evaluate/on-demand", "sweep/on-demand", "rescore/on-demand", "push/hourly"]
KEY = "sk-test-0123456789"


def test_the_committed_file_is_the_generated_one():
    # To write it again: python -m goldspan.flows.deployments > deployments/prefect.yaml
    assert (CHECKOUT / FILE).read_text() == prefect_yaml(load_spec(CHECKOUT).schedule)


def test_a_worker_elsewhere_runs_the_committed_deployments_into_the_projects_store(server):
    project = Sums("my project")
    shutil.copytree(CHECKOUT / "deployments", project.root / "deployments")
    server.cli("work-pool", "create", "goldspan", "--type", "process")
    server.cli("--no-prompt", "deploy", "--prefect-file", FILE, "--all", cwd=project.root)

    registered = [server.get(f"deployments/name/{name}") for name in NAMES]
    assert {deployment["parameters"]["store"] for deployment in registered} == {str(project.store)}
    assert registered[0]["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
    assert registered[0]["parameter_openapi_schema"]["properties"]["push"]["type"] == "boolean"
    worker = [*server.command, "worker", "start", "--pool", "goldspan"]
    with running(worker, "log", {"PREFECT_WORKER_QUERY_SECONDS": "1"}):
        server.cli("deployment", "run", "evaluate/nightly", "--watch", "--watch-interval", "1")
    assert project.sql("select status from runs") == [("complete",)]


@pytest.fixture(scope="module")
def served(started_server, tmp_path_factory):
    """`goldspan schedule`, with an MLflow server that is down."""
    home = tmp_path_factory.mktemp("served")
    project = Sums(home / "project", spec="run.concurrency = 1\npush.deadline = 1\n")
    env = started_server.env | {
        "PREFECT_HOME": str(home),
        "MYAPP_API_KEY": KEY,
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{free_port()}",
    }
    with running([*COMMAND, "schedule", project.root, "--cron", "0 0 29 2 *"], home / "log", env, cwd=home):
        wait_until(lambda: "prefect deployment run evaluate/nightly" in (home / "log").read_text())
        yield project


def retry(server, flow_run):
    server.post(f"flow_runs/{flow_run['id']}/set_state", state={"type": "SCHEDULED", "name": "AwaitingRetry"})
    return server.ended(flow_run)


def test_retries_resume_a_stopped_run_and_then_call_only_its_failed_items(server, served):
    spec = served.root / "goldspan.toml"
    uncapped = spec.read_text()
    spec.write_text(f"{uncapped}run.max_cost = 0.095\n")
    flow_run = server.start("evaluate/on-demand", push=False)
    assert "run.max_cost" in server.ended(flow_run)["message"]

    spec.write_text(uncapped)
    served.order(fail=15)
    state = retry(server, flow_run)
    assert (state["type"], served.asked) == ("FAILED", list(range(20)))
    assert "5 of 20 items failed" in state["message"]

    served.order()
    assert retry(server, flow_run)["type"] == "COMPLETED"
    assert served.asked == sorted([*range(20), *range(15, 20)])
    assert served.sql("select status from runs order by run_id") == [("invalid",), ("complete",)]
    told = json.dumps([state, server.logs(flow_run), server.of(flow_run, "artifacts")])
    assert "refused the key" in told and KEY not in told


def test_a_sweep_is_ranked_and_a_backend_that_is_down_fails_no_flow_run(server, served):
    sweep = server.start("sweep/on-demand", grid={"run.repeats": [1, 2]}, push=False)
    assert server.ended(sweep)["type"] == "COMPLETED"
    [ranking] = [artifact for artifact in server.of(sweep, "artifacts") if artifact["type"] == "table"]
    assert [row["mean"] for row in json.loads(ranking["data"])] == [0.75, 0.75]

    calls = len(served.calls)
    rescore = server.start("rescore/on-demand", name="again", settings={"score.use": ["tasks:is_short"]})
    assert server.ended(rescore)["type"] == "COMPLETED"
    scored = "select distinct scores.name from scores join runs using (run_id) where runs.name = 'again'"
    assert (served.sql(scored), len(served.calls)) == ([("is_short",)], calls)

    state = server.ended(server.start("push/hourly"))
    assert (state["type"], state["message"]) == ("COMPLETED", "0 done, 1 still pending.")


def test_an_interval_fires_by_itself_and_its_runs_do_not_pile_up(server):
    project = Sums(".")
    project.order(hold=0)

    def states():
        return [flow_run["state_type"] for flow_run in server.flow_runs(project.store)]

    with running([*COMMAND, "schedule", "--interval", 4], "log") as process:
        wait_until(lambda: project.calls and "CANCELLED" in states())
        assert project.sql("select status from runs") == [("running",)]
        project.release()
        wait_until(lambda: "COMPLETED" in states())
        process.send_signal(signal.SIGTERM)
        assert process.wait(100) == 0
    assert server.get("deployments/name/evaluate/nightly")["paused"]
    assert project.sql("select status from runs order by run_id")[0] == ("complete",)


def test_a_bad_cron_is_refused_before_a_server_starts():
    assert "schedule.cron: 'nightly' is not valid" in goldspan("schedule", "--cron", "nightly", code=2).stderr
