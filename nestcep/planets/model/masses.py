"""A planet's mass and distance from its orbit."""

from typing import Any

import numpy as np

GM_SUN, GM_EARTH, AU = 1.3271244e20, 3.986004e14, 1.495978707e11  # IAU 2015 B3, in SI units


def mass_and_axis(period: Any, amplitude: Any, e: Any, star: Any) -> tuple[Any, Any]:
    """m sin i (M⊕) and a (au), from days, m/s and solar masses: m³ / (M + m)² = P K³ (1 − e²)^(3/2) / 2πG."""
    turn = period * 86_400 / (2 * np.pi)
    function, gm = turn * amplitude**3 * (1 - e**2) ** 1.5, 0.0
    for _ in range(30):
        gm = (function * (star * GM_SUN + gm) ** 2) ** (1 / 3)
    return gm / GM_EARTH, ((star * GM_SUN + gm) * turn**2) ** (1 / 3) / AU
