"""The basic preset against the reference values on both engines, and nested sampling's error over 50 seeds."""

from common import SHARED, header, on_all_cores, row

from itertools import product

import numpy as np
from references import CEPHEIDS

import nestcep
from nestcep.cepheid.analysis import prepare

ENGINES = ("dynesty", "ultranest")


def against_reference(task):
    (star, colour), engine = task
    log_z, distance, sd, radius = CEPHEIDS[star, colour]
    result = nestcep.cepheid.analyse(
        SHARED / "cepheids" / star / "star.toml", preset="basic", colour=colour, engine=engine, seed=0
    )
    listed = [(result["velocity {}, light {}".format(*orders)], value) for orders, value in log_z.items()]
    adopted = max(abs(e.log_z - value) for e, value in listed if result.probabilities[e.name] > 0.01)
    nested = max(abs(e.estimates["nested"].log_z - value) / e.estimates["nested"].log_z_err for e, value in listed)
    found = result.average("distance")
    cells = (
        f"{found} ({distance} ± {sd})",
        f"{abs(found.mean - distance) / sd:.3f}",
        f"{result.average('radius').mean:.1f} ({radius})",
    )
    return f"{star}, {colour}", engine, result.verdict, f"{adopted:.3f}", f"{nested:.1f}", *cells


def one_seed(task):
    engine, seed = task
    model = nestcep.cepheid.build_model(prepare(SHARED / "cepheids/delta-cep/star.toml", preset="basic"), 6, 4)
    result = nestcep.evidence(model, engine=engine, seed=seed)
    return (result.estimates["nested"].log_z, result.estimates["nested"].log_z_err, result.log_z, result.log_z_err)


if __name__ == "__main__":
    header(
        "star",
        "engine",
        "verdict",
        "worst adopted ln Z",
        "worst nested, in errors",
        "distance (reference)",
        "miss, in sd",
        "radius (reference)",
    )
    for cells in on_all_cores(against_reference, list(product(CEPHEIDS, ENGINES))):
        row(*cells)
    header("engine", "nested: mean", "scatter", "stated error", "ratio", "adopted: mean", "scatter / stated")
    for engine in ENGINES:
        nested, error, adopted, adopted_error = np.array(
            list(on_all_cores(one_seed, [(engine, seed) for seed in range(50)]))
        ).T
        scatter = nested.std(ddof=1)
        row(
            engine,
            f"{nested.mean():.3f}",
            f"{scatter:.3f}",
            f"{error.mean():.3f}",
            f"{scatter / error.mean():.2f}",
            f"{adopted.mean():.3f}",
            f"{adopted.std(ddof=1) / adopted_error.mean():.2f}",
        )
