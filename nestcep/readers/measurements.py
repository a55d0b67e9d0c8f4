"""From a table to a series."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from nestcep.readers.bad_rows import drop_bad_rows
from nestcep.readers.clocks import Clock, read_clock, read_times
from nestcep.readers.columns import Columns, Quantity, find_columns
from nestcep.readers.labels import check_unused, read_sources
from nestcep.readers.layout import FileSpec
from nestcep.readers.record import Record
from nestcep.readers.series import MAX_ROWS, Series
from nestcep.readers.table import Table
from nestcep.readers.units import Units, find_units

# Values cannot scatter this many times less than their errors. A column with no name gets less benefit of the doubt.
TOO_QUIET, TOO_QUIET_UNNAMED = 10, 3
# A column is a second measurement if it follows the values with this rank correlation, and this share of their range.
# True errors may follow the values too, but over a far smaller range.
FOLLOWING_CORRELATION, FOLLOWING_SHARE = 0.9, 0.2
# With fewer rows than this, chance could make true errors fail those two tests.
FEWEST_TESTED = 10


@dataclass(frozen=True)
class Reading:
    """A series from one file, with its times as the file counts them. `table` holds the rows that were kept.

    `passed_over` names the unused columns that group the rows, and `notes` are for the user.
    """

    series: Series
    clock: Clock
    table: Table
    columns: Columns
    units: Units
    passed_over: list[str]
    notes: list[str]

    def drop(self, rows: np.ndarray, reason: str) -> "Reading":
        """This reading without the rows that a mask marks, which its record lists under the `reason`."""
        return replace(self, series=self.series.take(~rows), table=self.table.drop(rows, reason))

    def record(self, band: str = "") -> Record:
        table = self.table
        return Record(
            file=str(table.path),
            archive=table.archive,
            band=band,
            columns={role: None if at is None else table.name(at) for role, at in vars(self.columns).items()},
            passed_over=self.passed_over,
            unit=self.units.value,
            error_unit=self.units.error,
            zero_point=self.clock.zero,
            zero_point_from=self.clock.basis,
            where={table.name(column): values for column, values in table.filters.items()},
            sources=dict(Counter(self.series.source.tolist())),
            rows_kept=len(self.series),
            rows_not_selected=table.unselected,
            rows_dropped=table.dropped,
            rows_counted_as=table.place_kind,
        )


def read_series(table: Table, spec: FileSpec, quantity: Quantity, *, alone: bool = True) -> Reading:
    """One quantity's rows, without those that the file marks as bad. There may be none.

    Errors that cannot be errors are refused. But one huge error for all its rows only takes the weight from a file
    that is not `alone`, so that gets a note.
    """
    columns = find_columns(table, spec, quantity)
    units = find_units(table, spec, quantity, columns)
    origin = f"{table.path}, {table.place_kind} {table.places.max(initial=table.header_line)}"
    table = drop_bad_rows(table, columns, is_magnitude=units.value == "mag")
    if len(table.cells) > MAX_ROWS:
        raise table.error(f"{len(table.cells):,} rows, above the limit of {MAX_ROWS:,}. Bin them in time.", MAX_ROWS)
    if not len(table.cells) and table.dropped:
        origin += f" (every row was dropped: {', '.join(table.dropped)})"
    time, value = read_times(table, columns.time), table.numbers(columns.value) * units.value_factor
    error, notes = _read_errors(table, columns.error) * units.error_factor, []
    if columns.error is not None and "error" not in spec.columns and (fault := _error_fault(table, value, error)):
        if alone or np.ptp(error) != 0:
            raise table.error(
                f"column {table.label(columns.error)} cannot hold the errors: {fault}. Give their column with --column "
                "error=NAME (a name, a number or none), or their unit with --error-unit."
            )
        notes.append(f"{table.path.name} counts for almost nothing: {fault}. Check the unit of its errors.")
    sources = read_sources(table, spec, columns.source)
    passed_over = check_unused(table, spec, columns, sources)
    clock = read_clock(table, columns.time, time, spec.time_format, spec.default_time_format)
    return Reading(Series(time, value, error, sources, origin), clock, table, columns, units, passed_over, notes)


def _read_errors(table: Table, column: int | None) -> np.ndarray:
    """The errors, with NaN where there is none."""
    if column is None:
        return np.full(len(table.cells), np.nan)
    errors = table.numbers(column, allow_blank=True)
    if (errors < 0).any():
        row = int(np.argmax(errors < 0))
        raise table.error(f"the error {errors[row]:g} is negative. Make it positive, or blank if unknown.", row)
    return errors


def _error_fault(table: Table, value: np.ndarray, error: np.ndarray) -> str | None:
    """Why these cannot be the errors: they far exceed the values' scatter, or they are a second measurement."""
    value, error = value[error > 0], error[error > 0]
    if len(value) < FEWEST_TESTED or not np.ptp(value):
        return None
    if np.median(error) > (TOO_QUIET if table.names else TOO_QUIET_UNNAMED) * value.std():
        return f"the errors would be {np.median(error):.5g}, and the values scatter by only {value.std():.3g}"
    error_range, value_range = (np.ptp(np.percentile(own, [16, 84])) for own in (error, value))
    if error_range > FOLLOWING_SHARE * value_range:
        value_ranks, error_ranks = (np.searchsorted(np.sort(own), own) for own in (value, error))
        if abs(np.corrcoef(value_ranks, error_ranks)[0, 1]) > FOLLOWING_CORRELATION:
            return "it rises and falls with the values, like a second measurement"
    return None
