"""The server: its routes, its socket and its life."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware

from goldspan.schemas.errors import BadInput
from goldspan.schemas.spec import Spec
from goldspan.store import Store
from goldspan.web import pages
from goldspan.web.guard import Guard, is_loopback


def create_app(store: Store, spec: Spec, *, token: str | None = None, upstream: str | None = None) -> Starlette:
    store.create()
    return Starlette(routes=pages.routes(store, spec), middleware=[Middleware(Guard, token)])


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if not token and not is_loopback(host):
        raise BadInput(f"Other machines could reach {host or 'this address'}. Set GOLDSPAN_TOKEN, or leave --host out.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from None


def run(app: Starlette, listener: socket.socket, ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `ready` is told the address."""
    host, port = listener.getsockname()[:2]
    ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    # The access log would show a token that was given in the address.
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])
