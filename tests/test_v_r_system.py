"""Cousins V−R under the label V-R is refused, and Johnson V−R is not."""

import re
from dataclasses import replace

import numpy as np
import pytest
from toys import small_star

from nestcep import InputError, cepheid
from nestcep.cepheid.analysis import prepare
from nestcep.cepheid.preparation import Prepared
from nestcep.cepheid.report.v_r_system import check_v_r_system


def with_v_r(cousins_rows, **options):
    """Johnson's V−R from the surface-brightness relations and V−K, and Cousins's as about 0.7 of it,
    so that neither uses the numbers that tell the systems apart."""
    star = small_star(rows=(40, 50, 50)).star
    v, k, physics = star.photometry["V"], star.photometry["K"], star.options.physics("V-K", star.period, star.ebv)
    light = np.interp(k.time, v.time, v.value, period=star.period)
    brightness = physics.a + physics.b * (light - physics.extinction("V") - k.value + physics.extinction("K"))
    johnson = star.options.physics("V-R", star.period, star.ebv)
    colour = (brightness - johnson.a) / johnson.b + johnson.extinction("V-R")
    cousins = np.arange(len(k)) < cousins_rows
    rows = replace(k, value=np.where(cousins, 0.7 * colour, colour), source=np.where(cousins, "south", "north"))
    return replace(star, photometry={"V": v, "V-R": rows}, options=cepheid.Options(**options))


def test_simulated_rows_of_each_system():
    check_v_r_system(Prepared.of(with_v_r(0)).fourier)
    check_v_r_system(Prepared.of(with_v_r(50, v_r_system="Johnson")).fourier)
    for cousins_rows in 20, 50:
        with pytest.raises(InputError, match="rows of south look like Cousins"):
            cepheid.analyse(with_v_r(cousins_rows))


@pytest.mark.parametrize("name", ["tt-aql", "rw-cam", "x-cyg"])  # RW Cam has a blue companion
def test_real_rows_of_each_system(shared, tmp_path, name):
    check_v_r_system(Prepared.of(prepare(shared / "cepheids" / name / "star.toml", colour="V-R")).fourier)
    for file in (shared / "cepheids" / name).iterdir():
        (tmp_path / file.name).write_text(re.sub(r".*,(K|V-R),.*\n", "", file.read_text()).replace("V-Rc", "V-R"))
    with pytest.raises(InputError, match="look like Cousins"):
        cepheid.analyse(tmp_path / "star.toml")
