"""Templates to HTML. A page carries its own styles and script, and its policy admits those and nothing else."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import orjson
from heroicons.jinja import heroicon_mini
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from goldspan.metrics import CAUSES
from goldspan.schemas.spans import SpanType
from goldspan.web.pages import wording

TYPE_ICONS: dict[SpanType, str] = {
    "agent": "cpu-chip", "chain": "link", "workflow": "rectangle-group", "task": "clipboard-document-check",
    "tool": "wrench", "llm": "sparkles", "embedding": "cube-transparent", "retrieval": "magnifying-glass",
    "reranker": "arrows-up-down", "guardrail": "shield-check", "evaluator": "scale", "parser": "code-bracket",
    "memory": "circle-stack", "prompt": "chat-bubble-bottom-center-text", "decision": "share", "event": "bolt",
    "other": "ellipsis-horizontal-circle",
}  # fmt: skip
# A file holds many traces, so it takes only this many spans of each, and this many characters of each text.
FILE_SPANS, _FILE_TEXT = 50, 600


def render(template: str, *, live: bool, **context: Any) -> str:
    """`live` pages are served, and link to one another; the others stand alone in a file."""
    return _environment().get_template(f"{template}.html").render(live=live, **context)


@cache
def policy(live: bool) -> str:
    """The Content-Security-Policy."""
    style, script = (f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'" for text in _assets())
    reach = "connect-src 'self'; form-action 'self'" if live else "form-action 'none'"
    return f"default-src 'none'; style-src {style}; script-src {script}; img-src data:; base-uri 'none'; {reach}"


@cache
def _assets() -> tuple[Markup, Markup]:
    def joined(*names: str) -> Markup:
        return Markup("\n".join((files(__package__) / "static" / name).read_text("utf-8") for name in names))

    return joined("base.css", "item.css"), joined("page.js", "items.js", "review.js")


@cache
def _icon(name: str, classes: str = "") -> str:
    return heroicon_mini(name, size=16, **{"class": f"icon {classes}".strip()})


def _script_json(value: Any) -> Markup:
    # With no "<" in it, nothing can end the element that holds it.
    return Markup(orjson.dumps(value).replace(b"<", rb"\u003c").decode())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        assets=_assets,
        policy=policy,
        icon=_icon,
        TYPE_ICONS=TYPE_ICONS,
        FILE_LIMITS=(FILE_SPANS, _FILE_TEXT),
        CAUSES=CAUSES,
    )
    environment.filters.update({name: getattr(wording, name) for name in wording.__all__}, script_json=_script_json)
    return environment
