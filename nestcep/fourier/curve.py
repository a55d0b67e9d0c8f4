"""A periodic series, and reading one from a file."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.numerics import harmonics
from nestcep.readers import (
    BAND,
    MAGNITUDE_NAMES,
    VELOCITY_NAMES,
    FileSpec,
    Quantity,
    Series,
    column_for,
    open_table,
    read_series,
)

VALUE = Quantity("value", ("value", *MAGNITUDE_NAMES, *VELOCITY_NAMES, "vmag", "flux", "y"))
MAGNITUDE = re.compile(r"mag(nitude)?(?![a-z])", re.IGNORECASE)
MAX_ORDER = 30


@dataclass(frozen=True)
class Curve:
    """Phase is counted from the first time. A blank error is the median one, or else a tenth of the values' spread.

    Values whose `unit` is "mag" are drawn with the bright end up.
    """

    name: str
    series: Series
    period: float
    unit: str = ""

    def __post_init__(self) -> None:
        if not 0 < self.period < np.inf:
            raise InputError(f"the period must be positive, not {self.period}.")
        if not len(self.series) or not self.highest_order or not np.ptp(self.series.value):
            raise InputError(
                f"{self.series.origin}: too few rows. A curve needs 4 different values at different phases."
            )

    def angle(self, time: np.ndarray) -> np.ndarray:
        return 2 * np.pi * ((time - self.series.time.min()) / self.period % 1)

    @cached_property
    def highest_order(self) -> int:
        return harmonics.highest_order(self.angle(self.series.time), MAX_ORDER)

    @cached_property
    def errors(self) -> np.ndarray:
        stated = self.series.error[~np.isnan(self.series.error)]
        return np.nan_to_num(self.series.error, nan=np.median(stated) if len(stated) else 0.1 * self.series.value.std())


def read_curve(path: Path, period: float, column: str | None = None, band: str | None = None) -> Curve:
    spec = FileSpec(path=str(path), columns={"value": int(column) if column.isdigit() else column} if column else {})
    table = open_table(spec, Path(), VALUE)
    if (bands := table.find(BAND)) is not None:
        if band is not None:
            table = table.where({table.names[bands]: band})
        elif len(present := sorted({cell.upper() for cell in table.cells[:, bands]})) > 1:
            raise table.error(f"the file holds several bands ({', '.join(present)}). Choose one with --band.")
    elif band is not None:
        raise table.error("--band needs a band column. For a column per band, use --column.")
    if column is None and table.names and table.find(VALUE.aliases) is None:
        raise table.error(f"no column of values among {', '.join(table.names)}. Name it with --column.")
    series = read_series(table, spec, VALUE, wide=column is not None).series
    if not table.names or (at := column_for(table, spec, "value", VALUE.aliases)) is None:
        return Curve(path.stem, series, period)
    return Curve(path.stem, series, period, table.unit(at) or ("mag" if MAGNITUDE.search(table.names[at]) else ""))
