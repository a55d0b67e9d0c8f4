"""A simulated light curve and velocity curve, writing them as tables, and running commands on them."""

import os
import signal
from unittest import mock

import numpy as np
from click.testing import CliRunner

from nestcep.cli import main

RNG = np.random.default_rng(0)
PERIOD, ROWS = 5.3663, 60
JD = np.round(2_458_400 + np.sort(RNG.uniform(0, 900, ROWS)), 5)


def cepheid_shape(angle):
    """A1 = 0.3, R21 = 0.4 and φ21 = 4.2."""
    return 0.3 * np.cos(angle) + 0.12 * np.cos(2 * angle + 4.2)


MAG = np.round(11 + cepheid_shape(2 * np.pi * JD / PERIOD) + RNG.normal(0, 0.01, ROWS), 4)
RV = np.round(8 * np.sin(2 * np.pi * JD / 11.3) + RNG.normal(0, 1.5, ROWS), 3)


def changed(usual, **rows):
    """A column with other cells in some rows: changed("A", r3="C")."""
    cells = np.broadcast_to(usual, ROWS).astype(object)
    for row, cell in rows.items():
        cells[int(row[1:])] = cell
    return cells


def halves(first, second):
    return np.repeat([first, second], ROWS // 2)


def without(values, *rows):
    return np.delete(values, rows)


def lines(columns, separator=","):
    return [separator.join(map(str, row)) for row in zip(*(np.broadcast_to(c, ROWS) for c in columns), strict=True)]


def write(path, columns, separator=",", above=""):
    """`columns` are by name, or else a list for a file with no header."""
    header = [separator.join(columns)] if isinstance(columns, dict) else []
    path.parent.mkdir(exist_ok=True)
    path.write_text(above + "\n".join(header + lines(columns.values() if header else columns, separator)) + "\n")
    return path


def in_process(*arguments):
    """Run a command without the seconds that a new process takes to start, and undo what it sets for its process."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with mock.patch.dict(os.environ):
            return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    finally:
        signal.signal(signal.SIGTERM, handler)


def assert_rows(series, time, value, error=None):
    np.testing.assert_allclose(series.time, time, rtol=0, atol=1e-5)
    np.testing.assert_allclose(series.value, value, rtol=1e-6)
    if error is not None:
        np.testing.assert_allclose(series.error, error, rtol=1e-4)
