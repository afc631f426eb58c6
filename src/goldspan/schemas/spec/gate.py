"""`[gate]`: when a run counts as worse."""

from typing import Annotated

from pydantic import Field

from goldspan.schemas.spec.section import Section, SpecPath


class GateSettings(Section):
    baseline: str | None = Field(
        None,
        min_length=1,
        description="What each run is compared with: a baseline file, a run, or `latest` for the run before.",
    )
    scores: list[str] | None = Field(
        None,
        min_length=1,
        description="The gated scores. Default: the main score, with `hallucination_rate` watched for a regression.",
    )
    margin: float = Field(0.02, ge=0, le=1, description="A worsening up to this much is tolerated.")
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, description="The worst mean allowed for each score: a floor, or for `hallucination_rate` a ceiling."
    )
    strict: bool = Field(False, description="Make `run` exit 4 on an inconclusive comparison.")
    junit: SpecPath | None = Field(None, description="Write the result here as JUnit XML.")
    markdown: SpecPath | None = Field(None, description="Write a summary for a pull request here.")
