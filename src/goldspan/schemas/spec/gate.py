"""`[gate]`: when a run counts as worse."""

from typing import Annotated

from pydantic import Field, field_validator

from goldspan.schemas.spec.section import Section, SpecPath


class GateSettings(Section):
    baseline: str | None = Field(
        None,
        min_length=1,
        description="What each run is compared with: a baseline file, a run, `latest` (the last accepted) or `off`.",
    )
    scores: list[str] | None = Field(
        None,
        min_length=1,
        description="The gated scores. Default: the main score, and those where lower is better are watched.",
    )
    margin: float = Field(0.02, ge=0, le=1, description="A worsening up to this much is tolerated.")
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, description="The worst mean allowed for each score: a floor, or where lower is better a ceiling."
    )
    strict: bool = Field(
        False, description="Make `run` exit 4 on every inconclusive verdict, not only an incomplete one."
    )
    junit: SpecPath | None = Field(None, description="Write the result here as JUnit XML.")
    markdown: SpecPath | None = Field(None, description="Write a summary for a pull request here.")

    @field_validator("baseline")
    @classmethod
    def _off(cls, baseline: str | None) -> str | None:
        return None if baseline == "off" else baseline
