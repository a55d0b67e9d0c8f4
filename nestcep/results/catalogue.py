"""The results of many analyses, as plain data for one table and one index page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nestcep.results.presentation import Chart, Listing

FAILED = "failed"
# A table, as each column's values and unit by name. None is a missing value.
Columns = dict[str, tuple[list[Any], str]]


@dataclass(frozen=True)
class Entry:
    """One analysis: `averaged` is as in its JSON. One that failed has only a name, and its `message`.

    The page and the LaTeX table leave out the averages that `details` lists under "not_to_quote".
    """

    name: str
    verdict: str
    folder: str = ""
    message: str = ""
    averaged: dict[str, dict[str, Any]] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Catalogue:
    """`quantities` names the averages to tabulate, after each entry's `leading` columns, which may have
    `leading_units`. `meta` goes into the table's header. Each of the further `tables` becomes an ECSV file of that
    name."""

    entries: list[Entry]
    quantities: Sequence[str]
    leading: list[dict[str, Any]]
    leading_units: dict[str, str]
    listings: list[Listing]
    charts: list[Chart]
    meta: dict[str, Any]
    tables: dict[str, Columns] = field(default_factory=dict)

    @property
    def units(self) -> dict[str, str]:
        """The unit of each of the `quantities` that any entry has."""
        return {name: e.averaged[name]["unit"] for name in self.quantities for e in self.entries if name in e.averaged}
