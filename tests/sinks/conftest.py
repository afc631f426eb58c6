from contextlib import ExitStack

import pytest
from support import servers


@pytest.fixture(scope="session")
def mlflow_url(tmp_path_factory):
    with servers.mlflow_server(tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture(scope="session")
def phoenix_url(tmp_path_factory):
    with servers.phoenix_server(tmp_path_factory.mktemp("phoenix")) as url:
        yield url


@pytest.fixture
def start(request, monkeypatch):
    """Start a backend by its name, and switch it on in the environment."""
    with ExitStack() as running:

        def start(name):
            backend = running.enter_context(_make(name, request))
            for variable, value in backend.env.items():
                monkeypatch.setenv(variable, value)
            return backend

        yield start


@pytest.fixture
def backend(request, start):
    return start(request.param)


def _make(name, request):
    from support.backends import acruxcore, langfuse, logs, real

    def opik():
        from support.backends.opik import Opik

        return Opik()

    return {
        "langfuse": langfuse.Langfuse,
        "langfuse-4.59": lambda: langfuse.Langfuse("4.59.0"),
        "mlflow": lambda: real.Mlflow(request.getfixturevalue("mlflow_url")),
        "phoenix": lambda: real.Phoenix(request.getfixturevalue("phoenix_url")),
        "opik": opik,
        "acruxcore": acruxcore.AcruxCore,
        "acruxcore-older": lambda: acruxcore.AcruxCore(older=True),
        "helicone": logs.Helicone,
        "otlp": logs.Collector,
    }[name]()
