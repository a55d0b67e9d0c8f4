"""A star's radial velocities, and reading them from files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.planets.data.config import Config
from nestcep.readers import (
    VELOCITY_NAMES,
    FileSpec,
    Quantity,
    Reading,
    Series,
    combine,
    find_repeats,
    open_table,
    read_config,
    read_series,
    validate,
)

VELOCITY = Quantity("velocity", VELOCITY_NAMES, (("m/s", 1.0), ("km/s", 1000.0), ("cm/s", 0.01)))
FEWEST_ROWS, MAX_ROWS, MAX_INSTRUMENTS = 6, 20_000, 20
# No spectrograph has errors this small in m/s, and no star is this quiet.
IMPLAUSIBLE_ERROR, IMPLAUSIBLE_SCATTER = 0.04, 0.2


@dataclass(frozen=True)
class System:
    """`velocities` are in m/s, and their sources are the instruments. Each of the `regressors` has a value for
    each velocity, NaN where it is missing."""

    name: str
    velocities: Series
    regressors: Mapping[str, np.ndarray] = field(default_factory=dict)
    config: Config = field(default_factory=Config)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        series, instruments = self.velocities, len(set(self.velocities.source))
        if instruments > MAX_INSTRUMENTS:
            raise InputError(
                f"{series.origin}: {instruments} instruments, above the limit of {MAX_INSTRUMENTS}. Is "
                "that the right column?"
            )
        needed = FEWEST_ROWS + instruments - 1
        if len(set(series.time)) < needed or not np.ptp(series.value):
            raise InputError(f"{series.origin}: too few rows ({len(series)}). {needed} different ones are needed.")
        if len(series) > MAX_ROWS:
            raise InputError(f"{series.origin}: {len(series)} rows, above the limit of {MAX_ROWS}. Bin them by night.")
        if any(np.shape(values) != series.time.shape for values in self.regressors.values()):
            raise InputError(f"{self.name}: each regressor needs one value for each velocity.")


def read_system(
    files: str | Path | Sequence[str | Path], config: Config | str | Path | None = None, **overrides: object
) -> System:
    """One star's files. `overrides` are config keys, such as `unit` and `max_planets`; None leaves one as it is."""
    paths = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    if isinstance(config, str | Path):
        config = read_config(Path(config), Config)[0]
    changes = {name: value for name, value in overrides.items() if value is not None}
    config = validate(Config, dict(config or Config()) | changes, "the options")
    readings = [_read(path, config) for path in paths]
    parts, assumptions = combine(readings)
    kept, notes = find_repeats(parts, [path.name for path in paths], config.simultaneous)
    if readings[0].clock.assumed and any(planet.conjunction > 2e6 for planet in config.transiting):
        raise readings[0].table.error("these times state no zero point. Give conjunctions as the file counts time.")
    regressors = {str(name): _regressor(readings, name)[kept] for name in config.regressors}
    zero = parts[0].time[0] - readings[0].series.time[0]
    transiting = [
        p.model_copy(update={"conjunction": p.conjunction + zero}) if p.conjunction < 2e6 else p
        for p in config.transiting
    ]
    config = config.model_copy(update={"transiting": transiting})
    return System(config.name or paths[0].stem, Series.join(parts).take(kept), regressors, config, assumptions + notes)


def _read(path: Path, config: Config) -> Reading:
    """One file's velocities in m/s. A unit that the file states overrides the one in the config."""
    spec = FileSpec(path=str(path), columns=config.columns, where=config.where, time_format=config.time_format)
    table = open_table(spec, Path(), VELOCITY, config.name)
    reading = read_series(table, spec, VELOCITY)
    if reading.unit_stated:
        return reading
    if config.unit is not None:
        return read_series(table, spec.model_copy(update={"unit": config.unit}), VELOCITY)
    errors, scatter = reading.series.error[~np.isnan(reading.series.error)], reading.series.value.std()
    if np.median(errors) < IMPLAUSIBLE_ERROR if len(errors) else len(table.cells) > 1 and scatter < IMPLAUSIBLE_SCATTER:
        size = f"errors of {np.median(errors):.2g}" if len(errors) else f"a scatter of {scatter:.2g}"
        advice = "Add --unit km/s (or m/s, if that is right)."
        raise table.error(f"the file states no unit, and {size} would be implausible in m/s. {advice}", 0)
    return reading


def _regressor(readings: list[Reading], name: int | str) -> np.ndarray:
    """One regressor's column from all the files, with NaN for those that lack it. At least one must have it."""
    columns, errors = [], []
    for reading in readings:
        try:
            column = reading.table.named(name)
        except InputError as error:
            errors.append(error)
            columns.append(np.full(len(reading.series), np.nan))
        else:
            columns.append(reading.table.numbers(column, allow_blank=True))
    if len(errors) == len(readings):
        raise errors[0]
    return np.concatenate(columns)
