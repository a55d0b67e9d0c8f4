"""A star's radial velocities, and reading them from files."""

import re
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
    key,
    open_table,
    read_config,
    read_series,
    to_number,
    validate,
)

VELOCITY = Quantity("velocity", VELOCITY_NAMES, (("m/s", 1.0), ("km/s", 1000.0), ("cm/s", 0.01)))
FEWEST_ROWS, MAX_ROWS, MAX_INSTRUMENTS = 6, 20_000, 20
# No spectrograph has errors this small in m/s, and no star is this quiet.
IMPLAUSIBLE_ERROR, IMPLAUSIBLE_SCATTER = 0.04, 0.2
INDICATORS = {"sindex", "svalue", "shk", "smw", "rhk", "logrhk", "halpha", "haindex", "ha", "naindex", "caindex"}
INDICATORS |= {"fwhm", "bis", "bisspan", "bisector", "vspan", "contrast", "crx", "dlw"}
# The files of a star's folder that are passed over: hidden ones, backups, notes, pictures and results.
NOT_DATA = re.compile(
    r"^[.~]|~$|^(readme|licen[cs]e|notes?\b|thumbs\.db|desktop\.ini)|\.(md|bak|py|pdf|png|jpe?g|html|h5)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class System:
    """`velocities` are in m/s, and their sources are the instruments. Each of the `regressors` has a value for
    each velocity, NaN where it is missing. So has each of the `indicators` of activity, which are not fitted but
    are compared with the signals."""

    name: str
    velocities: Series
    regressors: Mapping[str, np.ndarray] = field(default_factory=dict)
    config: Config = field(default_factory=Config)
    notes: Sequence[str] = ()
    indicators: Mapping[str, np.ndarray] = field(default_factory=dict)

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
        if any(
            np.shape(values) != series.time.shape for values in (*self.regressors.values(), *self.indicators.values())
        ):
            raise InputError(f"{self.name}: each regressor and indicator needs one value for each velocity.")


def read_system(
    files: str | Path | Sequence[str | Path], config: Config | str | Path | None = None, **overrides: object
) -> System:
    """One star's files, or the folder that holds them. `overrides` are config keys, such as `unit` and `max_planets`;
    None leaves one as it is. The keys of a folder's own config file come before those of `config`."""
    paths = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    if isinstance(config, str | Path):
        config = read_config(Path(config), Config)[0]
    keys, name = dict(config or Config()), paths[0].stem
    if len(paths) == 1 and (folder := paths[0]).is_dir():
        (paths, own), name = _folder_contents(folder), folder.resolve().name
        keys |= {"name": None} | {key: getattr(own, key) for key in own.model_fields_set}
    config = validate(
        Config, keys | {key: value for key, value in overrides.items() if value is not None}, "the options"
    )
    readings = [_read(path, config) for path in paths]
    parts, assumptions = combine(readings)
    kept, notes = find_repeats(parts, [path.name for path in paths], config.simultaneous)
    if readings[0].clock.assumed and any(planet.conjunction > 2e6 for planet in config.transiting):
        raise readings[0].table.error("these times state no zero point. Give conjunctions as the file counts time.")
    regressors = {str(name): _regressor(readings, name)[kept] for name in config.regressors}
    indicators = {name: values[kept] for name, values in _indicators(readings).items()}
    zero = parts[0].time[0] - readings[0].series.time[0]
    transiting = [
        p.model_copy(update={"conjunction": p.conjunction + zero}) if p.conjunction < 2e6 else p
        for p in config.transiting
    ]
    config = config.model_copy(update={"transiting": transiting})
    return System(
        config.name or name, Series.join(parts).take(kept), regressors, config, assumptions + notes, indicators
    )


def _folder_contents(folder: Path) -> tuple[list[Path], Config]:
    """The files of velocities in a folder, and its config."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not NOT_DATA.search(path.name)]
    configs = [path for path in files if path.suffix.lower() == ".toml"]
    if len(configs) > 1:
        raise InputError(f"{folder}: {' and '.join(path.name for path in configs)} are both config files. Keep one.")
    if len(files) == len(configs):
        raise InputError(f"{folder}: no file of velocities. If it has a folder for each star, give those: {folder}/*/")
    return [path for path in files if path not in configs], read_config(configs[0], Config)[0] if configs else Config()


def _indicators(readings: list[Reading]) -> dict[str, np.ndarray]:
    """The columns that have the usual names of activity indicators, with NaN where a row has no number."""
    found: dict[str, list[np.ndarray]] = {}
    for index, reading in enumerate(readings):
        for column, name in enumerate(reading.table.names):
            if key(name) in INDICATORS:
                parts = found.setdefault(key(name), [np.full(len(own.series), np.nan) for own in readings])
                parts[index] = np.array([to_number(cell) for cell in reading.table.cells[:, column]], float)
    return {name: np.concatenate(parts) for name, parts in found.items()}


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
