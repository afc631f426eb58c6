"""`[service]`: how a pipeline behind a URL is called."""

from pydantic import Field

from goldspan.schemas.spec.section import Section


class ServiceSettings(Section):
    headers: dict[str, str] = Field({}, description="Header names, each with the environment variable that holds it.")
