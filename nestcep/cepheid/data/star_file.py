"""Reading star.toml and the files that it names."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat

from nestcep.cepheid.data.options import Options
from nestcep.cepheid.data.star import Star
from nestcep.errors import InputError
from nestcep.readers import (
    BAND,
    MAGNITUDE_NAMES,
    VELOCITY_NAMES,
    FileSpec,
    Quantity,
    Reading,
    Series,
    Table,
    column_for,
    combine,
    find_line,
    key,
    open_table,
    read_config,
    read_series,
)

VELOCITY = Quantity("velocity", VELOCITY_NAMES, (("km/s", 1.0), ("m/s", 1e-3)))
MAGNITUDE = Quantity("magnitude", MAGNITUDE_NAMES)
DIAMETER_NAMES = ("diameter", "angulardiameter", "diam", "thetald", "theta", "ldd", "ld")
DIAMETER = Quantity("diameter", DIAMETER_NAMES, (("mas", 1.0),))
BANDS = {"V": ("v", "vmag", "magv"), "K": ("k", "kmag", "magk", "ks", "ksmag"), "V-R": ("vr", "vrmag")}
# Catalogues write 99.99 and the like for "not measured".
PLACEHOLDER_MAGNITUDE = 90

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


def read_star(path: str | Path) -> Star:
    """The star that a star.toml file describes."""
    path = Path(path)
    config, text = read_config(path, StarFile)
    name, folder = config.name or path.resolve().parent.name, path.parent
    for role in "velocities", "photometry", "diameters":
        for spec in getattr(config, role):
            if not (file := folder / Path(spec.path).expanduser()).is_file():
                place = f"{path}{find_line(text, [role])}"
                raise InputError(f"{place}: there is no file {file}. Paths are relative to {path.name}.")
    readings = [
        (quantity.name, read_series(open_table(spec, folder, quantity, name), spec, quantity))
        for quantity, specs in ((VELOCITY, config.velocities), (DIAMETER, config.diameters))
        for spec in specs
    ]
    readings += [pair for spec in config.photometry for pair in _read_bands(spec, folder, name)]
    parts, notes = combine([reading for _, reading in readings])
    aligned = list(zip((kind for kind, _ in readings), parts, strict=True))
    epoch = config.epoch
    if epoch is not None and epoch < 2e6:  # counted as the velocities' file counts time
        epoch += float(np.max(parts[0].time - readings[0][1].series.time, initial=0))
    series = {kind: Series.join([part for k, part in aligned if k == kind]) for kind, _ in aligned}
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
        zero_point_assumed=any(reading.clock.zero is None for _, reading in readings),
    )


def _band(label: str) -> str | None:
    return next((band for band, aliases in BANDS.items() if key(label) in aliases), None)


def _read_bands(spec: FileSpec, folder: Path, star: str) -> list[tuple[str, Reading]]:
    """The bands that are used, from a table with a band column, a column per band, or one band."""
    every_name = MAGNITUDE.aliases + tuple(alias for aliases in BANDS.values() for alias in aliases)
    table = open_table(spec, folder, replace(MAGNITUDE, aliases=every_name), star)
    wanted = [band for band in BANDS if spec.band is None or band == _band(spec.band)]
    parts: list[tuple[str, Table, Quantity]]
    if (column := column_for(table, spec, "band", BAND)) is not None:
        labels = table.cells[:, column]
        if "" in labels:
            raise table.error("the band is blank. Fill it in or delete the row.", list(labels).index(""))
        bands = np.array([_band(label) for label in labels])
        parts = [(band, table.take(bands == band), MAGNITUDE) for band in wanted if band in bands]
    elif "magnitude" not in spec.columns and any(table.find(aliases) is not None for aliases in BANDS.values()):
        parts = [(b, table, Quantity("magnitude", BANDS[b])) for b in wanted if table.find(BANDS[b]) is not None]
    else:
        label = spec.band or _band_in_name(table)
        parts = [(band, table, MAGNITUDE) for band in wanted if band == _band(label)]
    readings = [(b, read_series(rows, spec, quantity, wide=quantity is not MAGNITUDE)) for b, rows, quantity in parts]
    measured = [(band, r, r.series.take(np.abs(r.series.value) < PLACEHOLDER_MAGNITUDE)) for band, r in readings]
    return [(band, replace(reading, series=series)) for band, reading, series in measured if len(series)]


def _band_in_name(table: Table) -> str:
    """From a name such as T_Mon_V.dat or V.dat, or OGLE's folder phot/V/."""
    for label in re.split(r"[_. ]", table.path.stem)[-1], table.path.parent.name:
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
