"""What the benchmarks share. Import it first: it holds NumPy to one thread."""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from nestcep.parallel import ONE_THREAD

os.environ.update(ONE_THREAD)

SHARED = Path(os.environ.get("NESTCEP_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"


def on_all_cores(function, items):
    """`function` of each item, in order, on JOBS processes."""
    with ProcessPoolExecutor(int(os.environ.get("JOBS", os.cpu_count()))) as pool:
        yield from pool.map(function, items)


def rms(values):
    values = list(values)
    return (sum(value**2 for value in values) / len(values)) ** 0.5


def row(*cells):
    """One line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
