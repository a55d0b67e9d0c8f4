"""Reading curves from files: one for each band of each file."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from nestcep.errors import InputError, unknown
from nestcep.fourier.curve import Curve
from nestcep.readers import (
    MAGNITUDE_NAMES,
    VELOCITY_NAMES,
    Band,
    FileSpec,
    Layout,
    Quantity,
    file_stem,
    key,
    open_tables,
    read_series,
    read_text,
    split_bands,
    to_number,
    validate,
)

VALUE = Quantity("value", ("value", *MAGNITUDE_NAMES, *VELOCITY_NAMES, "vmag", "flux", "pdcsapflux", "sapflux", "y"))


def read_curve(path: Path, period: float, band: str | None = None, **layout: Any) -> Curve:
    """One curve. `layout` may hold `columns`, `where`, `ignore`, `unit`, `error_unit` and `time_format`."""
    bands = _open_bands(path, [band] if band else [], validate(Layout, layout, "the options"))
    if len(bands) > 1:
        labels = ", ".join(own.label for own in bands)
        raise bands[0].table.error(f"the file holds several bands ({labels}). Choose one with band=.")
    return _read_band(bands[0], file_stem(path), period)


def curve_readers(
    periods: dict[Path, float], bands: Sequence[str], layout: dict[str, Any]
) -> dict[str, Callable[[], Curve]]:
    """For each band of each file, by its path and label, a function that gives its curve or raises its error.

    A curve is named after its file, with the folder if another file has that name, and the band if there are several.
    """
    settings, stems = validate(Layout, layout, "the options"), Counter(map(file_stem, periods))
    readers: dict[str, Callable[[], Curve]] = {}
    for path, period in periods.items():
        name = file_stem(path) if stems[file_stem(path)] == 1 else f"{path.resolve().parent.name}/{path.name}"
        try:
            found = _open_bands(path, bands, settings)
        except InputError as error:
            readers[str(path)] = partial(_give, error)
            continue
        for band in found:
            outcome: Curve | InputError
            try:  # now, so that only one file's text is held at a time
                outcome = _read_band(band, f"{name} {band.label}" if len(found) > 1 else name, period)
            except InputError as error:
                outcome = error
            readers[f"{path} {band.label}".rstrip()] = partial(_give, outcome)
    return readers


def _give(outcome: Curve | InputError) -> Curve:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _open_bands(path: Path, wanted: Sequence[str], layout: Layout) -> list[Band]:
    """The `wanted` bands of a file, or all of them. An exact match comes first, since the bands g and G differ."""
    ((table, spec),) = open_tables([(FileSpec(path=str(path)), VALUE)], layout, Path())
    bands = {band.label: band for band in split_bands(table, spec, VALUE)}
    chosen: dict[str, Band] = {}
    for label in wanted:
        if not (matches := [label] if label in bands else [own for own in bands if key(own) == key(label)]):
            if "" in bands:
                raise table.error("--band needs a column of bands, or one for each. Name it with --column band=NAME.")
            raise table.error(unknown("band", label, bands))
        chosen |= {own: bands[own] for own in matches}
    return list((chosen or bands).values())


def _read_band(band: Band, name: str, period: float) -> Curve:
    reading = read_series(band.table, band.spec, VALUE)
    unit, places = reading.units.result, reading.table.places
    return Curve(name, reading.series, period, unit, places, [reading.record(band.label)])


def match_periods(files: Sequence[Path], periods: Sequence[float], listed: Path | None) -> dict[Path, float]:
    """Each file's period: from one for all, one for each, or a file that is `listed` with a name and period a line."""
    if listed is not None and not periods:
        known = _read_periods(listed)
        for path in files:
            names = str(path), path.name, file_stem(path)
            if (period := next((known[name] for name in names if name in known), None)) is None:
                raise InputError(f"{listed}: no period for {path}. Add a line such as '{file_stem(path)} 5.37'.")
            periods = [*periods, period]
    elif listed is not None or len(periods) not in (1, len(files)):
        raise InputError("give --period once, or once for each file; or else --periods with a file of them.")
    elif len(periods) == 1:
        periods = [periods[0]] * len(files)
    matched = dict(zip(files, periods, strict=True))
    if len(set(zip(files, periods, strict=True))) > len(matched):
        raise InputError("one file is given two periods. Run the command once for each, with its own --out.")
    return matched


def _read_periods(path: Path) -> dict[str, float]:
    """The periods by name. A line that is not a name and then a number, such as a header, is passed over."""
    periods: dict[str, float] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        match = re.fullmatch(r'"?([^#].*?)"?[\s,;]+"?(\d+(?:[.,]\d*)?(?:[eE][+-]?\d+)?)"?[\s,;]*', line.strip())
        if match and (period := to_number(match[2])) and periods.setdefault(match[1], period) != period:
            raise InputError(f"{path}, line {number}: {match[1]} has two periods. Keep one.")
    return periods
