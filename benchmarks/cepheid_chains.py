"""Reversible jump against nested sampling on real stars."""

from common import SHARED, header, on_all_cores, row

import time

from nestcep import cepheid

CASES = [("delta-cep", "basic"), ("t-mon", "basic"), ("delta-cep", "default"), ("t-mon", "default")]


def both_methods(case):
    results, seconds = [], []
    for method in "nested", "rjmcmc":
        start = time.process_time()
        results.append(
            cepheid.analyse(SHARED / "cepheids" / case[0] / "star.toml", preset=case[1], method=method, seed=0)
        )
        seconds.append(f"{time.process_time() - start:.0f} s")
    nested, chains = results
    worst = max(
        abs(nested.probabilities.get(name, 0) - chains.probabilities.get(name, 0)) for name in {*nested, *chains}
    )
    theirs, ours = (result.average("distance_statistical") for result in results)
    return *case, chains.verdict, f"{worst:.3f}", f"{abs(ours.mean - theirs.mean) / theirs.sd:.3f}", *seconds


if __name__ == "__main__":
    header(
        "star", "preset", "chains", "worst difference in probability", "in distance, over its sd", "nested", "rjmcmc"
    )
    for cells in on_all_cores(both_methods, CASES):
        row(*cells)
