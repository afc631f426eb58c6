"""`[schedule]`: when the nightly deployment runs."""

from pydantic import Field

from goldspan.schemas.spec.section import Section


class ScheduleSettings(Section):
    cron: str = Field("0 2 * * *", description="When `evaluate/nightly` runs.")
