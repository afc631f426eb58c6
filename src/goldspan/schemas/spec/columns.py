"""`[columns]`: which column of a gold file means what."""

from pydantic import Field

from goldspan.schemas.spec.section import Section


class Columns(Section):
    id: str | None = Field(None, description="The column of ids.")
    input: str | None = Field(None, description="The column of questions.")
    expected: str | None = Field(None, description="The column of true answers.")
