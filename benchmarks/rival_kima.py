"""kima, with its own likelihood, in a process of its own since its compiled code prints."""

from common import SHARED

import json
import os
import subprocess
import sys
import tempfile

import numpy as np

# kima needs much that nestcep does not, so it may live in another environment.
PYTHON = os.environ.get("KIMA_PYTHON", sys.executable)
SCRIPT = """
import json, sys, time
import kima, numpy as np
from kima import distributions as d
from kima.pykima.classic import postprocess

job = json.load(sys.stdin)
rows = job["rows"]
names = [str(index) for index in range(len(rows[0]))]
data = kima.RVData(*rows, instruments=names) if len(names) > 1 else kima.RVData(*(x[0] for x in rows), instrument="0")
if "process" in job:
    model = kima.GPmodel(fix=True, npmax=job["planets"], data=data)
    model.Cprior = d.Uniform(-1000, 1000)
    for index, value in enumerate(job["process"], 1):
        setattr(model, f"eta{index}_prior", d.Fixed(value))
else:
    model = kima.RVmodel(fix=False, npmax=job["planets"], data=data)
    model.studentt, model.trend, model.degree = True, True, 2
model.Jprior = d.ModifiedLogUniform(1, job["jitter"])
model.conditional.Pprior = d.LogUniform(*job["periods"])
model.conditional.Kprior = d.ModifiedLogUniform(1, job["amplitude"])
model.conditional.eprior = d.TruncatedRayleigh(0.2, 0, 1)
start = time.process_time()
kima.run(model, steps=job["steps"], seed=job["seed"], print_thin=job["steps"])
seconds = time.process_time() - start
column = open("sample.txt").readline().lstrip("# ").split().index("Np")
sample, info, levels = (np.loadtxt(f"{name}.txt") for name in ("sample", "sample_info", "levels"))
stages = []
for share in job["shares"]:
    end = int(share * len(info))
    loaded = {"sample": sample[:end], "sample_info": info[:end], "levels": levels[: int(info[:end, 0].max()) + 1]}
    log_z = postprocess(plot=False, verbose=False, loaded=loaded)[0]
    weights = np.loadtxt("weights.txt")
    counts = np.bincount(sample[:end, column].astype(int), weights, job["planets"] + 1)
    stages.append({"seconds": share * seconds, "log_z": float(log_z), "counts": counts.tolist()})
print("\\n" + json.dumps(stages))
"""


def _run(job):
    with tempfile.TemporaryDirectory() as folder:
        options = {"input": json.dumps(job), "cwd": folder, "stdout": subprocess.PIPE, "text": True}
        return json.loads(subprocess.run([PYTHON, "-c", SCRIPT], check=True, **options).stdout.splitlines()[-1])


def eprv3(count, steps):
    """ln Z and CPU seconds for set 1, with the challenge's priors and kernel. kima's smoothness is twice theirs."""
    rows = np.loadtxt(SHARED / "planets/eprv3/rvs_0001.txt").T[:, None].tolist()
    priors = {"process": [3**0.5, 50, 20, 1], "jitter": 99, "periods": [1.25, 10_000], "amplitude": 999}
    (stage,) = _run({"rows": rows, "planets": count, "steps": steps, "seed": 1, "shares": [1], **priors})
    return stage["log_z"], stage["seconds"]


def count_probabilities(noise, seed, steps, shares):
    """The CPU seconds and the counts' probabilities after these shares of one run. The priors of the orbits, jitters
    and counts are nestcep's; those of the offsets and the trend are kima's own."""
    series, each = noise.series, [noise.instrument == index for index in range(len(noise.instruments))]
    rows = [[column[own].tolist() for own in each] for column in (series.time, noise.values, noise.errors)]
    priors = {
        "jitter": max(99, noise.range),
        "periods": [0.5, 2 * noise.baseline],
        "amplitude": max(999, 3 * noise.range),
    }
    for stage in _run({"rows": rows, "planets": 8, "steps": steps, "seed": seed + 1, "shares": shares, **priors}):
        odds = stage["counts"] * 3.0 ** -np.arange(9)
        yield stage["seconds"], odds / odds.sum()
