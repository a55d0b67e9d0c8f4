"""Evidences from a separate implementation, by importance sampling. The tests use them too."""

from pathlib import Path

# By (star, colour): ln Z at (velocity order, light order), the averaged distance and its sd in pc, and the radius.
CEPHEIDS = {
    ("delta-cep", "V-K"): (
        {(3, 3): 253.91, (6, 4): 353.21, (6, 5): 350.38, (7, 4): 353.08, (7, 5): 350.31},
        241.4,
        5.8,
        39.0,
    ),
    ("t-mon", "V-K"): ({(3, 3): -355.46, (8, 6): -113.19, (8, 7): -114.09, (10, 6): -117.20}, 1287, 49, 134.9),
    ("t-mon", "V-R"): ({(3, 3): -390.25, (8, 6): -139.29, (8, 7): -140.81, (10, 6): -142.99}, 1688, 111, 181.8),
}
# By (EPRV3 data set, priors): log10 Z of 0 to 3 planets.
EPRV3 = {
    (1, "broad"): (-211.98, -193.67, -173.19, -173.51),
    (1, "narrow"): (-211.98, -191.78, -169.71, -169.68),
    (3, "broad"): (-169.64, -163.35, -159.26, -159.58),
    (3, "narrow"): (-169.64, -161.85, -156.16, -157.66),
    (5, "broad"): (-167.03, -164.57, -164.19, -164.46),
    (5, "narrow"): (-167.03, -162.92, -160.55, -161.35),
}


def eprv3_system(data, number, priors):
    """One of the challenge's data sets, from the folder of shared `data`."""
    from nestcep.planets import read_system

    folder, windows = data / "planets/eprv3", None
    if priors == "narrow":
        lines = (folder / f"prior_bounds_{number:04}.txt").read_text().strip().splitlines()
        windows = [[float(cell) for cell in line.split(",")[2:]] for line in lines]
    return read_system(
        folder / f"rvs_{number:04}.txt", Path(__file__).parents[1] / "examples/eprv3.toml", period_windows=windows
    )
