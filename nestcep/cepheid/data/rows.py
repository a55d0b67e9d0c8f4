"""The measurements as the likelihood takes them: dereddened, with an equation for each kind."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nestcep.cepheid.data.physics import Physics
from nestcep.cepheid.data.star import Star
from nestcep.errors import InputError
from nestcep.readers import Series

FEWEST_ROWS = 4
DECADE = 3652.5
# Per kind: the error that stands for a blank one, which is also the prior width of a source's offset.
TYPICAL_ERROR = {"velocity": 1.0, "light": 0.02, "colour": 0.02, "diameter": 0.004}
# In km/s, from the 20th to the 80th percentile. A pulsation beyond these has the wrong unit.
SLOWEST_PULSATION, FASTEST_PULSATION = 0.15, 300.0


@dataclass(frozen=True)
class Ephemeris:
    """cycles(t) = (t − epoch) / period + curvature · (t − epoch)², in days."""

    epoch: float
    period: float
    curvature: float = 0.0

    def angle(self, time: np.ndarray) -> np.ndarray:
        """θ in radians, from 0 to 2π."""
        elapsed = time - self.epoch
        return 2 * np.pi * ((elapsed / self.period + self.curvature * elapsed**2) % 1)


@dataclass(frozen=True, eq=False)
class Rows:
    """One kind of row: "velocity" (km/s), "light" (V₀), "colour" (K₀ or (V−R)₀) or "diameter" (log₁₀ mas).

    The last two measure size: value = constant + light · V₀ + size · log₁₀ φ, with these three in `terms`.
    `offset_sd` (sources,) is the prior width of each source's offset, and is empty if there are no offsets.
    """

    kind: str
    label: str
    series: Series
    terms: tuple[float, float, float] | None = None
    offset_sd: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def _sources(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.series.source, return_inverse=True)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.series.error**-2

    @cached_property
    def log_errors(self) -> float:
        """Σ ln error over the rows."""
        return float(np.log(self.series.error).sum())

    @property
    def sources(self) -> np.ndarray:
        return self._sources[0]

    @property
    def source_index(self) -> np.ndarray:
        return self._sources[1]

    @property
    def offset_columns(self) -> np.ndarray:
        """The design (n, offsets)."""
        return (self.source_index[:, None] == np.arange(len(self.offset_sd))) * 1.0

    def with_values(self, value: np.ndarray) -> "Rows":
        return replace(self, series=replace(self.series, value=value))

    def with_errors(self, error: np.ndarray) -> "Rows":
        return replace(self, series=replace(self.series, error=error))


def choose_colour(star: Star) -> str:
    """The user's choice; or else V−K where there is K, V−R where there is that, and none with diameters alone."""
    available = [colour for colour, band in (("V-K", "K"), ("V-R", "V-R")) if band in star.photometry]
    if star.diameters is not None:
        available.append("none")
    colour = star.options.colour or next(iter(available), None)
    if colour not in available or (colour != "none" and "V" not in star.photometry):
        files = "; ".join(dict.fromkeys(series.origin for series in star.photometry.values())) or star.name
        needs = {"V-K": "V and K rows", "V-R": "V and Johnson V-R rows", "none": "angular diameters"}
        raise InputError(
            f"{files}: the distance needs {needs.get(colour or '', 'V rows with K or Johnson V-R rows, or diameters')}"
            f", but the usable bands are: {', '.join(star.photometry) or 'none'}. Add rows, or choose another colour."
        )
    return str(colour)


def build_rows(star: Star, physics: Physics) -> dict[str, Rows]:
    """Every kind of row that the star has and the colour uses."""

    def dereddened(band: str) -> Series:
        return replace(star.photometry[band], value=star.photometry[band].value - physics.extinction(band))

    kinds = [Rows("velocity", "velocity", star.velocities)]
    if "V" in star.photometry:
        kinds.append(Rows("light", "V", dereddened("V")))
    if physics.colour != "none":
        band = "K" if physics.colour == "V-K" else "V-R"
        kinds.append(Rows("colour", band, dereddened(band), physics.colour_terms()))
    if (diameters := star.diameters) is not None:
        if (diameters.value <= 0).any():
            raise InputError(f"{diameters.origin}: angular diameters must be positive.")
        value = np.log10(diameters.value * star.options.limb_darkening)
        logarithmic = replace(diameters, value=value, error=diameters.error / diameters.value / np.log(10))
        kinds.append(Rows("diameter", "diameter", logarithmic, (0.0, 0.0, 1.0)))
    for rows in kinds:
        if len(rows.series) < FEWEST_ROWS or not np.ptp(rows.series.value):
            raise InputError(
                f"{rows.series.origin}: too few {rows.label} rows ({len(np.unique(rows.series.value))} distinct). "
                f"A curve needs at least {FEWEST_ROWS}, at different phases."
            )
    if (swing := np.ptp(np.percentile(star.velocities.value, [20, 80]))) > FASTEST_PULSATION:
        raise InputError(f'{star.velocities.origin}: these velocities are too large for km/s. Set unit = "m/s".')
    if swing < SLOWEST_PULSATION:
        raise InputError(
            f"{star.velocities.origin}: these velocities vary by only {swing:.2g} km/s, too little for a Cepheid. "
            "Check their unit and column."
        )
    return {rows.kind: rows for rows in kinds}


def phase_terms(rows: dict[str, Rows], epoch: float, kind: str, curve: str) -> np.ndarray:
    """(t, t²) in decades from the epoch at one kind of row, (n, 2), less their means over a `curve`'s own rows.

    A correction that moves all of a curve's rows alike only turns the curve. Leaving that part out changes no
    prediction, and frees the correction of its tie to the harmonics.
    """
    these, own = (((rows[k].series.time - epoch) / DECADE)[:, None] ** [1, 2] for k in (kind, curve))
    return these - np.average(own, axis=0, weights=rows[curve].weights)
