"""What every table of the spec shares."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    """A table of the spec. Each field's description goes into the generated reference."""

    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)


def spec_folder(info: ValidationInfo) -> Path:
    """The folder that relative paths start from: the spec file's, or else the working directory."""
    folder: Path = (info.context or {}).get("root") or Path.cwd()
    return folder


def _absolute(path: Path, info: ValidationInfo) -> Path:
    return (spec_folder(info) / path.expanduser()).resolve()


SpecPath = Annotated[Path, AfterValidator(_absolute)]
