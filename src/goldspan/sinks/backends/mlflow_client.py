"""MLflow's REST client, on a link. Importing this module imports MLflow."""

# mypy: allow-untyped-calls

import os
from pathlib import Path
from typing import Any

import orjson

from goldspan.sinks.link import Link, PushError

# MLflow reads both as it is imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")

from mlflow import entities
from mlflow.exceptions import RestException
from mlflow.protos.service_pb2 import CreateDataset, CreateExperiment, CreateRun
from mlflow.store.tracking.rest_store import RestStore
from mlflow.utils.proto_json_utils import parse_dict

__all__ = ["Client", "entities", "open_database"]


class Client(RestStore):
    """`MlflowClient` takes its keys and retries from the environment of the moment, and repeats a create blindly."""

    def __init__(self, link: Link) -> None:
        super().__init__(None)
        self._link = link

    def _validate_workspace_support_if_specified(self) -> None:
        """The workspace is a header of the link, and the server checks it."""

    def _call_endpoint(
        self,
        api: Any,
        json_body: str | None = None,
        endpoint: str | None = None,
        retry_timeout_seconds: Any = None,
        response_proto: Any = None,
    ) -> Any:
        path, method = (self._V3_METHOD_TO_INFO if api in self._V3_APIS else self._METHOD_TO_INFO)[api]
        fields = orjson.loads(json_body) if json_body else None
        sent: dict[str, Any] = {"params": fields} if method == "GET" else {"body": fields}
        once = api in (CreateRun, CreateDataset, CreateExperiment)
        try:
            reply = self._link.call(method, endpoint or path, once=once, **sent)
        except PushError as error:
            if error.status == 404 and "RESOURCE_DOES_NOT_EXIST" in str(error):
                raise RestException({"error_code": "RESOURCE_DOES_NOT_EXIST", "message": str(error)}) from None
            raise
        message = response_proto or api.Response()
        parse_dict(reply, message)
        return message


def open_database(uri: str) -> Any:
    """The store behind a URI such as `sqlite:///mlflow.db`, which has the client's methods."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    return SqlAlchemyStore(uri, str(Path("mlruns").absolute()))
