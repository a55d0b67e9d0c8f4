"""EPRV3 set 1, broad priors, on one core: nestcep's ladder against rivals' two-planet runs on its likelihood."""

from common import SHARED, header, row

import time

import numpy as np
import rival_kima
import rivals
from references import EPRV3, eprv3_system

from nestcep import planets

LIMIT, KIMA_STEPS = 240, 5000

if __name__ == "__main__":
    system, reference = eprv3_system(SHARED, 1, "broad"), EPRV3[1, "broad"]
    two = planets.build_model(system, 2)
    two.log_likelihood(two.prior_transform(np.full(two.ndim, 0.4)))  # so that compiling is not timed
    header("method", "planets", "CPU", "error in log10 Z", "stated")
    start = time.process_time()
    ladder = list(planets.analyse(system, seed=0).values())
    misses = ", ".join(f"{e.log_z / np.log(10) - value:+.3f}" for e, value in zip(ladder, reference, strict=True))
    row(
        "nestcep, checked",
        "0 to 3",
        f"{time.process_time() - start:.0f} s",
        misses,
        f"{ladder[-1].log_z_err / np.log(10):.3f}",
    )
    for name, sampler, options in (
        ("dynesty, defaults", rivals.run_dynesty, {"n_live": 500}),
        ("nautilus, defaults", rivals.run_nautilus, {"n_live": 2000, "n_eff": 10_000}),
    ):
        log_z, error, seconds, _ = rivals.timed(
            sampler, two.ndim, two.prior_transform, two.log_likelihood, (), 0, LIMIT, **options
        )
        outcome = (
            ("unfinished", "")
            if np.isnan(log_z)
            else (f"{log_z / np.log(10) - reference[2]:+.2f}", f"{error / np.log(10):.2f}")
        )
        row(name, 2, f"{seconds:.0f} s", *outcome)
    log_z, seconds = rival_kima.eprv3(2, KIMA_STEPS)
    row(f"kima, {KIMA_STEPS:,} steps", 2, f"{seconds:.0f} s", f"{log_z / np.log(10) - reference[2]:+.2f}", "none")
