"""How narrow a mode can be missed: half the evidence in a spike on a base of width 1, in four dimensions."""

from common import header, on_all_cores, row

from problems import spike

import nestcep

WIDTHS, SEEDS = (0.3, 0.1, 0.03, 0.01, 0.001), 5


def found(task):
    problem = spike(4, *task[:2])
    return abs(nestcep.evidence(problem.model(), seed=task[2]).log_z - problem.log_z) < 0.1


if __name__ == "__main__":
    header(f"runs of {SEEDS} that find it, by the spike's width", *WIDTHS)
    for offset in 0, 2:
        results = on_all_cores(found, [(width, offset, seed) for width in WIDTHS for seed in range(SEEDS)])
        row(
            f"{offset} base widths from the base's peak",
            *(sum(next(results) for _ in range(SEEDS)) for _ in WIDTHS),
        )
