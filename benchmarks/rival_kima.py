"""kima on the two-planet model of EPRV3 set 1, with the challenge's priors and kernel. It has its own likelihood."""

from common import SHARED

import contextlib
import subprocess
import sys
import tempfile
import time

import kima
import numpy as np
from kima import distributions


def sample(count, steps):
    data = kima.RVData(*np.loadtxt(SHARED / "planets/eprv3/rvs_0001.txt").T.tolist(), instrument="one")
    model = kima.GPmodel(fix=True, npmax=count, data=data)
    model.Cprior, model.Jprior = distributions.Uniform(-1000, 1000), distributions.ModifiedLogUniform(1, 99)
    # kima's smoothness is twice the challenge's.
    for index, value in enumerate([3**0.5, 50, 20, 1], 1):
        setattr(model, f"eta{index}_prior", distributions.Fixed(value))
    model.conditional.Pprior = distributions.LogUniform(1.25, 10_000)
    model.conditional.Kprior = distributions.ModifiedLogUniform(1, 999)
    model.conditional.eprior = distributions.TruncatedRayleigh(0.2, 0, 1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        start = time.process_time()
        kima.run(model, steps=steps, seed=1, print_thin=steps)
        seconds = time.process_time() - start
        print("\n", kima.load_results(model, verbose=False).evidence, seconds)


def run_kima(count, steps):
    """ln Z and CPU seconds. It runs apart, since its compiled code prints."""
    done = subprocess.run(
        [sys.executable, __file__, str(count), str(steps)], capture_output=True, text=True, check=True
    )
    return map(float, done.stdout.split()[-2:])


if __name__ == "__main__":
    sample(*map(int, sys.argv[1:]))
