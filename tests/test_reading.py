"""Files as users save them give the clean result, or a message with the file and line."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from toys import small_star, write_star

import nestcep
from nestcep import cepheid
from nestcep.cepheid.preparation import Prepared
from nestcep.readers.table import to_number

STAR = small_star(sources=2).star
RESAVED = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "spaces": lambda t: t.replace("observer ", "observer").replace(",", "  "),
    "Excel": lambda t: "\ufeff" + t.replace("\n", ",\r\n") + ",\r\n,,,,\r\n",
    "a title and blank rows": lambda t: "Table 3: velocities, 1985 to 2010\n\n" + t.replace("\n", "\n\n", 5),
    "a commented header": lambda t: "# from the paper\n# " + t,
    "usual names": lambda t: t.replace("time,velocity,error,source", "HJD,RV (km/s),e_RV,Instrument"),
    "a row of units": lambda t: t.replace("source\n", "source\nd,km/s,km/s,\n"),
    "no header": lambda t: t.split("\n", 1)[1],
    "typeset minus": lambda t: t.replace("-", "−"),
}


@pytest.fixture
def path(tmp_path):
    return write_star(STAR, tmp_path, "")


def edit(file, change):
    file.write_text(change(file.read_text()))


def assert_same(series, expected):
    for part in "time", "value", "error":
        np.testing.assert_allclose(getattr(series, part), getattr(expected, part), rtol=1e-12)
    assert len(set(series.source)) == len(set(expected.source))


@pytest.mark.parametrize("form", RESAVED)
def test_text_as_people_save_it(path, form):
    edit(path.with_name("velocity.csv"), RESAVED[form])
    assert_same(cepheid.read_star(path).velocities, STAR.velocities)


@pytest.mark.parametrize("kind", ["ascii.ecsv", "fits", "votable", "ascii.ipac", "ascii.rdb"])
def test_astronomical_formats_and_their_units(path, kind):
    series, scale = STAR.velocities, 1 if kind == "ascii.rdb" else 1000
    columns = {
        "MJD": series.time - 2_400_000.5,
        "vrad": series.value * scale,
        "svrad": series.error * scale,
        "inst": series.source,
    }
    Table(columns, units={"vrad": "m/s", "svrad": "m/s"}).write(
        path.with_name("velocity.csv"), format=kind, overwrite=True
    )
    assert_same(cepheid.read_star(path).velocities, series)


def test_a_wide_table_of_many_stars(path):
    v, k = STAR.photometry["V"], STAR.photometry["K"]
    rows = [f"{STAR.name},{t},{x},{e},," for t, x, e in zip(v.time, v.value, v.error, strict=True)]
    rows += [f"{STAR.name},{t},99.99,,{x},{e}" for t, x, e in zip(k.time, k.value, k.error, strict=True)]
    path.with_name("photometry.csv").write_text(
        "\n".join(["Name,JD,Vmag,e_Vmag,Kmag,e_Kmag", "other,2450000,1,1,1,1", *rows])
    )
    for band, series in cepheid.read_star(path).photometry.items():
        assert_same(series, replace(STAR.photometry[band], source="one"))
    edit(path, lambda t: t.replace(STAR.name, "third"))
    with pytest.raises(nestcep.InputError, match="2 stars"):
        cepheid.read_star(path)


def retime(path, name, zero, heading):
    head, *lines = path.with_name(name).read_text().splitlines()
    rows = [f"{float(time) - zero},{rest}" for time, rest in (line.split(",", 1) for line in lines)]
    path.with_name(name).write_text("\n".join([head.replace("time", heading), *rows]))


@pytest.mark.parametrize(
    ("zero", "heading"),
    [
        (2_400_000.5, "MJD"),
        (2_400_000, "HJD"),
        (2_400_000, "JD-2400000"),
        (2_450_000, "BJD - 2450000"),
        (2_454_833, "BKJD"),
    ],
)
def test_zero_points_are_resolved(path, zero, heading):
    retime(path, "velocity.csv", zero, heading)
    assert_same(cepheid.read_star(path).velocities, STAR.velocities)


def test_an_epoch_is_counted_as_the_velocities_file_counts_time(path):
    retime(path, "velocity.csv", 2_450_000, "HJD-2450000")
    edit(path, lambda text: text + "epoch = 1234.5\n")
    assert cepheid.read_star(path).epoch == pytest.approx(2_451_234.5, abs=1e-6)


def test_the_half_day_is_never_guessed_or_fitted_through(tmp_path):
    path = write_star(small_star(period=5).star, tmp_path)
    retime(path, "velocity.csv", 2_400_000.5, "time")
    with pytest.raises(nestcep.InputError, match=r"velocity\.csv, line 2.*half a day"):
        cepheid.read_star(path)
    assert_same(cepheid.read_star(path, time_format="MJD").velocities, small_star(period=5).star.velocities)
    edit(path.with_name("velocity.csv"), lambda text: text.replace("time", "HJD"))
    with pytest.raises(nestcep.InputError, match="half a day out of step"):
        Prepared.of(cepheid.read_star(path))


def test_published_files_need_no_editing(shared, tmp_path):
    folder = shared / "cepheids/as-published"
    (tmp_path / "star.toml").write_text(
        f"""period = 1.11592\nebv = 0.375\nra = "16:30:49.5"\ndec = "-05:30:20"
velocities = {{ path = "{folder}/balwan-v716-oph/V716_Oph.rv", columns = {{ velocity = 4, error = 5, source = 6 }} }}
photometry = ["{folder}/balwan-v716-oph/V716_Oph_V.dat", "{folder}/balwan-v716-oph/V716_Oph_K.dat"]"""
    )
    star, clean = (cepheid.read_star(tmp_path / "star.toml"), cepheid.read_star(shared / "cepheids/v716-oph/star.toml"))
    assert star.latitude == pytest.approx(27.8, abs=0.3)
    for own, expected in (
        (star.velocities, clean.velocities),
        *((star.photometry[b], clean.photometry[b]) for b in "VK"),
    ):
        np.testing.assert_allclose(np.sort(own.value), np.sort(expected.value), atol=1e-3)
    edit(
        tmp_path / "star.toml",
        lambda t: (
            t.split("photometry")[0]
            + f'photometry = {{ path = "{folder}/monson2011/table3.dat", where = {{ Name = "CD Cyg" }} }}'
        ),
    )
    k = cepheid.read_star(tmp_path / "star.toml").photometry["K"]
    assert (k.time[0], k.value[0], k.error[0]) == (2454519.009, 5.951, 0.016)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.replace("period", "peroid"), r"line 2: .*Did you mean 'period'"),
        (lambda t: t.replace("period = 10.0", "period = -1"), "line 2: period"),
        (lambda t: t.replace("ebv", "# ebv"), "'ebv' is missing"),
        (lambda t: t + "[priors]\ndistance = { nromal = [1, 2] }", r"line 8: .*Did you mean 'normal'"),
        (lambda t: t + "oops", "not valid TOML"),
    ],
)
def test_faults_in_star_toml(path, change, words):
    edit(path, change)
    with pytest.raises(nestcep.InputError, match=words):
        cepheid.read_star(path)


@given(st.floats(-1e7, 1e7), st.sampled_from([",.", ".,", " ,", " ."]))
def test_numbers_with_any_separators(number, marks):
    text = f"{number:,.4f}".translate(str.maketrans(",.", marks))
    assert to_number(text) == pytest.approx(number, abs=1e-4)


def test_a_ks_column_is_not_its_own_error_and_a_date_is_not_the_time(path):
    path.with_name("photometry.csv").write_text(
        "Date,HJD 2440000+,Ks,err\n20110304,5624.5,5.5,0.02\n20110305,5625.5,5.6,0.03"
    )
    k = cepheid.read_star(path).photometry["K"]
    assert (list(k.time), list(k.error)) == ([2445624.5, 2445625.5], [0.02, 0.03])


def test_files_of_one_name_are_separate_instruments(tmp_path):
    for index, folder in enumerate(["harps", "hires"]):
        (tmp_path / folder).mkdir()
        np.savetxt(
            tmp_path / folder / "rv.dat",
            np.column_stack([2_455_000 + np.arange(9) + 20 * index, np.arange(9), np.ones(9)]),
        )
    assert len(set(nestcep.planets.read_system(sorted(tmp_path.glob("*/rv.dat"))).velocities.source)) == 2
