"""Putting the times of several files on one zero point."""

import re
from dataclasses import dataclass

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.table import Table, key

ZERO_POINTS = {"JD": 0.0, "MJD": 2_400_000.5, "JD-2400000": 2_400_000.0, "JD-2450000": 2_450_000.0}


@dataclass(frozen=True)
class Clock:
    """What to add to a file's times to get Julian dates; None if the file does not say."""

    zero: float | None
    digits: str
    place: str
    assumed: bool = False


def read_clock(table: Table, column: int, time: np.ndarray, time_format: str | None) -> Clock:
    """Find a file's zero point from the user's `time_format`, or else the column's name and the size of its times."""
    sizes = np.searchsorted([15_000, 2_000_000], time)
    if np.ptp(sizes) and np.diff(np.sort(time)).max() > 30_000:
        row = int(np.argmax(sizes != int(np.median(sizes))))
        raise table.error(f"the time {time[row]} has another zero point than the other rows. Use one throughout.", row)
    digits = ("short", "five", "full")[int(np.median(sizes))]
    name = table.names[column] if table.names else ""
    stated = re.search(r"(?<!\d)(2[34]\d{5}|[45]\d{4})(\.\d*)?(?!\d)", re.sub(r"[\s,]", "", name))
    modified = "mjd" in key(name)
    zero: float | None = None
    assumed = False
    if time_format:
        zero = ZERO_POINTS[time_format]
        if not 2_380_000 < np.median(time) + zero < 2_490_000:
            raise table.error(f"a time of {time[0]} cannot be {time_format}. Correct time_format.", 0)
    elif digits == "full":
        zero = 0.0
    elif stated:
        zero = float(stated[0])
        if zero < 2e6:
            zero += ZERO_POINTS["MJD" if modified else "JD-2400000"]
    elif digits == "five" and "jd" in key(name):
        zero = ZERO_POINTS["MJD" if modified else "JD-2400000"]
    elif digits == "short" and not modified and (not name or "jd" in key(name)):
        zero, assumed = ZERO_POINTS["JD-2450000"], True  # OGLE's convention
    return Clock(zero, digits, f"{table.path}, {table.place_kind} {table.places[0]}", assumed)


def align(clocks: list[Clock]) -> list[float]:
    """What to add to each file's times. Files that all count alike from an unstated zero are left as they are."""
    unstated = [clock for clock in clocks if clock.zero is None]
    if unstated and (len(unstated) < len(clocks) or len({clock.digits for clock in clocks}) > 1):
        likely = "MJD or JD-2400000, which differ by half a day" if unstated[0].digits == "five" else "JD-2450000"
        raise InputError(
            f"{unstated[0].place}: these times have an unstated zero point, and the other files do not share it. "
            f'They may be {likely}. Name the column so (MJD, JD-2400000, JD-2450000), or set time_format = "…".'
        )
    return [clock.zero or 0.0 for clock in clocks]
