"""A star's data as every one of its models takes them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nestcep.cepheid.data.physics import Physics
from nestcep.cepheid.data.rows import FEWEST_ROWS, TYPICAL_ERROR, Ephemeris, Rows, build_rows, choose_colour
from nestcep.cepheid.data.star import Star
from nestcep.cepheid.pilot.first_pass import run_pilot
from nestcep.errors import InputError
from nestcep.numerics import harmonics


@dataclass(frozen=True, eq=False)
class StarData:
    """The `rows` by kind, with their final errors; the ephemeris; the constants; and `notes` for the user.

    `seen_orders` says how many harmonics each curve seems to need. It is empty in the basic preset, which has no pilot.
    """

    star: Star
    physics: Physics
    rows: dict[str, Rows]
    ephemeris: Ephemeris
    seen_orders: dict[str, int]
    notes: list[str]

    @property
    def is_basic(self) -> bool:
        """The basic preset has a fixed ephemeris, and no offsets."""
        return self.star.options.preset == "basic"

    @cached_property
    def theta(self) -> dict[str, np.ndarray]:
        """Each kind of row's phase angles."""
        return {kind: self.ephemeris.angle(rows.series.time) for kind, rows in self.rows.items()}


def prepare_data(star: Star, orbit: np.ndarray | float = 0.0) -> StarData:
    """`orbit` is a companion's velocity at the rows, which the pilot must not take for scatter and offsets."""
    physics = star.options.physics(choose_colour(star), star.period, star.ebv)
    rows, orders, notes = build_rows(star, physics), {}, list(star.notes)
    ephemeris = Ephemeris(float(star.velocities.time.min()) if star.epoch is None else star.epoch, star.period)
    for these in rows.values():
        if not harmonics.highest_order(ephemeris.angle(these.series.time), 1):
            raise InputError(
                f"{these.series.origin}: too few {these.label} rows at different phases. A curve needs at least "
                f"{FEWEST_ROWS}. Add rows, or check the period."
            )
    if star.options.preset == "basic":
        rows = {k: r.with_errors(np.nan_to_num(r.series.error, nan=TYPICAL_ERROR[k])) for k, r in rows.items()}
    else:
        pilot = run_pilot(star, rows | {"velocity": rows["velocity"].with_values(star.velocities.value - orbit)})
        rows = pilot.rows | {"velocity": pilot.rows["velocity"].with_values(star.velocities.value)}
        ephemeris, orders, notes = pilot.ephemeris, pilot.orders, notes + pilot.notes
    if star.options.phase_cut is not None and "colour" in rows:
        if star.options.preset == "basic" and star.epoch is None:
            raise InputError(f"{star.name}: phase_cut in the basic preset needs the epoch of maximum light.")
        rows = rows | {"colour": _cut(rows["colour"], ephemeris, *star.options.phase_cut)}
    return StarData(star, physics, rows, ephemeris, orders, notes)


def _cut(rows: Rows, ephemeris: Ephemeris, start: float, end: float) -> Rows:
    """The rows without those at phases from `start` to `end`, which may wrap through 1."""
    width = end - start if end >= start else end - start + 1
    kept = (ephemeris.angle(rows.series.time) / (2 * np.pi) - start) % 1 >= width
    if kept.sum() < FEWEST_ROWS:
        raise InputError(f"{rows.series.origin}: phase_cut leaves too few {rows.label} rows ({kept.sum()}). Narrow it.")
    remaining = np.unique(rows.source_index[kept]) if len(rows.offset_sd) else slice(None)
    return replace(rows, series=rows.series.take(kept), offset_sd=rows.offset_sd[remaining])
