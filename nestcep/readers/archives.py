"""What the archives' documentation says of their layouts, and their files do not. docs/input-files.md lists them."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nestcep.readers.clocks import USUAL_ZERO, ZERO_POINTS
from nestcep.readers.duplicates import shared_rows
from nestcep.readers.table import Table, key, to_number

# The bits of a light curve's quality column that spoil a row. These are lightkurve's default choices.
BAD_QUALITY = {"TESS": 17_087, "Kepler": 1_130_799}
# For each band of Gaia's epoch photometry, how the keys of its columns begin, or name it as a flag.
GAIA_BANDS = {"G": "gtransit.*|.*flaggreject", "BP": "bp.*|.*flagbp.*", "RP": "rp.*|.*flagrp.*"}


def _flag(table: Table, name: str, rejects: Callable[[str], bool]) -> Table:
    """The table with a rule for one of its flag columns, if it has that column."""
    column = table.find([name])
    return table if column is None else replace(table, flags=table.flags | {column: rejects})


def _one_of(letters: str, cell: str) -> bool:
    return cell.upper() in tuple(letters)


def _has_bits(bits: int, cell: str) -> bool:
    return bool(int(to_number(cell) or 0) & bits)


def _asas(table: Table) -> Table | None:
    """ASAS-3 gives five apertures, of which the first suits the star. Grade C is not measured, and D is useless."""
    apertures = table.matching(r"mag\d")
    if not apertures or not table.matching(r"mer\d"):
        return None
    table = _flag(table.hide(apertures[1:]), "grade", partial(_one_of, "CD"))
    return replace(table, archive="ASAS", usual_unit="mag", usual_zero=USUAL_ZERO, usual_band="V")


def _asas_sn(table: Table) -> Table | None:
    """Sky Patrol grades its images G (good) or B (bad). Its upper limits have '>' or an error of 99.99."""
    if not all(map(table.has, ("camera", "fwhm", "limit", "mag"))):
        return None
    return replace(_flag(table, "quality", partial(_one_of, "B")), archive="ASAS-SN")


def _aavso(table: Table) -> Table | None:
    """A validation flag of T or D is discrepant, and Y is deleted. Cmag and Kmag are of the comparison stars.

    Differential and step magnitudes need a comparison star's magnitude added, so they are on no common scale.
    """
    if not (table.has("observercode") and table.has("validationflag")):
        return None
    table = _flag(table.hide(table.matching("cmag|kmag")), "validationflag", partial(_one_of, "TDY"))
    table = _flag(table, "measurementmethod", lambda cell: cell.upper().startswith(("DIF", "STEP")))
    return replace(table, archive="AAVSO")


def _gaia(table: Table) -> Table | None:
    """Epoch photometry has errors only of the fluxes, and σ(mag) = 2.5 / ln 10 · σ(flux) / flux.

    The flags of single CCDs do not reject a transit, whose flux is an average over the others.
    """
    if not table.matching("gtransittime|[br]pobstime|rvobstime|rejectedby(variability|photometry)"):
        return None
    table = table.hide(table.matching(r"photometryflag(sm|af\d).*"))
    for column in table.matching("(gtransit|bp|rp)?mag"):
        band = table.keys[column].removesuffix("mag")
        flux, error = table.find([f"{band}flux"]), table.find([f"{band}fluxerror"])
        if flux is not None and error is not None and not table.has(f"{band}magerror"):
            fluxes, errors = (table.numbers(own, allow_blank=True) for own in (flux, error))
            relative = errors / np.where(fluxes > 0, fluxes, np.nan)
            table = table.adding(f"{table.names[column]}_error", (2.5 / np.log(10) * relative).astype(str))
    unit = "km/s" if table.has("radialvelocity") else ""
    return replace(table, archive="Gaia", usual_unit=unit, usual_zero=ZERO_POINTS["gaia"])


def _space_photometry(table: Table) -> Table | None:
    """The light curves of TESS, Kepler and K2, whose headers name the telescope and give the zero point."""
    mission = next((name for name in BAD_QUALITY if key(table.keywords.get("telescop", "")) == key(name)), None)
    if mission is None or not table.matching(".*sapflux"):
        return None
    for name in "quality", "sapquality":
        table = _flag(table, name, partial(_has_bits, BAD_QUALITY[mission]))
    return replace(table, archive=mission)


def _dace(table: Table) -> Table | None:
    """Each mode of an instrument, and each version of its pipeline, has a zero point of velocity of its own.

    An exposure may be listed once for each version. Only the version with most rows is then kept.
    """
    instrument, time = table.find(["instrumentname", "insname"]), table.find(["rjd"])
    if instrument is None or time is None or not table.has("drsqc"):
        return None
    table = replace(table, archive="DACE", usual_unit="m/s")
    names = table.cells[:, instrument]
    setups = names.copy()
    for column in table.matching("(ins|instrument)mode|drs(version|id)"):
        for name in table.distinct(instrument):
            if len(set(table.cells[names == name, column])) > 1:
                setups[names == name] += " " + table.cells[names == name, column]
    if (setups == names).all():
        return table
    times, repeated = table.numbers(time), np.zeros(len(names), bool)
    labels, counts = np.unique(setups, return_counts=True)
    seen = np.zeros(len(names), bool)
    for setup in labels[np.argsort(-counts, kind="stable")]:
        own = setups == setup
        if (earlier := seen & (names == names[own][0])).any():
            repeated[own] = shared_rows(times[own], times[earlier])
        seen |= own
    table = table.hide([instrument]).adding("instrument and pipeline", setups)
    return table.drop(repeated, "also reduced by another pipeline")


def _ogle(table: Table) -> Table | None:
    """OGLE's light curves have no header, and are known by their names, such as OGLE-LMC-CEP-0001.dat."""
    if table.names or table.cells.shape[1] != 3 or not re.match(r"OGLE-\w+-\w+-\d+", table.stem, re.IGNORECASE):
        return None
    return replace(table, archive="OGLE", usual_unit="mag", usual_zero=USUAL_ZERO)


def recognise(table: Table) -> Table:
    """The table, with what its archive's documentation adds, if it has the layout of one."""
    for archive in _asas, _asas_sn, _aavso, _gaia, _space_photometry, _dace, _ogle:
        if (recognised := archive(table)) is not None:
            return recognised
    return table
