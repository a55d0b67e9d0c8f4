"""The priors that all the models of one star share."""

import numpy as np

from nestcep.cepheid.curves.smooth import PHASE_SHIFT_SD
from nestcep.cepheid.data.rows import DECADE
from nestcep.cepheid.model.binary import orbit_priors
from nestcep.cepheid.model.distance_priors import SCALE_HEIGHT, SCALE_HEIGHT_SD, DiskAndBeyond, ExponentialDisk
from nestcep.cepheid.pilot.prepared import StarData
from nestcep.errors import InputError, unknown
from nestcep.priors import LogUniform, Normal, Prior, TruncatedNormal, Uniform

# The prior width of the phase correction, in cycles per decade and per decade squared.
PHASE_CORRECTION_SD = 0.2
COLLAPSED_NORMALS = ("mean_velocity", "mean_light")


def star_priors(data: StarData) -> dict[str, Prior]:
    """The priors that do not depend on the orders, with the user's in place of the defaults."""
    options, basic = data.star.options, data.is_basic
    priors: dict[str, Prior] = {}
    if basic and "distance" not in options.priors:
        priors["scale_height"] = Normal(SCALE_HEIGHT, SCALE_HEIGHT_SD)
    priors["distance_statistical"] = (
        ExponentialDisk(data.star.latitude, "scale_height") if basic else DiskAndBeyond(data.star.latitude)
    )
    priors |= {"phi0": LogUniform(1e-3 if basic else 1e-5, 10), "phase_shift": Normal(0, PHASE_SHIFT_SD)}
    priors |= {f"sigma_{kind}": LogUniform(0.05, 20) for kind in data.rows}
    priors |= {"tau_velocity": LogUniform(0.1, 100), "mean_velocity": Normal(0, 200)}
    if "light" in data.rows:
        priors |= {"tau_light": LogUniform(1e-3, 3), "mean_light": Normal(10, 10)}
    if options.parallax is not None:
        priors["p"] = Uniform(0.3, 3)
    if not basic:
        # Over a short span, it is the pilot's period that is uncertain.
        reach = max(np.abs(r.series.time - data.ephemeris.epoch).max() for r in data.rows.values()) / DECADE
        priors["phase_rate"] = Normal(0, PHASE_CORRECTION_SD / min(reach, 1))
        priors["phase_curvature"] = Normal(0, PHASE_CORRECTION_SD)
    if options.binary:
        priors |= orbit_priors(data.star.period)
    spelling = {"distance": "distance_statistical", "angular_diameter": "phi0", "projection_factor": "p"}
    for name, spec in options.priors.items():
        if (parameter := spelling.get(name, name)) not in priors:
            known = [next((said for said, own in spelling.items() if own == p), p) for p in priors]
            raise InputError(f"{data.star.name}, [priors]: {unknown('parameter', name, known)}")
        priors[parameter] = _checked(name, spec.build(), data.star.name)
    return priors


def _checked(name: str, prior: Prior, star: str) -> Prior:
    """The user's prior, cut at zero if the parameter is positive."""
    if name in COLLAPSED_NORMALS and type(prior) is not Normal:
        raise InputError(f"{star}, [priors]: {name} is integrated out, so its prior must be normal.")
    if name not in (*COLLAPSED_NORMALS, "phase_shift", "phase_rate", "phase_curvature"):
        if type(prior) is Normal:
            return TruncatedNormal(prior.arguments[0], prior.arguments[1], 0.0)
        if prior.transform([1e-12])[0] < 0:
            raise InputError(f"{star}, [priors]: {name} is positive, but its prior {prior!r} reaches below zero.")
    return prior
