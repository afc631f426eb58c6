"""The pages: one HTML file for a run, and the same pages live. Importing this loads none of their code."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.routing import BaseRoute

    from goldspan.schemas.spec import Spec
    from goldspan.store import Store

__all__ = ["routes"]


def routes(store: Store, spec: Spec) -> list[BaseRoute]:
    """The routes of the live pages, to mount at the root. The store need not exist yet."""
    from goldspan.web.pages.site import Site

    return Site(store, spec).routes()
