"""Settings files in TOML, checked by pydantic, with errors that name the line."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, RootModel, ValidationError, model_validator

from nestcep import priors
from nestcep.errors import InputError, unknown
from nestcep.readers.formats import read_text

FAMILIES: dict[str, Any] = {
    "uniform": priors.Uniform,
    "log_uniform": priors.LogUniform,
    "modified_jeffreys": priors.ModifiedJeffreys,
    "normal": priors.Normal,
    "log_normal": priors.LogNormal,
    "truncated_normal": priors.TruncatedNormal,
    "rayleigh": priors.Rayleigh,
}


class Section(BaseModel):
    """A table of settings whose keys may be in any letter case. A misspelt key gets a suggestion."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for name in data:
            if name.lower() not in cls.model_fields:
                raise ValueError(unknown("key", name, cls.model_fields))
        return {name.lower(): value for name, value in data.items()}


class PriorSpec(RootModel[dict[str, list[float]]]):
    """A prior as a settings file writes it: `{ normal = [0, 1] }`."""

    @model_validator(mode="after")
    def _valid(self) -> "PriorSpec":
        self.build()
        return self

    def build(self) -> priors.Prior:
        if len(self.root) != 1:
            raise ValueError("a prior has one family, such as { normal = [0, 1] }.")
        ((family, arguments),) = self.root.items()
        if family not in FAMILIES:
            raise ValueError(unknown("prior", family, FAMILIES))
        try:
            return FAMILIES[family](*arguments)
        except TypeError:
            raise ValueError(f"the {family} prior does not take {len(arguments)} number(s).") from None


S = TypeVar("S", bound=Section)


def validate(section: type[S], data: dict[str, Any], origin: str, text: str = "") -> S:
    """`data` as a `section`. Errors name the `origin`, and the line if the file's `text` is given."""
    try:
        return section.model_validate(data)
    except ValidationError as failure:
        # Of a union's complaints, the one from our own checks says most.
        error = max(failure.errors(), key=lambda e: (e["type"] == "value_error", len(e["loc"])))
    message = error["msg"].removeprefix("Value error, ")
    keys = [part for part in error["loc"] if isinstance(part, str) and re.fullmatch(r"[a-z_0-9]+", part)]
    keys = [part for part in keys if part not in ("str", "int", "float", "bool")]
    if error["type"] == "missing":
        raise InputError(f"{origin}: the key {'.'.join(keys)!r} is missing. Add a line '{keys[-1]} = …'.")
    culprit = re.match(r"unknown key '(.*?)'", message)
    line = find_line(text, [*keys, culprit[1]] if culprit else keys)
    where = f"{origin}{line}: {'.'.join(keys)}" if keys else f"{origin}{line}"
    raise InputError(f"{where}: {message.rstrip('.')}" + ("" if culprit else "."))


def find_line(text: str, keys: list[str]) -> str:
    """', line N' for the innermost of the nested `keys` that the text has."""
    position = None
    for name in keys:
        pattern = re.compile(rf"^[^#\n]*?(?<![\w\"/.])({re.escape(name)})\s*[=\]]", re.MULTILINE | re.IGNORECASE)
        if match := pattern.search(text, position or 0):
            position = match.start()
    return "" if position is None else f", line {text.count(chr(10), 0, position) + 1}"


def read_config(path: Path, section: type[S]) -> tuple[S, str]:
    """The settings in a TOML file, and its text."""
    text = read_text(path)
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path}: not valid TOML: {error}. Lines look like: period = 5.37, or name = "T Mon"'
        ) from None
    return validate(section, data, str(path), text), text
