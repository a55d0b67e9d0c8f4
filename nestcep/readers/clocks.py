"""What a file's times count from, and in which unit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from nestcep.readers.table import Table, key, to_number

# What to add to a time to get a Julian date, by the key of the name of its format.
ZERO_POINTS = {
    "jd": 0.0,
    "hjd": 0.0,
    "bjd": 0.0,
    "rjd": 2_400_000.0,
    "mjd": 2_400_000.5,
    "bkjd": 2_454_833.0,
    "gaia": 2_455_197.5,
    "btjd": 2_457_000.0,
}
# The most usual zero point of four-digit times, and that of ASAS and OGLE.
USUAL_ZERO = 2_450_000.0
# The Julian dates of the years 1804 and 2105.
EARLIEST, LATEST = 2_380_000, 2_490_000
# Times below SHORT have lost their first three digits, and those below FULL_DATE their first two.
SHORT, FULL_DATE = 15_000, 2_000_000
# Two rows that are this many days apart, and differ in their number of digits, count from different zero points.
JUMP = 30_000
# Times that start at 0, and go on from there by less than this, are not dates.
FIRST_STEP = 1000
# The length in days of other units of time.
DAYS = {"h": 1 / 24, "hr": 1 / 24, "hour": 1 / 24, "min": 1 / 1440, "minute": 1 / 1440, "yr": 365.25, "year": 365.25}
DAYS |= dict.fromkeys(("s", "sec", "second"), 1 / 86_400)
# A zero point, in text without spaces: 2450000, 2455197.5, 2.4e6, or the 50000 of MJD-50000.
_OFFSET = r"(?<![\d.])(2[34]\d{5}(?:\.\d+)?|2\.4\d*e\+?0?6|[45]\d{4}(?:\.\d+)?)(?!\d)"
# A sentence may hold other numbers, so there it must follow a minus or such a word, or come before a plus.
_SUBTRACTED = rf"(?:(?<!\d)[-−–]|minus|offset(?:of|by|[=:])?|since(?:[bh]?jd)?)\(?{_OFFSET}|{_OFFSET}\+(?!/?-)"
# The parts of a comment that speak of other times: an ephemeris, one date, or a format that the times no longer have.
_NOT_OF_THE_TIMES = re.compile(
    r"\b(t_?[0cp]|ephemeris|conjunction|periastron)\b.*|\b(from|not) (mjd|b[tk]jd)\b|\bmjd(-obs)?[ =:]+\d{5}\.\d+",
    re.IGNORECASE,
)
Times = TypeVar("Times", float, np.ndarray)


@dataclass(frozen=True)
class Clock:
    """A file's time t is the Julian date `zero` + `days` · t. `zero` is None if nothing says what it is.

    `basis` says how the zero point is known. It is `by_convention` if a name such as HJD and five digits point to it,
    which leaves half a day in doubt. It is `assumed` if nothing does but what is usual.
    """

    zero: float | None
    basis: str
    days: float = 1.0
    by_convention: bool = False
    assumed: bool = False

    @property
    def is_known(self) -> bool:
        return self.zero is not None and not self.assumed

    def julian_date(self, time: Times) -> Times:
        """With no zero point, this is the time in days as the file counts it."""
        return time * self.days + (self.zero or 0.0)


def zero_point_of(time_format: str) -> float:
    """The zero point that the user means by 'MJD', 'BTJD', 'HJD-2450000', '2457000' and the like."""
    match = re.fullmatch(r"([a-z]*)(?:_[a-z]+)?[-−–]?(\d[\d.e+]*)?", re.sub(r"[\s,]", "", time_format.lower()))
    if match and (match[1] in ZERO_POINTS or not match[1]) and (offset := to_number(match[2] or "0")) is not None:
        return ZERO_POINTS.get(match[1], 0.0) + offset
    raise ValueError(f"unknown time format {time_format!r}. Use JD, MJD, BTJD, BKJD, Gaia, or JD-N for any number N.")


def _offset_in(text: str, pattern: str) -> float | None:
    """The zero point that a text such as 'BJD - 2,457,000' or 'MJD-50000' states."""
    text = re.sub(r"[\s,]", "", text.lower())
    if not (match := re.search(pattern, text)):
        return None
    offset = float(next(filter(None, match.groups())))
    return offset if offset > FULL_DATE else offset + ZERO_POINTS["mjd" if re.search("mjd|modified", text) else "rjd"]


def _named_format(text: str) -> float | None:
    """The zero point of MJD, BTJD or BKJD, if the text names one of them."""
    spellings = {"btjd": r"btjd|\btjd|tess (barycentric )?julian", "bkjd": "bkjd|kepler (barycentric )?julian"}
    spellings["mjd"] = "mjd|modified (barycentric |heliocentric )?julian"
    return next((ZERO_POINTS[name] for name, words in spellings.items() if re.search(words, text.lower())), None)


def _days_in(unit: str) -> float:
    return DAYS.get(key(unit)) or DAYS.get(key(unit).removesuffix("s"), 1.0)


def _in_keywords(keywords: dict[str, str]) -> float | None:
    """The zero point in the keywords of FITS, whole or as integer and fractional parts, and of TESS and Kepler.

    TIMEOFFS, or the older TIMEZERO, is added to it, and is in the unit TIMEUNIT.
    """
    offset = to_number(keywords.get("timeoffs") or keywords.get("timezero", "")) or 0.0
    offset *= _days_in(keywords.get("timeunit", ""))
    for name, origin in ("bjdref", 0.0), ("jdref", 0.0), ("mjdref", ZERO_POINTS["mjd"]):
        whole, integer, fraction = (to_number(keywords.get(name + part, "")) for part in ("", "i", "f"))
        if integer is not None:
            return origin + offset + integer + (fraction or 0.0)
        if whole is not None:
            return origin + offset + whole
    return None


def _in_comments(table: Table, name: str) -> float | None:
    """The zero point in the comments, if they agree on one. An epoch, as in '(HJD - 2451234.567) / P', is none."""
    lines = [_NOT_OF_THE_TIMES.sub("", line) for line in table.comments]
    lines = [line for line in lines if re.search("jd|julian", line, re.IGNORECASE)]
    lines = [line for line in lines if name and re.search(rf"\b{re.escape(name)}\b", line)] or lines
    offsets = {_offset_in(line, _SUBTRACTED) for line in lines} - {None}
    zeros = {zero for zero in offsets if zero and (zero % 1000 in (0, 0.5) or zero in ZERO_POINTS.values())}
    zeros = zeros or {zero for zero in map(_named_format, lines) if zero is not None}
    return zeros.pop() if len(zeros) == 1 else None


def _statements(table: Table, column: int) -> Iterator[tuple[float | None, str]]:
    """What each part of a file says of the zero point, and which part it is. The most direct come first."""
    name, unit = table.names[column] if table.names else "", table.units.get(column, "")
    description = table.descriptions.get(column, "")
    yield _offset_in(name, _OFFSET), "the column's name"
    yield _offset_in(unit, _OFFSET), "the column's unit"
    yield _offset_in(description, _SUBTRACTED), "the column's description"
    yield _named_format(name), "the column's name"
    yield _named_format(f"{unit} {description}"), "the column's unit or description"
    yield _in_keywords(table.keywords), "the file's keywords"
    yield _in_comments(table, name), "the file's comments"


def read_times(table: Table, column: int) -> np.ndarray:
    """A column of times as numbers. Dates with a time of day, such as 2021-03-04T05:06:07, become Julian dates."""
    if not (len(table.cells) and re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", table.cells[0, column])):
        return table.numbers(column)
    from astropy.time import Time  # slow to import

    try:
        return Time([cell.replace(" ", "T").removesuffix("Z") for cell in table.cells[:, column]], scale="tai").jd
    except ValueError:
        raise table.error(f"not all of column {table.label(column)} is written like 2021-03-04T05:06:07.") from None


def read_clock(table: Table, column: int, time: np.ndarray, time_format: str | None, default: str | None) -> Clock:
    """A file's clock, from the user's `time_format`, or else what the file states, or else the user's `default`."""
    if not len(time):
        return Clock(0.0, "no rows")
    usual_unit = table.keywords.get("timeunit", "") if table.keys.get(column) == "time" else ""
    middle, days = float(np.median(time)), _days_in(table.unit(column) or usual_unit)
    if days == 1:
        _check_times(table, time)

    def possible(zero: float | None) -> bool:
        return zero is not None and EARLIEST < zero + days * middle < LATEST

    def given(time_format: str) -> Clock:
        if not possible(zero := zero_point_of(time_format)):
            raise table.error(f"a time of {time[0]} cannot be {time_format}. Correct --time-format.", 0)
        return Clock(zero, "the time format that was given", days)

    if time_format:
        return given(time_format)
    if possible(0.0):
        return Clock(0.0, "full Julian dates", days)
    # A statement that the times belie, such as MJD over four digits, is no statement.
    statements = [(own, basis) for own, basis in _statements(table, column) if own is not None]
    if statements and possible(zero := statements[0][0]) and (middle * days > SHORT or zero > ZERO_POINTS["mjd"]):
        return Clock(*statements[0], days)
    if table.usual_zero and possible(table.usual_zero) and middle < SHORT:
        return Clock(table.usual_zero, f"the layout of {table.archive}")
    if default:
        return given(default)
    has_five_digits = days == 1 and middle > SHORT and possible(ZERO_POINTS["rjd"])
    if has_five_digits and "jd" in table.keys.get(column, "") and not statements:
        return Clock(ZERO_POINTS["rjd"], "five digits under a name with JD", by_convention=True)
    return Clock(None, "contradicted by the times" if statements else "not stated", days)


def _check_times(table: Table, time: np.ndarray) -> None:
    """Refuse a change of zero point within a file, and calendar dates that are written as numbers."""
    sizes = np.searchsorted([SHORT, FULL_DATE], time)
    is_elapsed = time[0] == 0 and 0 < time[1:].min(initial=np.inf) < FIRST_STEP  # as seconds from the first row are
    if np.ptp(sizes) and np.diff(np.sort(time)).max() > JUMP and not is_elapsed:
        row = int(np.argmax(sizes != int(np.median(sizes))))
        raise table.error(f"the time {time[row]} has another zero point than the other rows. Use one throughout.", row)
    month, day = time // 100 % 100, time // 1 % 100
    if ((time > 18e6) & (time < 21e6) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
        raise table.error(f"the time {time[0]:.0f} is a calendar date. Give Julian dates, with --column time=NAME.", 0)
