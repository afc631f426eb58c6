"""`[gate]`: when a run counts as worse."""

from pydantic import Field

from goldspan.schemas.spec.section import Section


class GateSettings(Section):
    baseline: str | None = Field(None, description="A run, or a baseline file, to compare each run with.")
    scores: list[str] | None = Field(None, description="The gated scores. Default: the main score.")
    margin: float = Field(0.02, ge=0, le=1, description="A worsening up to this much is tolerated.")
    strict: bool = Field(False, description="Make `run` exit 4 on an inconclusive comparison.")
