"""A star and its measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nestcep.cepheid.data.options import Options
from nestcep.errors import InputError
from nestcep.readers import Series


@dataclass(frozen=True, kw_only=True)
class Star:
    """All that the analysis needs.

    Attributes
    ----------
    period, epoch
        Days. The epoch only sets the zero of phase.
    ebv, latitude
        E(B−V) in magnitudes, and Galactic latitude in degrees.
    velocities, photometry, diameters
        In km/s; in magnitudes by band ("V", "K", "V-R"); in mas. All on one zero point of time.
    zero_point_assumed
        Whether the times came from several files that did not state their zero point.
    """

    name: str
    period: float
    ebv: float
    latitude: float
    velocities: Series
    photometry: Mapping[str, Series] = field(default_factory=dict)
    diameters: Series | None = None
    epoch: float | None = None
    options: Options = field(default_factory=Options)
    zero_point_assumed: bool = False
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (0 < self.period < np.inf and abs(self.latitude) <= 90 and abs(self.ebv) < 10):
            raise InputError(f"{self.name}: needs a positive period, |latitude| ≤ 90 and a finite ebv below 10.")
