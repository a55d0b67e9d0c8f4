"""A simulated file in the layout of each archive in docs/input-files.md gives the rows that were put in."""

import gzip

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import QTable, Table
from astropy.time import Time
from survey_files import JD, MAG, PERIOD, ROWS, RV, assert_rows, changed, halves, lines, without, write

from nestcep import InputError
from nestcep.fourier.files import read_curve
from nestcep.planets import read_system

GAIA_TIME, FLUX = JD - 2_455_197.5, 10 ** (-0.4 * (MAG - 25.69))
GAIA_IDS = 4_049_506_483_413_484_672, 4_049_506_483_413_484_673  # equal as floats
RULE = "-" * 80


def test_dace(tmp_path):
    columns = {"rjd": JD - 2_400_000, "rv": changed(RV, r7=-99999.0), "rv_err": 1.5}
    columns |= {"instrument_name": halves("HARPS03", "HARPS15"), "drs_qc": changed(True, r3=False)}
    columns |= {"prog_id": np.resize(["072.C", "183.C"], ROWS), "fwhm": 6000 + RV**2}
    system = read_system(write(tmp_path / "star.csv", columns))
    assert_rows(system.velocities, without(JD, 3, 7), without(RV, 3, 7), 1.5)
    assert system.records[0]["sources"] == {"HARPS03": 28, "HARPS15": 30}
    assert system.records[0]["rows_dropped"] == {"flagged in drs_qc": [5], "a placeholder for the value": [9]}
    assert len(system.indicators["fwhm"]) == ROWS - 2


def test_dace_with_exposures_that_two_pipelines_reduced(tmp_path):
    again = lines([JD - 2_400_000, RV + 20, 1.5, "HARPS", True, "3.5"])[:20]
    columns = {"rjd": JD - 2_400_000, "rv": RV, "rv_err": 1.5, "ins_name": "HARPS", "drs_qc": True}
    path = write(tmp_path / "star.csv", columns | {"drs_version": halves("3.3.6", "3.3.7")})
    path.write_text(path.read_text() + "\n".join(again))
    series = read_system(path).velocities
    assert_rows(series, JD, RV)
    assert list(series.source) == list(halves("HARPS 3.3.6", "HARPS 3.3.7"))


def test_nasa_exoplanet_archive(tmp_path):
    table = Table({"BJD": JD, "Radial_Velocity": RV / 1000, "Radial_Velocity_Uncertainty": np.full(ROWS, 0.0015)})
    table.meta["keywords"] = {"STAR_ID": {"value": "simulated"}, "VALUE_UNITS": {"value": "km/s"}}
    table.write(tmp_path / "UID_0000001_RVC_001.tbl", format="ascii.ipac")
    assert_rows(read_system(tmp_path / "UID_0000001_RVC_001.tbl").velocities, JD, RV, 1.5)


def vizier(folder, rows, zero, explanation, listed="rv.dat", note=""):
    folder.mkdir()
    (folder / "ReadMe").write_text(
        f"Byte-by-byte Description of file: {listed}\n{RULE}\n   Bytes Format Units   Label     Explanations\n{RULE}\n"
        f"   1- 11  F11.5 d       BJD       {explanation}\n  13- 20  F8.3  m/s     RV        Radial velocity\n"
        f"  22- 25  F4.2  m/s   e_RV        Error\n{RULE}\n{note}\n"
    )
    text = "".join(f"{time - zero:11.5f} {rv:8.3f} 1.50\n" for time, rv in zip(JD[rows], RV[rows], strict=True))
    (folder / "rv.dat.gz").write_bytes(gzip.compress(text.encode()))
    return folder / "rv.dat.gz"


def test_vizier_with_zero_points_in_each_readme(tmp_path):
    files = [
        vizier(tmp_path / "a", slice(20), 2_450_000, "Barycentric Julian date (BJD-2450000)"),
        vizier(tmp_path / "b", slice(20, 40), 2_457_000, "Date (1)", "r*.dat", "Note (1): BJD - 2,457,000."),
        vizier(tmp_path / "c", slice(40, 60), 2_400_000.5, "[58400/59300] Modified Julian date", "x.dat rv.dat"),
    ]
    system = read_system(files)
    assert_rows(system.velocities, JD, RV, 1.5)
    assert [record["rows_dropped"] for record in system.records] == [{}] * 3


def test_vizier_as_tab_separated_values(tmp_path):
    above = "#Column\tHJD\t(F11.5)\tHeliocentric Julian date (HJD-2455000)\t[ucd=time.epoch]\n"
    above += "HJD\tl_Vmag\tVmag\te_Vmag\nd\t \tmag\tmmag\n-----\t-\t----\t---\n"
    path = write(tmp_path / "asu.tsv", [JD - 2_455_000, changed(" ", r2=">"), MAG, 10], "\t", above)
    curve = read_curve(path, PERIOD)
    assert_rows(curve.series, without(JD, 2) - curve.records[0]["zero_point"], without(MAG, 2), 0.01)


def test_gaia_velocities(tmp_path):
    columns = {"source_id": halves(*GAIA_IDS), "rv_obs_time": GAIA_TIME, "radial_velocity": RV}
    columns |= {"radial_velocity_error": 1.5, "rejected_by_variability": changed("false", r59="true")}
    path = write(tmp_path / "gaia.csv", columns)
    with pytest.raises(InputError, match=f"2 stars.*--where source_id={GAIA_IDS[0]}"):
        read_system(path)
    assert_rows(read_system(path, where={"source_id": GAIA_IDS[1]}).velocities, JD[30:59], 1000 * RV[30:59], 1500)


def test_gaia_photometry_with_columns_for_each_band(tmp_path):
    columns = {"source_id": GAIA_IDS[0], "g_transit_time": GAIA_TIME, "g_transit_flux": FLUX}
    columns |= {"g_transit_flux_error": FLUX / 100, "g_transit_mag": MAG}
    columns |= {"bp_obs_time": changed(GAIA_TIME + 0.001, r9=""), "bp_flux": changed(FLUX, r9="")}
    columns |= {"bp_flux_error": changed(FLUX / 50, r9=""), "bp_mag": changed(MAG + 0.6, r9="")}
    columns |= {"photometry_flag_af3_reject": changed("false", r1="true")}
    columns |= {f"variability_flag_{b}_reject": changed("false", **{r: "true"}) for b, r in (("g", "r4"), ("bp", "r5"))}
    path = write(tmp_path / "gaia.csv", columns)
    g, bp = (read_curve(path, PERIOD, band) for band in ("G", "bp"))
    assert_rows(g.series, without(GAIA_TIME, 4), without(MAG, 4), 0.010857)
    assert_rows(bp.series, without(GAIA_TIME, 5, 9) + 0.001, without(MAG, 5, 9) + 0.6, 0.021715)
    assert (g.records[0]["zero_point"], g.unit) == (2_455_197.5, "mag")


def test_gaia_photometry_with_a_band_column(tmp_path):
    columns = {"band": halves("G", "RP"), "time": GAIA_TIME, "mag": MAG, "flux": FLUX, "flux_error": FLUX / 100}
    columns |= {"rejected_by_photometry": np.arange(ROWS) == 0, "other_flags": np.resize([1, 4097], ROWS)}
    Table(columns).write(tmp_path / "gaia.vot", format="votable")
    curve = read_curve(tmp_path / "gaia.vot", PERIOD, "G")
    assert_rows(curve.series, GAIA_TIME[1:30], MAG[1:30], 0.010857)
    assert curve.records[0]["zero_point"] == 2_455_197.5


def test_ogle(tmp_path):
    curve = read_curve(write(tmp_path / "OGLE-LMC-CEP-9999.dat", [JD - 2_450_000, MAG, 0.01], " "), PERIOD)
    assert_rows(curve.series, JD - curve.records[0]["zero_point"], MAG, 0.01)
    assert curve.unit == "mag"


def test_asas_with_two_data_sets_that_order_their_apertures_differently(tmp_path):
    best, time, grade = changed(MAG, r3=29.999, r4=99.999), JD - 2_450_000, changed("A", r3="C", r5="D", r6="B")
    text = ["#dataset= 1 ; 1 F1", "#     HJD      MAG_2  MAG_0  MER_2 MER_0 GRADE FRAME"]
    text += lines([time, best, MAG + 0.1, 0.02, 0.05, grade, np.arange(ROWS)], "  ")[:30]
    text += ["#dataset= 2 ; 1 F2", "#     HJD      MAG_0  MAG_2  MER_0 MER_2 GRADE FRAME"]
    text += lines([time, MAG + 0.1, best, 0.05, 0.02, grade, np.arange(ROWS)], "  ")[30:]
    (path := tmp_path / "asas.txt").write_text("\n".join(text))
    curve = read_curve(path, PERIOD)
    assert_rows(curve.series, without(time, 3, 4, 5), without(MAG, 3, 4, 5), 0.02)
    assert (curve.records[0]["sources"], curve.records[0]["zero_point"]) == ({"1": 27, "2": 30}, 2_450_000)
    other = read_curve(path, PERIOD, columns={"value": "MAG_0"})
    assert_rows(other.series, without(time, 3, 5), without(MAG, 3, 5) + 0.1, 0.05)


@pytest.mark.parametrize(("separator", "above"), [(",", ""), (" ", "# ")])
def test_asas_sn(tmp_path, separator, above):
    columns = {"HJD": JD, "UT Date": "2019-01-02.345", "Camera": np.resize(["ba", "bb"], ROWS), "FWHM": 1.5}
    columns |= {"Limit": 17.2, "mag": changed(MAG, r2=">17.2"), "mag_err": changed(0.01, r2="99.990", r3="99.990")}
    columns |= {"flux(mJy)": FLUX, "flux_err": 900, "Filter": halves("V", "g")}
    curve = read_curve(write(tmp_path / "lc.csv", columns, separator, above), PERIOD, "V")
    assert_rows(curve.series, without(JD[:30], 2, 3), without(MAG[:30], 2, 3), 0.01)
    assert set(curve.series.source) == {"ba", "bb"}


def test_asas_sn_sky_patrol_2(tmp_path):
    columns = {
        "asas_sn_id": 1,
        "jd": JD,
        "flux": FLUX,
        "flux_err": 900,
        "mag": MAG,
        "mag_err": changed(0.01, r1=99.999),
    }
    columns |= {"limit": 17.2, "fwhm": 1.5, "camera": "ba", "quality": changed("G", r8="B"), "phot_filter": "g"}
    assert_rows(read_curve(write(tmp_path / "lc.csv", columns), PERIOD).series, without(JD, 1, 8), without(MAG, 1, 8))


def test_aavso(tmp_path):
    columns = {
        "JD": JD,
        "Magnitude": changed(MAG, r0="<12.5"),
        "Uncertainty": changed(0.01, r0=""),
        "HQuncertainty": "",
    }
    columns |= {
        "Band": changed("V", r9="Vis."),
        "Observer Code": halves("AAA", "BBB"),
        "Comments": changed("", r4="moon"),
    }
    columns |= {"Validation Flag": changed("V", r1="T", r2="Z"), "Cmag": 9.1, "Kmag": 9.9, "HJD": changed("", r5=JD[5])}
    columns |= {"Star Name": "SIM CEP", "Measurement Method": changed("STD", r7="DIFF")}
    curve = read_curve(write(tmp_path / "aavsodata.txt", columns), PERIOD, "V")
    assert_rows(curve.series, without(JD, 0, 1, 7, 9), without(MAG, 0, 1, 7, 9), 0.01)
    assert set(curve.series.source) == {"AAA", "BBB"}


@pytest.mark.parametrize(
    ("mission", "zero", "quality", "harmless"),
    [("TESS", 2_457_000, "QUALITY", 64), ("Kepler", 2_454_833, "SAP_QUALITY", 128)],
)
def test_tess_and_kepler(tmp_path, mission, zero, quality, harmless):
    columns = {"TIME": changed(JD - zero, r0=np.nan), "SAP_FLUX": FLUX / 2, "SAP_FLUX_ERR": FLUX / 500}
    columns |= {"PDCSAP_FLUX": changed(FLUX, r0=np.nan, r1=np.nan), "PDCSAP_FLUX_ERR": FLUX / 100}
    table = Table({name: cells.astype(float) for name, cells in columns.items()})
    table[quality] = changed(0, r2=32, r3=harmless).astype(np.int32)
    hdu = fits.table_to_hdu(table)
    hdu.header.update(TELESCOP=mission, BJDREFI=zero, BJDREFF=0.0, TUNIT4="e-/s", TUNIT5="e-/s")
    fits.HDUList([fits.PrimaryHDU(), hdu, fits.ImageHDU(np.zeros((3, 3)))]).writeto(tmp_path / "lc.fits")
    curve = read_curve(tmp_path / "lc.fits", PERIOD)
    assert_rows(curve.series, JD[3:] - curve.records[0]["zero_point"], FLUX[3:], FLUX[3:] / 100)


@pytest.mark.parametrize("name", ["rv.ecsv", "rv.fits.gz", "rv.csv"])
@pytest.mark.parametrize("time_format", ["jd", "isot"])
def test_an_astropy_time_column(tmp_path, name, time_format):
    time, unit = Time(JD, format="jd", scale="tdb", precision=5), units.m / units.s
    time.format = time_format
    QTable({"time": time, "rv": RV * unit, "rv_err": np.full(ROWS, 1.5) * unit}).write(tmp_path / name)
    assert_rows(read_system(tmp_path / name).velocities, JD, RV, 1.5)


def test_the_time_origin_of_a_votable(tmp_path):
    Table({"time": GAIA_TIME, "rv": RV}).write(path := tmp_path / "rv.vot", format="votable")
    origin = '<TIMESYS ID="t" refposition="BARYCENTER" timeorigin="2455197.5" timescale="TCB"/>'
    path.write_text(path.read_text().replace("<TABLE", origin + "<TABLE", 1))
    assert_rows(read_system(path).velocities, JD, RV)
