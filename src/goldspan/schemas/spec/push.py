"""`[push]`: what the backends get."""

from pydantic import Field

from goldspan.schemas.records import HEADLINE_SCORES
from goldspan.schemas.spec.section import Section


class PushSettings(Section):
    deadline: float = Field(60, gt=0, description="Seconds without progress before a backend is given up.")
    scores: list[str] = Field(list(HEADLINE_SCORES), description="The scores that are pushed as scores.")
    content: bool = Field(True, description="False sends timings and scores without questions, documents or answers.")
    otlp: bool = Field(False, description="Also send spans to the collector at `OTEL_EXPORTER_OTLP_ENDPOINT`.")
