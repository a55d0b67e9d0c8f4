"""Putting the series of several files together: one zero point of time, and sources that stay apart."""

from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.clocks import SHORT, USUAL_ZERO, ZERO_POINTS, Clock
from nestcep.readers.duplicates import SAME_EXPOSURE, shared_rows
from nestcep.readers.measurements import Reading
from nestcep.readers.series import Series
from nestcep.readers.shared_signal import in_step

# A file's unstated zero point is confirmed if it makes this many rows coincide with another file's.
FEWEST_SHARED_ROWS = 5
# A signal can be in step by chance, so it confirms only these likeliest zero points, or that of the other file.
LIKELIEST = (USUAL_ZERO, ZERO_POINTS["rjd"], ZERO_POINTS["mjd"])


def _dates(reading: Reading) -> np.ndarray:
    return reading.clock.julian_date(reading.series.time)


def _coincide(times: np.ndarray, others: np.ndarray) -> bool:
    """Whether two files share exposures. A file so dense that it matches at a wrong time too shows nothing."""
    right, wrong = (shared_rows(times + shift, others).sum() for shift in (0, 10 * SAME_EXPOSURE))
    return bool(right >= max(FEWEST_SHARED_ROWS, 2 * wrong))


def _levelled(series: Series) -> np.ndarray:
    """The values less the mean of each one's source."""
    index = np.unique(series.source, return_inverse=True)[1]
    return series.value - (np.bincount(index, series.value) / np.bincount(index))[index]


def _shared(reading: Reading, zero: float | None, other: Reading) -> str | None:
    """What a file shares with an `other` if its times count from `zero`: "exposures", "signal" or nothing."""
    times = reading.series.time * reading.clock.days + (zero or 0.0)
    if _coincide(times, _dates(other)):
        return "exposures"
    is_alike = reading.units.result == other.units.result
    rows, others = (times, _levelled(reading.series)), (_dates(other), _levelled(other.series))
    return "signal" if is_alike and in_step(rows, others) else None


def _confirmed(reading: Reading, settled: Sequence[Reading]) -> Reading | None:
    """The reading with the one zero point under which it shares exposures or a signal with a `settled` file."""
    found: dict[str, dict[float | None, Reading]] = {"exposures": {}, "signal": {}}
    for other in settled:
        if other.table.path == reading.table.path:  # two bands of one file
            return replace(reading, clock=other.clock)
        usual = {*ZERO_POINTS.values(), USUAL_ZERO} if other.clock.is_known else set()
        for zero in usual | {other.clock.zero}:
            if shared := _shared(reading, zero, other):
                found[shared][zero] = other
    shared = "exposures" if found["exposures"] else "signal"
    if len(found[shared]) != 1:
        return None
    ((zero, other),) = found[shared].items()
    if shared == "signal" and zero not in (*LIKELIEST, other.clock.zero):
        return None
    basis = f"the {shared} that it shares with {other.table.path.name}"
    return replace(reading, clock=replace(other.clock, zero=zero, basis=basis, days=reading.clock.days))


def _with_usual_zero(reading: Reading) -> Reading:
    """Take short Julian dates to count from the usual zero point. With no other clock, that only labels the epochs."""
    table, time = reading.table, reading.series.time
    name = table.keys.get(reading.columns.time, "")
    if (
        np.median(time) < SHORT
        and reading.clock.days == 1
        and (not table.names or ("jd" in name and "mjd" not in name))
    ):
        return replace(reading, clock=Clock(USUAL_ZERO, "assumed, since the file does not say", assumed=True))
    return reading


def _with_clocks_settled(readings: Sequence[Reading]) -> list[Reading]:
    """Refuse any file whose zero point is neither known nor tied to the others' by what they share."""
    known = {index: reading for index, reading in enumerate(readings) if reading.clock.is_known}
    settled = known or {0: _with_usual_zero(readings[0])}
    while pending := [index for index in range(len(readings)) if index not in settled]:
        found = {index: own for index in pending if (own := _confirmed(readings[index], list(settled.values())))}
        if not found:
            table, time = readings[pending[0]].table, readings[pending[0]].series.time
            half_day = " MJD and JD-2400000 differ by half a day." if np.median(time) > SHORT else ""
            raise table.error(
                "the file does not say what its times count from, and its data do not tie them to the other files'. "
                f"Look that up at its source, and add --time-format {quote(table.path.name)}=JD-N, where N is the "
                f"number that was subtracted; or --time-format JD-N for all such files.{half_day}",
                0,
            )
        settled |= found
    return [settled[index] for index in range(len(readings))]


def _kept_apart(reading: Reading, readings: Sequence[Reading]) -> np.ndarray:
    """A file's source labels. A bare number or file name that another file also uses gets this file's name or path."""
    path, stem, labels = reading.table.path, reading.table.stem, reading.series.source.astype(object)
    for other in (r for r in readings if r.table.path != path):
        place = f"{path.parent.name}/{stem}" if other.table.stem == stem else stem
        for label in set(other.series.source) & set(reading.series.source):
            if label.isdigit() or label == stem:
                labels[reading.series.source == label] = f"{place} {label}" if label.isdigit() else place + path.suffix
    return labels


def combine(readings: Sequence[Reading]) -> list[Reading]:
    """The readings with their times in days from one zero point: as Julian dates, unless no file says what it is."""
    for reading in readings:
        if not len(reading.series):
            raise InputError(f"{reading.series.origin}: no rows are left. Leave the file out, or --ignore its flags.")
    readings = _with_clocks_settled(readings)
    return [replace(r, series=replace(r.series, time=_dates(r), source=_kept_apart(r, readings))) for r in readings]
