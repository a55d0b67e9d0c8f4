"""The options that several commands share."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from nestcep.errors import InputError

PATH = click.Path(path_type=Path)
Function = Callable[..., Any]


def _with_options(command: Function, options: Sequence[Callable[[Function], Function]]) -> Function:
    for option in reversed(options):
        command = option(command)
    return command


def sampling_options(command: Function) -> Function:
    engines = click.Choice(["dynesty", "ultranest"], False)
    options = [
        click.option("--out", type=PATH, metavar="DIR", help="Folder for the results.  [default: nestcep-out/NAME]"),
        click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Random seed.  [default: 0]"),
        click.option("--engine", type=engines, default="dynesty", show_default=True),
        click.option("--jobs", type=click.IntRange(1), metavar="N", help="Local processes.  [default: all cores]"),
        click.option(
            "--spread",
            type=click.Choice(["models", "points"], False),
            default="models",
            help="What the processes or ranks share out.  [default: models]",
        ),
        click.option("--check", "checks", multiple=True, metavar="NAME", help="One more estimator or score, or 'all'."),
        click.option(
            "--target-error", type=float, metavar="X", help="Largest verified error of ln Z.  [default: 0.05]"
        ),
        click.option("--max-calls", type=int, metavar="N", help="The most likelihood calls for each model."),
        click.option("--quick", is_flag=True, help="Only rank the models by AIC and BIC; no sampling."),
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line, not the summary."),
    ]
    return _with_options(command, options)


def reading_options(command: Function) -> Function:
    """The options for reading files. The command gets those that were given as `layout`, in a config file's form."""

    @wraps(command)
    def with_layout(
        column: Sequence[str],
        where: Sequence[str],
        ignore: Sequence[str],
        time_format: Sequence[str],
        unit: str | None,
        error_unit: str | None,
        **others: Any,
    ) -> Any:
        layout = {"columns": _columns(column), "where": _filters(where), "ignore": list(ignore), "unit": unit}
        layout |= {"error_unit": error_unit, "time_format": _time_format(time_format)}
        return command(layout={name: value for name, value in layout.items() if value}, **others)

    options = [
        click.option(
            "--column",
            multiple=True,
            metavar="ROLE=NAME",
            help="The name or number of the column of the time, value, error, source, band or star.",
        ),
        click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Use only the rows with this value."),
        click.option("--ignore", multiple=True, metavar="COLUMN", help="A column of flags or labels to pass over."),
        click.option(
            "--time-format",
            multiple=True,
            metavar="[FILE=]FORMAT",
            help="What times count from: JD, MJD, BTJD, BKJD, Gaia, or JD-N for any number N.",
        ),
        click.option("--unit", metavar="UNIT", help="Of the values, in files that do not state it."),
        click.option("--error-unit", metavar="UNIT", help="Of the errors, if it is not that of the values."),
    ]
    return _with_options(with_layout, options)


def _columns(choices: Sequence[str]) -> dict[str, str]:
    """A name with no role is that of the values."""
    pairs = (choice.partition("=") if "=" in choice else ("value", "=", choice) for choice in choices)
    return {role.strip().lower(): name.strip() for role, _, name in pairs}


def _filters(choices: Sequence[str]) -> dict[str, list[str]]:
    """A column that is named twice may have either value."""
    filters: dict[str, list[str]] = {}
    for choice in choices:
        name, equals, value = choice.partition("=")
        if not equals or name.endswith(("!", "<", ">")):
            raise InputError(f"--where takes COLUMN=VALUE, not {choice!r}. Repeat it to allow several values.")
        filters.setdefault(name.strip(), []).append(value.strip())
    return filters


def _time_format(choices: Sequence[str]) -> str | dict[str, str]:
    """One format for all the files, or each named file's."""
    if len(choices) == 1 and "=" not in choices[0]:
        return choices[0]
    if not all("=" in choice for choice in choices):
        raise InputError("give --time-format once for all the files, or as FILE=FORMAT for each that needs it.")
    return {name: time_format for name, _, time_format in (choice.rpartition("=") for choice in choices)}
