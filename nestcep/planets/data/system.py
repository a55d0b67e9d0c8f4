"""A star's radial velocities, and reading them from files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.planets.data.config import Config
from nestcep.readers import (
    FULL_DATE,
    VELOCITY_NAMES,
    FileSpec,
    Quantity,
    Reading,
    Record,
    Series,
    Table,
    combine,
    file_stem,
    find_repeats,
    key,
    open_tables,
    read_config,
    read_series,
    to_number,
    validate,
)

VELOCITY = Quantity("velocity", VELOCITY_NAMES, "m/s")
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
    are compared with the signals. `records` say what was read from each file."""

    name: str
    velocities: Series
    regressors: Mapping[str, np.ndarray] = field(default_factory=dict)
    config: Config = field(default_factory=Config)
    notes: Sequence[str] = ()
    indicators: Mapping[str, np.ndarray] = field(default_factory=dict)
    records: Sequence[Record] = ()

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
    keys, name = dict(config or Config()), file_stem(paths[0])
    if len(paths) == 1 and (folder := paths[0]).is_dir():
        (paths, own), name = _folder_contents(folder), folder.resolve().name
        keys |= {"name": None} | {key: getattr(own, key) for key in own.model_fields_set}
    for setting, value in overrides.items():
        if value is not None:
            both_tables = isinstance(value, dict) and isinstance(keys.get(setting), dict)
            keys[setting] = keys[setting] | value if both_tables else value
    config = validate(Config, keys, "the options")
    opened = open_tables([(FileSpec(path=str(path)), VELOCITY) for path in paths], config, Path(), config.name)
    readings = combine([_read(table, spec, config, alone=len(paths) == 1) for table, spec in opened])
    parts = [reading.series for reading in readings]
    kept, repeats = find_repeats(parts, [path.name for path in paths], config.simultaneous)
    notes = [note for reading in readings for note in reading.notes] + repeats
    regressors = {str(name): _regressor(readings, name)[kept] for name in config.regressors}
    indicators = {name: values[kept] for name, values in _indicators(readings).items()}
    own_rows = np.split(kept, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
    records = [reading.drop(~own, "a repeat").record() for reading, own in zip(readings, own_rows, strict=True)]
    config = _with_dated_transits(config, readings[0])
    return System(config.name or name, Series.join(parts).take(kept), regressors, config, notes, indicators, records)


def _with_dated_transits(config: Config, first: Reading) -> Config:
    """The config with its conjunctions as the velocities' times are. A short one counts as the `first` file does."""
    transiting = []
    for planet in config.transiting:
        if planet.conjunction < FULL_DATE:
            planet = planet.model_copy(update={"conjunction": first.clock.julian_date(planet.conjunction)})
        elif not first.clock.is_known:
            raise first.table.error(
                "these times state no zero point. Give conjunctions as the file counts time, or add --time-format."
            )
        transiting.append(planet)
    return config.model_copy(update={"transiting": transiting})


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


def _read(table: Table, spec: FileSpec, config: Config, *, alone: bool) -> Reading:
    """One file's velocities in m/s. Regressors and indicators are in use, so the reader need not ask about them."""
    in_use = [table.named(name) for name in config.regressors if table.has(name)]
    reading = read_series(table.hide(in_use + table.matching("|".join(INDICATORS))), spec, VELOCITY, alone=alone)
    if reading.units.is_stated or len(reading.series) < 2:
        return reading
    errors, scatter = reading.series.error[~np.isnan(reading.series.error)], reading.series.value.std()
    if np.median(errors) < IMPLAUSIBLE_ERROR if len(errors) else scatter < IMPLAUSIBLE_SCATTER:
        size = f"errors of {np.median(errors):.2g}" if len(errors) else f"a scatter of {scatter:.2g}"
        advice = "Add --unit km/s (or m/s, if that is right)."
        raise reading.table.error(f"the file states no unit, and {size} would be implausible in m/s. {advice}", 0)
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
