"""A star and its measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nestcep.cepheid.data.options import Options
from nestcep.errors import InputError
from nestcep.readers import Record, Series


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
        Whether a file's times were taken as JD − 2400000 only because they have five digits. They may be MJD.
    records
        What was read from each file.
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
    records: Sequence[Record] = ()

    def __post_init__(self) -> None:
        if not (0 < self.period < np.inf and abs(self.latitude) <= 90 and abs(self.ebv) < 10):
            raise InputError(f"{self.name}: needs a positive period, |latitude| ≤ 90 and a finite ebv below 10.")
