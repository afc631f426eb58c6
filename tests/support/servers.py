"""Real MLflow and Phoenix servers on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from filelock import FileLock

# Phoenix's pins clash with the project's, and it crashes on opentelemetry-sdk 1.46.
PHOENIX_PACKAGES = ("arize-phoenix==20.26.1", "opentelemetry-sdk<1.46")
PHOENIX_HOME = Path(__file__).parents[2] / ".ci" / "phoenix"
# Phoenix binds its gRPC port on every interface, and has no setting for that.
PHOENIX_WITHOUT_GRPC = """
from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main

configure = GrpcServer.__init__
GrpcServer.__init__ = lambda self, *given, **options: configure(self, *given, **options | {"disabled": True})
main()
"""
START_SECONDS = 240


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def mlflow_server(folder):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    settings = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    return _serving([*command, f"--backend-store-uri=sqlite:///{folder}/mlflow.db"], settings, folder, port, "/health")


def phoenix_server(folder):
    port = free_port()
    settings = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    return _serving([_phoenix_python(), "-c", PHOENIX_WITHOUT_GRPC, "serve"], settings, folder, port, "/healthz")


def _phoenix_python():
    python, stamp, wanted = PHOENIX_HOME / "bin" / "python", PHOENIX_HOME / "installed.txt", str(PHOENIX_PACKAGES)
    PHOENIX_HOME.mkdir(parents=True, exist_ok=True)
    with FileLock(PHOENIX_HOME / "install.lock"):
        if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
            subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, PHOENIX_HOME], check=True)
            subprocess.run(["uv", "pip", "install", "-q", "-p", python, *PHOENIX_PACKAGES], check=True)
            stamp.write_text(wanted)
    return python


@contextmanager
def _serving(command, settings, folder, port, health):
    url, log = f"http://127.0.0.1:{port}", Path(folder) / "server.log"
    environment = os.environ | {"DO_NOT_TRACK": "1"} | settings
    with log.open("w") as file:
        server = subprocess.Popen(command, env=environment, cwd=folder, stdout=file, stderr=file, process_group=0)
    try:
        limit = time.monotonic() + START_SECONDS
        while not _answers(url + health):
            assert server.poll() is None and time.monotonic() < limit, log.read_text()[-3000:]
            time.sleep(0.2)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(url):
    try:
        return httpx.get(url, verify=False).is_success
    except httpx.TransportError:
        return False
