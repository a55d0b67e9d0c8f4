"""The whole command on delta Cep against plain dynesty on one of its 144 models; and the cost of ten times the rows.

    python benchmarks/speed_cepheid.py

Everything runs on one core. Run nothing beside it.
"""

from common import SHARED, header, row

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dynesty
import numpy as np
import rivals
from frozen_cepheid import FullModel

import nestcep
from nestcep import cepheid
from nestcep.cepheid.analysis import prepare

# What dynesty's defaults take to finish the full (6, 4) model, and how many of those calls are timed.
DYNESTY_CALLS, TIMED_CALLS = 16.5e6, 200_000


def command(*arguments):
    """Wall seconds and peak megabytes of a command with a new output folder."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        line = [sys.executable, "-m", "nestcep", *map(str, arguments), "--jobs", "1", "--out", out]
        _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)
        if status:
            raise RuntimeError(f"{line} failed")
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def plain_dynesty(folder):
    """Seconds for the whole run, scaled from a stretch after the opening phase."""
    model = FullModel(folder, 6, 4)
    sampler = dynesty.NestedSampler(
        model.log_likelihood, model.prior_transform, model.ndim, rstate=np.random.default_rng(0)
    )
    start = None
    for _ in sampler.sample():
        if start is None and sampler.ncall > 30_000:
            start, first = time.process_time(), sampler.ncall
        if start is not None and sampler.ncall > first + TIMED_CALLS:
            return (time.process_time() - start) / (sampler.ncall - first) * DYNESTY_CALLS


def one_model(folder):
    """The (6, 4) model alone, with nautilus on nestcep's collapsed likelihood. ln Z is 353.21."""
    model = cepheid.build_model(prepare(folder / "star.toml", preset="basic"), 6, 4)
    nestcep.evidence(model, seed=0)  # so that imports are not timed
    header("the (6, 4) model to ±0.05", "CPU", "error of ln Z", "ratio")
    start = time.process_time()
    found = nestcep.evidence(model, seed=1)
    own = time.process_time() - start
    row("nestcep, checked", f"{own:.2f} s", f"{found.log_z - 353.21:+.3f}", "")
    log_z, _, seconds, _ = rivals.timed(
        rivals.run_nautilus, model.ndim, model.prior_transform, model.log_likelihood, (), 0, 600
    )
    row("nautilus, collapsed", f"{seconds:.0f} s", f"{log_z - 353.21:+.3f}", f"{seconds / own:.0f}")


def tenfold(folder, target):
    """Each row ten times over, whole periods later, with new noise of half a typical error."""
    rng, period = (np.random.default_rng(0), float((folder / "star.toml").read_text().split("period =")[1].split()[0]))
    (target / "star.toml").write_text((folder / "star.toml").read_text())
    for name, column, noise in ("velocity.csv", 1, 0.5), ("photometry.csv", 2, 0.01):
        head, *lines = (folder / name).read_text().splitlines()
        rows = []
        for copy in range(10):
            for cells in (line.split(",") for line in lines):
                cells[0], cells[column] = (
                    f"{float(cells[0]) + copy * period:.4f}",
                    f"{float(cells[column]) + noise * rng.normal():.4f}",
                )
                rows.append(",".join(cells))
        (target / name).write_text("\n".join([head, *rows]))
    return target / "star.toml"


if __name__ == "__main__":
    delta_cep, x_cyg = SHARED / "cepheids/delta-cep", SHARED / "cepheids/x-cyg"
    command("demo")  # so that compiling is not timed
    baseline, (seconds, memory) = (
        plain_dynesty(delta_cep),
        command("cepheid", delta_cep / "star.toml", "--preset", "basic"),
    )
    header("run", "time", "memory", "ratio")
    row("plain dynesty, delta Cep, the full (6, 4) model alone", f"{baseline:.0f} s", "", "")
    row(
        "nestcep, delta Cep, basic: 144 models, checks and report",
        f"{seconds:.1f} s",
        f"{memory:.0f} MB",
        f"{baseline / seconds:.0f} times faster",
    )
    usual = command("cepheid", x_cyg / "star.toml")
    row("X Cyg, default", f"{usual[0]:.1f} s", f"{usual[1]:.0f} MB", "")
    with tempfile.TemporaryDirectory() as folder:
        large = command("cepheid", tenfold(x_cyg, Path(folder)))
    row(
        "X Cyg, ten times the rows",
        f"{large[0]:.1f} s",
        f"{large[1]:.0f} MB",
        f"{large[0] / usual[0]:.1f} in time, {large[1] / usual[1]:.1f} in memory",
    )
    one_model(delta_cep)
