"""`[score]`: which scores are computed, and by what."""

from pydantic import Field, PositiveInt

from goldspan.schemas.spec.section import Section


class ScoreSettings(Section):
    k: list[PositiveInt] | None = Field(None, description="Cut-offs of the ranking scores.")
    use: list[str] | None = Field(None, description="Built-in names and `module:function`. Default: all that apply.")
    judge: str | None = Field(None, description="`openai:MODEL` to judge `correct` and `hallucination_rate`.")
