"""The user's settings for reading files, which are the same in every command."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, model_validator

from nestcep.readers.clocks import zero_point_of
from nestcep.readers.config import Section


def _checked(time_format: str) -> str:
    zero_point_of(time_format)
    return time_format


def _as_texts(values: Any) -> list[str]:
    values = values if isinstance(values, list | tuple) else [values]
    return [str(value).lower() if isinstance(value, bool) else str(value) for value in values]


TimeFormat = Annotated[str, AfterValidator(_checked)]
Texts = Annotated[list[str], BeforeValidator(_as_texts)]


class Layout(Section):
    """How to read all the files of a run. docs/input-files.md describes each key.

    `time_format` is one for all the files, or one for each of some files by name.
    """

    columns: dict[str, int | str] = {}  # noqa: RUF012
    where: dict[str, Texts] = {}  # noqa: RUF012
    ignore: Texts = []  # noqa: RUF012
    unit: str | None = None
    error_unit: str | None = None
    time_format: TimeFormat | dict[str, TimeFormat] | None = None


class FileSpec(Layout):
    """A data file and how to read it. A bare path will do for a file that explains itself.

    `unit` and `time_format` override what the file states. Their `default_` forms hold where it states nothing.
    """

    path: str
    band: str | None = None
    source: str | None = None
    time_format: TimeFormat | None = None
    default_unit: str | None = None
    default_time_format: TimeFormat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        return {"path": str(data)} if isinstance(data, str | Path) else data
