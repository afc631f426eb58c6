import httpx
import pytest
from support.openai_server import OpenAIServer
from support.traces import serving


@pytest.fixture(scope="session")
def model():
    with OpenAIServer(reply="five working days") as server:
        yield server


@pytest.fixture(scope="session")
def server(tmp_path_factory, model):
    """A real `goldspan serve`, whose gateway leads to `model`."""
    store = tmp_path_factory.mktemp("served") / "store"
    with serving(store, "--upstream", model.url) as served, httpx.Client(base_url=served.url, timeout=60) as client:
        client.get("/v1/traces")
        served.http = client
        yield served
