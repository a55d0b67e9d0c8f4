"""CPU seconds of every feature in a new process, by the command and by Python, on simulated inputs.

    python benchmarks/speed_features.py [FEATURE ...]

The command also checkpoints, saves and writes the report. A large input has ten times the rows of a small one, or for
a Fourier series a hundred times. A cold run has nothing compiled yet; for the others, run `make test` first.
"""

from common import header, on_all_cores, row

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from nestcep import cepheid
from nestcep.orbits.kepler import orbit_velocities

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from toys import write_star

SEED = 2027
ORBITS = np.array([[[17.3, 9.0, 0.1, 1.0, 2.0], [71.9, 6.0, 0.2, 4.0, 0.5]]])


def star(folder, scale, extra=""):
    rows = (70 * scale, 110 * scale, 35 * scale)
    path = write_star(cepheid.simulate(period=13.7, rows=rows, sources=3, seed=SEED).star, folder, extra)
    return ["cepheid", path], f"cepheid.analyse('{path}')"


def system(folder, scale, config="", rows=70):
    rng = np.random.default_rng(SEED)
    time = np.sort(rng.uniform(0, 500, rows * scale))
    velocity = orbit_velocities(time, ORBITS)[0] + rng.normal(0, 2, len(time))
    np.savetxt(path := folder / "rv.txt", np.column_stack([time, velocity, np.full(len(time), 1.5)]))
    (toml := folder / "config.toml").write_text(config)
    return ["planets", path, "--config", toml], f"planets.analyse('{path}', config='{toml}')"


def curve(folder, scale):
    rng = np.random.default_rng(SEED)
    time = rng.uniform(0, 300, 200 * scale**2)
    np.savetxt(
        path := folder / "curve.txt", np.column_stack([time, np.exp(np.cos(time)) + rng.normal(0, 0.1, len(time))])
    )
    return ["fourier", path, "--period", 2 * np.pi], f"fourier.analyse('{path}', {2 * np.pi})"


def own_model(folder, scale):
    """A Gaussian in 2 or 20 dimensions, with a likelihood of one point at a time."""
    priors = f"{{f'x{{i}}': priors.Uniform(-5, 5) for i in range({2 * scale})}}"
    return None, f"evidence(Model('own', {priors}, lambda x: -8 * x @ x))"


FEATURES = {
    "Cepheid": (star,),
    "Cepheid, basic": (star, "preset = 'basic'"),
    "Cepheid, wavelets": (star, "basis = 'wavelet'"),
    "Cepheid, rjmcmc": (star, "method = 'rjmcmc'"),
    "Cepheid, bisector": (star, "method = 'bisector'"),
    "Cepheid, binary": (star, "binary = true"),
    "planets": (system,),
    "planets, GP, up to 2": (system, "max_planets = 2\n[gp]", 25),
    "planets, N-body": (system, "dynamics = 'nbody'\nstellar_mass = 0.5", 25),
    "Fourier series": (curve,),
    "own model": (own_model,),
}


def seconds(arguments, **environment):
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    job = subprocess.Popen([sys.executable, *map(str, arguments)], env=os.environ | environment, **quiet)
    _, status, usage = os.wait4(job.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 3):
        raise RuntimeError(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, " (unverified)" * (code == 3)


def measure(task):
    name, scale, way = task
    with tempfile.TemporaryDirectory() as folder:
        build, *options = FEATURES[name]
        command, call = build(Path(folder), scale, *options)
        if way == "Python":
            names = call.split(".")[0] if command else "Model, evidence, priors"
            line = ["-c", f"from nestcep import {names}; {call[:-1]}, seed=0)"]
        elif command and (way == "warm" or "," not in name):
            line = ["-m", "nestcep", *command, "--jobs", 1, "--out", f"{folder}/out"]
        else:
            return ""
        return "{:.1f}{}".format(*seconds(line, **({"NUMBA_CACHE_DIR": f"{folder}/cache"} if way == "cold" else {})))


if __name__ == "__main__":
    header("start-up, best of five", "CPU seconds")
    for line in ["-c", "import numpy"], ["-c", "import nestcep"], ["-m", "nestcep", "--help"]:
        row(f"`python {' '.join(line)}`", f"{min(seconds(line)[0] for _ in range(5)):.3f}")
    names = sys.argv[1:] or list(FEATURES)
    ways = [(1, "cold"), (1, "warm"), (1, "Python"), (10, "warm"), (10, "Python")]
    cells = on_all_cores(measure, [(name, *way) for name in names for way in ways])
    header("feature", "small: cold command", "command", "Python", "large: command", "Python")
    for name in names:
        row(name, *(next(cells) for _ in ways))
