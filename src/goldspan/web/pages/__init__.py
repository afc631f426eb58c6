"""The pages: one HTML file for a run, and the same pages live."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import BaseRoute, Route

from goldspan.schemas.spec import Spec
from goldspan.store import Store, runs

__all__ = ["routes"]


def routes(store: Store, spec: Spec) -> list[BaseRoute]:
    def home(request: Request) -> PlainTextResponse:
        return PlainTextResponse("\n".join(runs.run_ids(store)))

    return [Route("/", home)]
