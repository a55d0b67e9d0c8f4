"""HD 80606 b, at e = 0.93, over ten seeds: one planet in Gaussian noise, whose ln Z is −909.7.

python benchmarks/planet_hd80606.py
"""

from common import SHARED, header, on_all_cores, row

import numpy as np

from nestcep import planets


def run(seed):
    config = planets.Config(noise="gaussian")
    result = planets.analyse(SHARED / "planet-survey/HD80606", config=config, max_planets=1, seed=seed)
    (planet,) = result.presentation.extra["planets"]
    return planet["period"]["median"], result.best.log_z, result.best.log_z_err, result.verdict == "verified"


if __name__ == "__main__":
    periods, logs, errors, verified = np.array(list(on_all_cores(run, range(10)))).T
    header("periods (d)", "mean ln Z", "its scatter", "stated error", "verified")
    numbers = f"{logs.mean():.2f}", f"{logs.std(ddof=1):.3f}", f"{errors.mean():.3f}"
    row(f"{periods.min():.4f} to {periods.max():.4f}", *numbers, f"{verified.sum():.0f} of 10")
