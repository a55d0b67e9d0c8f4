"""Noticing the same measurements given twice."""

from collections.abc import Sequence

import numpy as np

from nestcep.readers.series import Series

# Days. Two reductions of one exposure differ by up to the light time across the Earth's orbit.
SAME_EXPOSURE = 0.007
# Chance or a joint campaign can match a few times. A copy matches at least this many rows, and this share of the
# rows in the span that both files cover.
FEWEST_MATCHES, MATCHED_SHARE = 3, 0.5


def shared_rows(times: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which `times` match one of the `others`. All are False if there are too few matches to show a copy."""
    others = np.sort(others)
    after = np.searchsorted(others, times).clip(0, len(others) - 1)
    matched = np.minimum(np.abs(others[after] - times), np.abs(others[after - 1] - times)) < SAME_EXPOSURE
    overlap = [np.sum((a > b.min() - 1) & (a < b.max() + 1)) for a, b in ((times, others), (others, times))]
    return matched & (matched.sum() >= max(FEWEST_MATCHES, MATCHED_SHARE * min(overlap)))


def find_repeats(parts: Sequence[Series], names: Sequence[str], simultaneous: bool) -> tuple[np.ndarray, list[str]]:
    """Which rows of the joined `parts` to keep, and a note on those that repeat an earlier row or file.

    Files that are `simultaneous`, such as two arms of one spectrograph, share times but not measurements.
    """
    kept, notes = [], []
    for index, (part, name) in enumerate(zip(parts, names, strict=True)):
        keep = np.zeros(len(part), bool)
        keep[np.unique(np.column_stack([part.time, part.value]), axis=0, return_index=True)[1]] = True
        if not keep.all():
            notes.append(f"{name} has {np.sum(~keep)} row(s) twice; the repeats were left out.")
        for earlier, earlier_name in zip(() if simultaneous else parts[:index], names, strict=False):
            if (repeats := shared_rows(part.time, earlier.time) & keep).any():
                notes.append(
                    f"{repeats.sum()} of the {len(part)} rows of {name} are the same measurements as in "
                    f"{earlier_name}, and were left out as duplicates. "
                    "If they are another instrument's, set simultaneous = true."
                )
                keep &= ~repeats
        kept.append(keep)
    return np.concatenate(kept), notes
