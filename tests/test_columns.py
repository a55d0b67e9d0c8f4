"""No column that matters is passed over or guessed, and no zero point of time is."""

import gzip

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from survey_files import JD, MAG, PERIOD, ROWS, RV, assert_rows, changed, halves, without, write

from nestcep import InputError
from nestcep.fourier.files import read_curve
from nestcep.planets import read_system
from nestcep.readers.clocks import zero_point_of

PLAIN = {"bjd": JD, "rv": RV, "err": 1.5}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "star.csv"


@pytest.mark.parametrize("name", ["instrument_name", "Spectrograph", "Inst.", "observatory"])
def test_usual_names_of_instruments(path, name):
    assert list(read_system(write(path, PLAIN | {name: halves("A", "B")})).velocities.source) == list(halves("A", "B"))


@pytest.mark.parametrize("labels", [("pre", "post"), (1, 2), (0.0, 1.0), ("", "upgraded")])
@pytest.mark.parametrize("others", [{}, {"instrument": "HARPS"}])
def test_labels_under_any_name_are_asked_about(path, labels, others):
    write(path, PLAIN | others | {"xyz": halves(*labels)})
    with pytest.raises(InputError, match=r"'xyz'.*--column source=xyz.*--ignore xyz"):
        read_system(path)
    assert len(set(read_system(path, columns={"source": "xyz"}).velocities.source)) == 2
    assert len(set(read_system(path, ignore="xyz").velocities.source)) == 1
    assert_rows(read_system(path, where={"xyz": labels[1]}).velocities, JD[30:], RV[30:])


@pytest.mark.parametrize("name", ["n_rv", "inst_num", "setup (1 = old)"])
def test_labels_under_a_name_like_that_of_a_count_or_a_unit(path, name):
    with pytest.raises(InputError, match="sorts the rows into groups"):
        read_system(write(path, PLAIN | {name: halves(1, 2)}))


def test_labels_in_a_file_with_no_header_are_asked_about(path):
    write(path, [JD, RV, 1.5, RV**2, halves("HARPS", "HIRES")], " ")
    with pytest.raises(InputError, match="--column source=5"):
        read_system(path)


def test_columns_that_say_nothing_more_are_not_asked_about(path):
    harmless = {"texp": halves(600, 900), "night": np.arange(ROWS) // 3, "notes": changed("", r2="thin cloud")}
    harmless |= {"inst": halves("A", "B"), "site": halves("north", "south"), "observer": np.resize(["X", "Y"], ROWS)}
    system = read_system(write(path, PLAIN | harmless | {"file": [f"s{row}.fits" for row in range(ROWS)]}))
    assert_rows(system.velocities, JD, RV, 1.5)
    assert system.records[0]["passed_over"] == ["night", "notes", "observer"]


@pytest.mark.parametrize(
    "extra",
    [
        {"UT date": halves("2004 Jan 3", "04/02/2005")},
        {"itime": halves(600, 900), "programme": halves("072.C-0488", "183.C-0972")},
        {"object": halves("HD 1234", "hd1234")},
    ],
)
def test_dates_programmes_and_spellings_of_one_star_are_not_asked_about(path, extra):
    assert_rows(read_system(write(path, PLAIN | extra)).velocities, JD, RV, 1.5)


def test_exposure_times_with_no_header_are_not_asked_about(path):
    write(path, [JD, RV, 1.5, RV**2, np.resize([300, 500, 600], ROWS)], " ")
    assert_rows(read_system(path).velocities, JD, RV, 1.5)


def test_instruments_are_not_hidden_by_another_column_of_sources(path):
    write(path, PLAIN | {"source": "HD 1234", "telescope": halves("A", "B")})
    assert list(read_system(path).velocities.source) == list(halves("A", "B"))
    with pytest.raises(InputError, match="--column source=inst"):
        read_system(write(path, PLAIN | {"source": np.resize(["paper 1", "paper 2"], ROWS), "inst": halves("A", "B")}))


def test_instruments_that_head_blocks_of_rows(path):
    rows = write(path, [JD, RV, 1.5], " ").read_text().splitlines()
    path.write_text("\n".join(["# HARPS", *rows[:30], "# HIRES", *rows[30:]]))
    assert list(read_system(path).velocities.source) == list(halves("HARPS", "HIRES"))


@pytest.mark.parametrize("name", ["xyz", "Source", "object_id"])
def test_stars_under_any_name_are_asked_about_even_after_another_filter(path, name):
    write(path, PLAIN | {name: halves("HD 1234", "HD 5678"), "inst": "A"})
    with pytest.raises(InputError, match="2 stars"):
        read_system(path, where={"inst": "A"})
    assert_rows(read_system(path, name="hd5678").velocities, JD[30:], RV[30:])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("rejected", 0, 1), ("isBad", "no", "yes"), ("use", "TRUE", "FALSE"), ("outlier", "", "1")],
)
def test_flags_whose_sense_is_plain(path, name, good, bad):
    write(path, PLAIN | {name: changed(good, r4=bad)})
    assert_rows(read_system(path).velocities, without(JD, 4), without(RV, 4))
    assert_rows(read_system(path, ignore=name).velocities, JD, RV)


@pytest.mark.parametrize(
    ("name", "usual", "odd"),
    [("flag", 0, 1), ("xyz", True, False), ("xyz", "", "*"), ("not_rejected", 1, 0), ("notes", "", "bad guiding")],
)
def test_other_flags_are_asked_about(path, name, usual, odd):
    write(path, PLAIN | {name: changed(usual, r4=odd)})
    with pytest.raises(InputError, match=f"'{name}'.*may flag bad rows"):
        read_system(path)
    assert_rows(read_system(path, where={name: usual}).velocities, without(JD, 4), without(RV, 4))


def test_placeholders_are_dropped_and_like_numbers_among_the_values_are_not(path):
    values = changed(RV, r1=-999.0, r2=9999.99, r3=9.99, r5="", r7=1e30)
    series = read_system(write(path, PLAIN | {"rv": values, "err": changed(1.5, r4=-9.999, r6=9.99)})).velocities
    assert_rows(series, without(JD, 1, 2, 4, 5, 7), without(values, 1, 2, 4, 5, 7).astype(float))


@pytest.mark.parametrize(
    "header",
    [
        "# HJD phase Imag e_Imag",
        "# HJD - 2450000   phase   I (mag)   sigma",
        "# columns: time, phase, mag, err",
        "# Julian date   phase   mag   mag error",
        "% HJD phase mag mag_rms_err",
        "# Column 1: HJD\n# Column 2: phase\n# Column 3: mag\n# Column 4: err",
    ],
)
def test_a_header_in_a_comment(path, header):
    write(path, [JD, JD / PERIOD % 1, MAG, 0.01], " ", f"# A simulated star\n{header}\n")
    assert_rows(read_curve(path, PERIOD).series, JD, MAG, 0.01)


@pytest.mark.parametrize(
    "above", ["# velocities of star", "# HARPS RV data", "# time and RV", "# vsini = 2 km/s", "# mean RV (km/s) = 12.3"]
)
def test_prose_in_a_comment_is_no_header(path, above):
    assert_rows(read_system(write(path, [JD, RV, 1.5], " ", above + "\n")).velocities, JD, RV, 1.5)


@pytest.mark.parametrize(
    "above",
    [
        "# BJD-2457000  RV [km s-1]  RV error [m s-1]",
        "# BJD RV e_RV\n# (-2457000) (km/s) (m/s)",
        "BJD RV e_RV\n-2457000 km/s m/s",
        "# Times are BTJD. Velocities are in km/s, and errors in m/s.",
    ],
)
def test_units_above_the_rows(path, above):
    assert_rows(read_system(write(path, [JD - 2_457_000, RV / 1000, 1.5], " ", above + "\n")).velocities, JD, RV, 1.5)


@pytest.mark.parametrize("third", [MAG + 0.05, 0.2 + 0.4 * (MAG - 10.5), 10, 1 + JD % 1])
def test_a_magnitude_colour_or_airmass_is_not_taken_for_the_error(path, third):
    write(path, [JD, MAG, third, 0.01 + JD % 1e-3], " ")
    with pytest.raises(InputError, match=r"column 3 cannot hold the errors.*--column error="):
        read_curve(path, PERIOD)
    assert_rows(read_curve(path, PERIOD, columns={"error": 4}).series, JD, MAG, 0.01 + JD % 1e-3)
    assert np.isnan(read_curve(path, PERIOD, columns={"error": "none"}).series.error).all()


def test_errors_that_grow_with_the_magnitude_are_errors(path):
    errors = 0.02 * 10 ** (0.4 * (MAG - 11))
    assert_rows(read_curve(write(path, [JD, MAG, errors]), PERIOD).series, JD, MAG, errors)


def test_one_huge_error_is_refused_alone_and_noted_beside_another_file(path):
    write(path, PLAIN | {"err": 1500})
    with pytest.raises(InputError, match="cannot hold the errors"):
        read_system(path)
    assert (
        "counts for almost nothing"
        in read_system([path, write(path.with_name("b"), PLAIN | {"bjd": JD + 0.3})]).notes[0]
    )


def test_each_band_has_its_own_error_and_flags(path):
    write(
        path,
        {
            "JD": JD,
            "Vmag": MAG,
            "e_V": 0.01,
            "Jmag": MAG - 2,
            "l_Kmag": changed("", r3="<"),
            "Kmag": MAG - 3,
            "dK": 0.03,
        },
    )
    assert_rows(read_curve(path, PERIOD, "V").series, JD, MAG, 0.01)
    assert_rows(read_curve(path, PERIOD, "J").series, JD, MAG - 2, np.nan)
    assert_rows(read_curve(path, PERIOD, "K").series, without(JD, 3), without(MAG, 3) - 3, 0.03)


def test_a_file_whose_rows_are_all_rejected(path):
    with pytest.raises(InputError, match="every row was dropped: flagged in rejected"):
        read_system([write(path.with_name("good.csv"), PLAIN), write(path, PLAIN | {"rejected": True})])


@pytest.mark.parametrize(
    ("columns", "band", "error"),
    [
        ({"mag": MAG, "flux": 10 ** (-0.4 * MAG), "flux_err": 1e-6}, None, np.nan),
        ({"mag": MAG, "flux_err": 0.1}, None, np.nan),
        ({"flux": MAG, "error": 0.1, "mag": MAG}, None, np.nan),
        ({"B": MAG + 1, "err": 0.02, "V": MAG, "err2": 0.01}, "V", 0.01),
        ({"V": MAG, "K": MAG - 2, "err": 0.01}, "V", 0.01),
        ({"g": MAG + 1, "g_err": 0.02, "r": MAG, "r_err": 0.01}, "r", 0.01),
        ({"K_s": MAG, "±": 0.01}, "K_s", 0.01),
        ({"mag": MAG, "rms": 0.05, "err": 0.01}, None, 0.01),
    ],
)
def test_values_get_their_own_error_and_not_another_columns(path, columns, band, error):
    assert_rows(read_curve(write(path, {"time": JD} | columns), PERIOD, band).series, JD, MAG, error)


def test_millimagnitudes_are_not_dropped_as_placeholders(path):
    columns = {"HJD": JD, "dmag": 1000 * (MAG - 11), "err": 10}
    with pytest.raises(InputError, match="--unit mmag"):
        read_curve(write(path, columns), PERIOD, columns={"value": 2})
    curve = read_curve(write(path, columns, above="# Units: d, mmag, mmag\n"), PERIOD, columns={"value": 2})
    assert_rows(curve.series, JD, columns["dmag"], 10)


@pytest.mark.parametrize(
    ("name", "options"), [("e_Vmag (mmag)", {}), ("err [mmag]", {}), ("err_mmag", {}), ("err", {"error_unit": "mmag"})]
)
def test_errors_in_millimagnitudes(path, name, options):
    assert_rows(read_curve(write(path, {"HJD": JD, "Vmag": MAG, name: 5.0}), PERIOD, **options).series, JD, MAG, 0.005)


def test_velocities_and_errors_in_different_units(path):
    write(path, {"bjd": JD, "RV (km s^-1)": RV / 1000, "e_RV (m/s)": 1.5})
    assert_rows(read_system(path).velocities, JD, RV, 1.5)
    assert_rows(read_curve(path, 11.3).series, JD, RV / 1000, 0.0015)
    with pytest.raises(InputError, match="errors are in %"):
        read_curve(write(path, {"bjd": JD, "RV (km/s)": RV, "e_RV (%)": 1.5}), 11.3)


def two_files(folder, name, zero, above=""):
    """Alternate rows as full Julian dates, and as times from `zero`."""
    full, short = (write(folder / file, PLAIN) for file in ("full.csv", "short.csv"))
    full.write_text("\n".join(full.read_text().splitlines()[:31]))
    rows = [f"{time - zero:.5f},{rv},1.5" for time, rv in zip(JD[30:], RV[30:], strict=True)]
    short.write_text("\n".join([f"{above}{name},rv,err", *rows]))
    return full, short


@pytest.mark.parametrize(
    ("name", "zero", "above"),
    [
        ("BTJD", 2_457_000, ""),
        ("time (BKJD)", 2_454_833, ""),
        ("BJD_TDB-2457000", 2_457_000, ""),
        ("BJD (-2.4e6)", 2_400_000, ""),
        ("MJD-50000", 2_450_000.5, ""),
        ("BJD", 2_457_000, "# Times are BJD - 2 457 000\n"),
        ("time", 2_457_000, "Table 2: times in BTJD\n"),
        ("JD", 2_400_000, "# converted from MJD\n"),
        ("BJD", 2_400_000.5, "# BJD = barycentric JD - 2400000.5\n"),
    ],
)
def test_a_zero_point_that_the_file_states(tmp_path, name, zero, above):
    assert_rows(read_system(two_files(tmp_path, name, zero, above)).velocities, JD, RV)


@pytest.mark.parametrize(
    ("name", "above"),
    [
        ("BJD", ""),
        ("time", ""),
        ("MJD", ""),
        ("HJD", "# phase = (HJD - 2451234.567) / P\n"),
        ("HJD", "# T0 = BJD - 2457000 = 1234.5\n"),
        ("JD", "# from JD 2458000-2460000\n"),
    ],
)
def test_a_zero_point_that_is_not_stated_is_asked_for_with_no_hint(tmp_path, name, above):
    files = two_files(tmp_path, name, 2_456_789, above)
    with pytest.raises(InputError, match=r"short\.csv, line \d: .*--time-format short\.csv=JD-N") as refusal:
        read_system(files)
    assert "245" not in str(refusal.value).replace(str(tmp_path), "")
    for time_format in "BJD-2456789", 2_456_789, {"short.csv": "JD - 2456789"}:
        assert_rows(read_system(files, time_format=time_format).velocities, JD, RV)


def test_files_that_all_state_no_zero_point_are_combined_if_they_share_exposures(tmp_path):
    first, second = (write(tmp_path / f"{name}.dat", [JD - 2_457_000, RV, 1.5], " ") for name in "ab")
    assert len(read_system([first, second], simultaneous=True).velocities) == 2 * ROWS
    write(second, [JD - 2_450_000, RV, 1.5], " ")
    with pytest.raises(InputError, match="does not say what its times count from"):
        read_system([first, second])
    found = read_system([write(tmp_path / "c.dat", PLAIN), first, second]).records
    assert [record["zero_point"] for record in found] == [0, 2_457_000, 2_450_000]


def two_instruments(folder, seed, zeros, starts=(0, 300), amplitude=20):
    """Headerless files of a planet of 4.4 d, with the times counted from `zeros`; and the true dates."""
    rng = np.random.default_rng(seed)
    dates = [2_453_000 + start + np.sort(rng.uniform(0, 600, ROWS)) for start in starts]
    velocities = [amplitude * np.sin(time / 0.7) + rng.normal(rng.uniform(-99, 99), 2, ROWS) for time in dates]
    columns = zip("ab", dates, zeros, velocities, strict=True)
    return [write(folder / name, [time - zero, rv, 2], " ") for name, time, zero, rv in columns], np.concatenate(dates)


@pytest.mark.parametrize("zeros", [(2_400_000, 2_400_000), (2_450_000, 2_450_000), (0, 2_450_000), (0, 2_400_000.5)])
def test_a_signal_that_is_in_step_confirms_a_zero_point(tmp_path, zeros):
    files, dates = two_instruments(tmp_path, 0, zeros)
    system = read_system(files)
    assert np.ptp(system.velocities.time - dates) < 1e-6
    assert system.records[1]["zero_point_from"] == "the signal that it shares with a"


@pytest.mark.parametrize(
    ("zeros", "options"),
    [
        ((2_400_000, 2_400_000.5), {}),
        ((2_450_000, 2_457_000), {"starts": (0, 7300)}),  # as written, they overlap
        ((2_400_000, 2_400_000), {"starts": (0, 900)}),
        ((2_400_000, 2_400_000), {"amplitude": 0}),
    ],
)
def test_a_signal_out_of_step_or_no_overlap_or_no_signal_confirms_nothing(tmp_path, zeros, options):
    with pytest.raises(InputError, match="does not say what its times count from"):
        read_system(two_instruments(tmp_path, 0, zeros, **options)[0])


def test_the_time_keywords_of_fits(tmp_path):
    meta = {"MJDREF": 58_000.0, "TIMEZERO": 86_400.0, "TIMEUNIT": "s"}
    Table({"TIME": 86_400 * (JD - 2_458_001.5), "RV": RV}, meta=meta).write(tmp_path / "rv.fits")
    assert_rows(read_system(tmp_path / "rv.fits").velocities, JD, RV)


def test_seconds_from_the_first_row_are_no_change_of_zero_point(path):
    seconds = 100 * np.arange(ROWS) + halves(0, 86_400)
    assert_rows(read_curve(write(path, {"time": seconds, "mag": MAG}), 700).series, seconds, MAG)


def test_a_file_in_another_encoding_is_refused(path):
    path.write_text(write(path, PLAIN).read_text(), "utf-16")
    with pytest.raises(InputError, match="saved as UTF-8"):
        read_system(path)


def test_one_time_format_for_several_files_leaves_those_that_state_theirs(tmp_path):
    _, short = two_files(tmp_path, "BTJD", 2_457_000)
    other = write(tmp_path / "other.dat", [JD - 2_450_000 + 0.25, RV, 1.5], " ")
    times = read_system([short, other], time_format="JD-2450000").velocities.time
    np.testing.assert_allclose(times, [*JD[30:], *JD + 0.25], rtol=0, atol=1e-5)


def test_times_in_hours_and_calendar_dates(path):
    write(path, {"time (h)": 24 * (JD - JD[0]), "rv": RV})
    assert_rows(read_system(path).velocities, JD - JD[0], RV)
    with pytest.raises(InputError, match="calendar date"):
        read_system(write(path, {"date": 20_190_101 + np.arange(ROWS) % 28, "rv": RV}))


@given(st.integers(0, 2 * 2_470_000), st.sampled_from(["JD-{}", "bjd - {}", "HJD_UTC−{}", "{}"]))
def test_any_zero_point_can_be_given(halves_of_days, form):
    assert zero_point_of(form.format(halves_of_days / 2)) == halves_of_days / 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"where": {"erro": 1.5}}, "Did you mean 'err'"),
        ({"ignore": "nothing"}, "unknown column"),
        ({"columns": {"tiem": "bjd"}}, "Did you mean 'time'"),
        ({"unit": "furlongs"}, "cannot be converted"),
        ({"time_format": {"start.csv": "MJD"}}, r"Did you mean 'star\.csv'"),
        ({"time_format": "soon"}, "unknown time format"),
    ],
)
def test_a_setting_that_suits_no_file_is_refused(path, settings, words):
    with pytest.raises(InputError, match=words):
        read_system(write(path, PLAIN), **settings)


@pytest.mark.parametrize(
    ("name", "piece", "copies", "words"),
    [
        ("a.txt", b"1 2 3\n", 2_000_000, "lines, above the limit"),
        ("a.txt", b"1 2 3 4 5 6 7 8 9 1 2 3 4\n", 400_000, "cells, above the limit"),
        ("a.txt", b"1" + b"," * 200 + b"2\n", 25_000, "cells, above the limit"),
        ("a.txt", b"1 ", 100_000, "over 20,000 characters"),
        ("a.txt.gz", b"1 2 3\n", 9_000_000, "limit of 50 MB"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, name, piece, copies, words):
    (tmp_path / name).write_bytes(gzip.compress(piece * copies, 1) if name.endswith(".gz") else piece * copies)
    with pytest.raises(InputError, match=words):
        read_system(tmp_path / name)


def test_a_transit_is_dated_as_the_file_counts_time(path):
    write(path, {"BTJD": JD - 2_457_000, "rv": RV})
    for conjunction in 1500.25, 2_458_500.25:
        system = read_system(path, transiting=[{"name": "b", "period": 11.3, "conjunction": conjunction}])
        assert system.config.transiting[0].conjunction == 2_458_500.25
