"""MPI jobs: the speed-up on real cores, scaling under simulated load, and resuming after SIGKILL.

    python benchmarks/cluster.py [speedup] [scaling] [kills]

Run nothing beside the first two.
"""

from common import SHARED, header, row

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import nestcep

# The budget of each model with a slow likelihood.
CALLS = 15_000
MPIEXEC = Path(sys.executable).with_name("mpiexec")
QUIET = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
STARS = ["y-sct", "vx-per", "ls-pup", "kq-sco", "aq-pup", "rz-vel", "uu-mus", "vx-cyg"]


def launcher(ranks):
    return [*([MPIEXEC, "-n", str(ranks)] if ranks > 1 else []), sys.executable]


def catalogue(stars, ranks, out):
    files = [SHARED / "cepheids" / star / "star.toml" for star in stars]
    return [*launcher(ranks), "-m", "nestcep", "cepheid", *files, "--jobs", "1", "--json", "--out", out]


def output(line):
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def slow_job(load, spread, count, seconds):
    """What each rank runs: `count` Gaussians whose likelihood computes or sleeps for `seconds` a point."""

    def log_likelihood(points):
        if load == "sleep":
            time.sleep(seconds * len(points))
        else:
            end = time.thread_time() + seconds * len(points)
            while time.thread_time() < end:
                sum(range(100))
        return -50 * np.square(points - 0.3).sum(axis=1)

    priors = dict.fromkeys("xy", nestcep.priors.Uniform(-2, 2))
    models = [nestcep.Model(f"model {index}", priors, log_likelihood, vectorized=True) for index in range(count)]
    # Start-up is not timed: 16 ranks would import on two cores.
    nestcep.compare([nestcep.Model("start", priors, lambda x: -x @ x)], seed=0, spread=spread, max_calls=2000)
    start = time.perf_counter()
    result = nestcep.compare(models, seed=0, spread=spread, max_calls=CALLS)
    if result.writes:
        print(json.dumps([time.perf_counter() - start, sum(e.calls for e in result.values()) * seconds]))


def timed_job(ranks, *arguments):
    """Wall seconds, and the seconds that the likelihood calls take in all."""
    return json.loads(output([*launcher(ranks), __file__, "job", json.dumps(arguments)]))


def descendants(pid):
    children = [int(c) for task in Path(f"/proc/{pid}/task").glob("*/children") for c in task.read_text().split()]
    return [pid, *(found for child in children for found in descendants(child))]


def signal_job(job, number):
    for pid in descendants(job.pid)[::-1]:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def taking_turns(lines, turns):
    """Wall seconds of jobs that have the machine in turn, each for its own number of seconds.

    A shared host's speed drifts by a fifth within minutes, so one job after the other would not be a fair race.
    """
    jobs, times = [], [0.0] * len(lines)
    while len(jobs) < len(lines) or any(job.returncode is None for job in jobs):
        for index, (line, turn) in enumerate(zip(lines, turns, strict=True)):
            start = time.perf_counter()
            if index == len(jobs):
                jobs.append(subprocess.Popen(line, **QUIET))
            if (job := jobs[index]).returncode is None:
                signal_job(job, signal.SIGCONT)
                try:
                    if job.wait(turn):
                        raise RuntimeError(f"{line} failed")
                except subprocess.TimeoutExpired:
                    signal_job(job, signal.SIGSTOP)
                times[index] += time.perf_counter() - start
    return times


def speedup():
    header("job", "one process", "two ranks", "ratio")
    with tempfile.TemporaryDirectory() as out:
        times = taking_turns([catalogue(STARS, ranks, f"{out}/{ranks}") for ranks in (1, 2)], (4, 2))
    points = [timed_job(ranks, "compute", "points", 1, 0.005)[0] for ranks in (1, 2)]
    for name, (one, two) in (f"a catalogue of {len(STARS)} stars", times), ("5 ms a call, spreading points", points):
        row(name, f"{one:.0f} s", f"{two:.0f} s", f"{one / two:.2f}")


def scaling():
    header("spread", "sleep per call", "4 ranks", "8 ranks", "16 ranks")
    for spread, per_rank, seconds in ("models", 3, 0.001), ("points", 0, 0.02):
        cells = []
        for ranks in 4, 8, 16:
            wall, busy = timed_job(ranks, "sleep", spread, per_rank * ranks or 1, seconds)
            cells.append(f"{busy / ranks / wall:.0%} ({wall:.0f} s)")
        row(spread, f"{1000 * seconds:g} ms", *cells)


def kills():
    """Each job is killed at a random moment of its run, and resumed on 1 to 3 ranks."""
    rng, same, hits = np.random.default_rng(0), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        durations = {}
        for ranks in 1, 2:
            start = time.perf_counter()
            expected = output(catalogue(STARS[:2], ranks, f"{folder}/unbroken-{ranks}"))
            durations[ranks] = time.perf_counter() - start
        header("ranks", "killed after", "resumed on", "same result")
        while hits < 20:
            ranks, out = 1 + hits % 2, tempfile.mkdtemp(dir=folder)
            with subprocess.Popen(catalogue(STARS[:2], ranks, out), **QUIET) as job:
                time.sleep(moment := rng.uniform(0.1, 1) * durations[ranks])
                if job.poll() is not None:
                    continue
                signal_job(job, signal.SIGKILL)
            hits += 1
            same += (matches := output(catalogue(STARS[:2], 1 + hits % 3, out)) == expected)
            row(ranks, f"{moment:.1f} s", 1 + hits % 3, "yes" if matches else "NO")
    print(f"\n{same} of {hits} killed jobs resumed to the unbroken run's JSON, to the last digit")


if __name__ == "__main__":
    if sys.argv[1:2] == ["job"]:
        slow_job(*json.loads(sys.argv[2]))
    for part in speedup, scaling, kills:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
