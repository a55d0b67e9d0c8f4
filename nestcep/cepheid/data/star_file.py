"""Reading star.toml and the files that it names."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat

from nestcep.cepheid.data.options import Options
from nestcep.cepheid.data.star import Star
from nestcep.errors import InputError
from nestcep.readers import (
    FULL_DATE,
    MAGNITUDE_NAMES,
    VELOCITY_NAMES,
    FileSpec,
    Layout,
    Quantity,
    Reading,
    Series,
    Table,
    combine,
    find_line,
    key,
    open_tables,
    read_config,
    read_series,
    split_bands,
    validate,
)

VELOCITY = Quantity("velocity", VELOCITY_NAMES, "km/s")
DIAMETER = Quantity("diameter", ("diameter", "angulardiameter", "diam", "thetald", "theta", "ldd", "ld"), "mas")
MAGNITUDE = Quantity("magnitude", (*MAGNITUDE_NAMES, "v", "vr"), "mag")
# The keys of the labels of the bands that are used.
BANDS = {
    "V": ("v", "vmag", "magv", "johnsonv"),
    "K": ("k", "kmag", "magk", "ks", "ksmag", "magks"),
    "V-R": ("vr", "vrmag", "vrj"),
}

Files = Annotated[list[FileSpec], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class StarFile(Options):
    name: str | None = None
    period: PositiveFloat
    epoch: float | None = None
    ebv: Annotated[float, Field(gt=-0.1, lt=10)]
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    ra: float | str | None = None
    dec: float | str | None = None
    velocities: Annotated[Files, Field(min_length=1)]
    photometry: Files = []  # noqa: RUF012
    diameters: Files = []  # noqa: RUF012


def read_star(path: str | Path, **layout: Any) -> Star:
    """The star that a star.toml file describes.

    `layout` holds settings for all its files: `columns`, `where`, `ignore`, `unit`, `error_unit` and `time_format`.
    """
    path = Path(path)
    config, text = read_config(path, StarFile)
    name, folder = config.name or path.resolve().parent.name, path.parent
    for role in "velocities", "photometry", "diameters":
        for spec in getattr(config, role):
            if not (file := folder / Path(spec.path).expanduser()).is_file():
                place = f"{path}{find_line(text, [role])}"
                raise InputError(f"{place}: there is no file {file}. Paths are relative to {path.name}.")
    kinds, readings, notes = _read_files(config, validate(Layout, layout, "the options"), folder, name)
    epoch = config.epoch
    if epoch is not None and epoch < FULL_DATE:  # counted as the velocities' file counts time
        epoch = readings[0].clock.julian_date(epoch)
    labelled = list(zip(kinds, readings, strict=True))
    series = {kind: Series.join([reading.series for own, reading in labelled if own == kind]) for kind in kinds}
    return Star(
        name=name,
        period=config.period,
        epoch=epoch,
        ebv=config.ebv,
        latitude=_latitude(config, f"{path}{find_line(text, ['ra'])}"),
        velocities=series.pop("velocity"),
        diameters=series.pop("diameter", None),
        photometry=series,
        options=Options(**{field: getattr(config, field) for field in Options.model_fields}),
        notes=notes,
        zero_point_assumed=any(reading.clock.by_convention for reading in readings),
        records=[reading.record(kind if kind in BANDS else "") for kind, reading in labelled],
    )


def _read_files(
    config: StarFile, layout: Layout, folder: Path, star: str
) -> tuple[list[str], list[Reading], list[str]]:
    """What each series is ("velocity", "diameter" or a band), the series on one clock, and notes on unused files."""
    groups = (config.velocities, VELOCITY), (config.diameters, DIAMETER), (config.photometry, MAGNITUDE)
    files = [(spec, quantity) for specs, quantity in groups for spec in specs]
    found, notes = [], []
    for (table, spec), (_, quantity) in zip(open_tables(files, layout, folder, star), files, strict=True):
        if quantity is not MAGNITUDE:
            found.append((quantity.name, read_series(table, spec, quantity)))
        elif bands := _read_bands(table, spec):
            found += bands
        else:
            notes.append(f"{table.path.name} has no usable rows of V, K or Johnson V−R, and was not used.")
    return [kind for kind, _ in found], combine([reading for _, reading in found]), notes


def _band(label: str) -> str | None:
    """Which of the bands that are used a label means, if any. 'V-R (Cousins)' and 'V-R(c)' mean none of them."""
    if re.search(r"cousins|\(c\)", label, re.IGNORECASE):
        return None
    return next((band for band, aliases in BANDS.items() if key(label) in aliases), None)


def _read_bands(table: Table, spec: FileSpec) -> list[tuple[str, Reading]]:
    """The bands that are used, of those that the file has and `spec` asks for."""
    readings = []
    for part in split_bands(table, spec, MAGNITUDE):
        band = _band(part.label or _band_in_name(table))
        if band is not None and (spec.band is None or band == _band(spec.band)):
            readings.append((band, read_series(part.table, part.spec, MAGNITUDE)))
    return [(band, reading) for band, reading in readings if len(reading.series)]


def _band_in_name(table: Table) -> str:
    """From a name such as T_Mon_V.dat or V.dat, or OGLE's folder phot/V/."""
    for label in re.split(r"[_. ]", table.stem)[-1], table.path.parent.name:
        if _band(label) or label in tuple("UBRIJH"):
            return label
    raise table.error('no band column. Add one, or give the band in star.toml: { path = "…", band = "V" }.')


def _latitude(config: StarFile, place: str) -> float:
    if config.latitude is not None:
        return config.latitude
    if config.ra is None or config.dec is None:
        raise InputError(f"{place}: the star's position is missing. Give latitude (degrees), or ra and dec.")
    from astropy.coordinates import SkyCoord  # slow to import

    unit = "hourangle" if isinstance(config.ra, str) and re.search(r"\d[:h ]", config.ra.strip()) else "deg"
    try:
        return float(SkyCoord(config.ra, config.dec, unit=(unit, "deg")).galactic.b.deg)
    except ValueError as error:
        raise InputError(f'{place}: {error}. Give degrees, or text such as "06:25:13" and "+07:05:09".') from None
