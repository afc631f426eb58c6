"""`[score]`: which scores are computed, and by what."""

from pydantic import Field, PositiveInt

from goldspan.schemas.spec.section import Section


class ScoreSettings(Section):
    k: list[PositiveInt] | None = Field(
        None,
        description="Cut-offs of the ranking scores. Default: `retrieval.top_k`, and 10 where results go that deep.",
    )
    use: list[str] | None = Field(
        None,
        description="Built-in names, and your own scorers as `module:function`. Default: all built-ins that apply.",
    )
    judge: str | None = Field(
        None, description="`openai:MODEL` to judge `correct` and `hallucination_rate`, in place of the keyless checks."
    )
    entailment: str = Field(
        "local",
        min_length=1,
        description="The model that reads rewordings: `local` (downloaded once), a folder, or `off` for words alone.",
    )
