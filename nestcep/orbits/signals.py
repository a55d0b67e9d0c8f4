"""Telling signals apart in samples whose planets carry no fixed labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A signal's window, in units of 1 / baseline.
WINDOW = 1.5
# The widest comb of peaks that is one signal, as a share of its frequency.
COMB = 0.08
# Cycles per day at which observations repeat: the sidereal and solar days, and twice each.
DAILY = (1.0027379, 1.0, 2.0054758, 2.0)
YEARLY = 1 / 365.25
Window = tuple[float, float]


def claim(window: Window, frequencies: np.ndarray, strengths: np.ndarray, free: np.ndarray) -> np.ndarray:
    """For each sample, the strongest of its `free` planets in the window, or −1; arrays are (n, planets).
    That planet is no longer free."""
    inside = free & (frequencies >= window[0]) & (frequencies <= window[1])
    found, chosen = inside.any(axis=1), np.where(inside, strengths, -np.inf).argmax(axis=1)
    free[np.flatnonzero(found), chosen[found]] = False
    return np.where(found, chosen, -1)


def _widened(middle: float, width: float, frequencies: np.ndarray, weights: np.ndarray, doubtful: float) -> Window:
    """Campaigns years apart split a peak into a comb. This is the narrowest window that holds nearly all of it."""
    nearest = np.abs(frequencies - middle).min(axis=1)
    widths = width * 2.0 ** np.arange(7)
    widths = widths[widths <= max(width, COMB * middle)]
    held = weights @ (nearest[:, None] <= widths / 2)
    half = widths[np.argmax(held >= 0.97 * held[-1])] / 2
    if held[-1] < doubtful and weights @ (nearest <= YEARLY + width) > 1.01 * held[-1]:
        half = max(half, YEARLY + width)
    return middle - half, middle + half


def find_windows(
    frequencies: np.ndarray,
    strengths: np.ndarray,
    weights: np.ndarray,
    baseline: float,
    least: float,
    doubtful: float = 0,
) -> list[tuple[Window, np.ndarray]]:
    """The windows that hold a planet with probability `least` or more, the likeliest first, each with its `claim`.

    This is the true inclusion probability of Hara et al. (2022). NaN marks a planet that a sample lacks.
    One that is less probable than `doubtful` also takes in the yearly aliases that can stand in for its signal.
    """
    free, width = ~np.isnan(frequencies), WINDOW / baseline
    found: list[tuple[Window, np.ndarray]] = []
    misses = 0
    # A comb's teeth are each less dense than a broad hump, so one poor window does not end the search.
    while free.any() and len(found) < 40 and misses < 5:
        order = np.argsort(frequencies[free])
        rising, mass = frequencies[free][order], np.broadcast_to(weights[:, None], free.shape)[free][order]
        total = np.append(0, np.cumsum(mass))
        ends = np.searchsorted(rising, rising + width)
        start = int((total[ends] - total[:-1]).argmax())
        middle = rising[np.searchsorted(total[1:], (total[start] + total[ends[start]]) / 2)]
        window = _widened(middle, width, np.where(free, frequencies, np.inf), weights, doubtful)
        planets = claim(window, frequencies, strengths, free)
        if weights @ (planets >= 0) < least:
            misses += 1
        else:
            found.append((window, planets))
    return sorted(found, key=lambda pair: -round(weights @ (pair[1] >= 0), 2))


@dataclass(frozen=True)
class Signal:
    """Rival peaks that are one signal, the likeliest first. Each gives a planet of each sample, or −1."""

    peaks: list[np.ndarray]

    @property
    def present(self) -> np.ndarray:
        return np.any([peak >= 0 for peak in self.peaks], axis=0)


def _are_rivals(first: float, second: float, baseline: float) -> bool:
    """Whether two frequencies are daily or yearly aliases, or neighbours."""
    tolerance = WINDOW / baseline
    daily = any(abs(gap - day) < tolerance + 0.003 for day in DAILY for gap in (first + second, abs(first - second)))
    return daily or abs(first - second) < 2 * tolerance or abs(abs(first - second) - YEARLY) < tolerance


def group_signals(windows: Sequence[tuple[Window, np.ndarray]], baseline: float) -> list[Signal]:
    """A peak joins a likelier one if it is that one's alias and mostly stands in for it, not beside it."""
    signals: list[tuple[list[float], Signal]] = []
    for window, planets in windows:
        frequency, here = sum(window) / 2, planets >= 0
        for centres, signal in signals:
            if (
                any(_are_rivals(frequency, centre, baseline) for centre in centres)
                and signal.present[here].mean() < 0.5
            ):
                centres.append(frequency)
                signal.peaks.append(planets)
                break
        else:
            signals.append(([frequency], Signal([planets])))
    return [signal for _, signal in signals]
