"""The units of values and of their errors."""

import re
from dataclasses import dataclass

from nestcep.errors import unknown
from nestcep.readers.columns import Columns, Quantity
from nestcep.readers.layout import FileSpec
from nestcep.readers.table import Table, key

# The units that can be converted into one another, with their sizes.
FAMILIES = (
    {"m/s": 1.0, "km/s": 1e3, "cm/s": 1e-2},
    {"mag": 1.0, "mmag": 1e-3},
    {"mas": 1.0, "uas": 1e-3, "arcsec": 1e3},
    {"Jy": 1.0, "mJy": 1e-3, "uJy": 1e-6},
    {"ppm": 1.0, "ppt": 1e3},
)
_UNIT_IN_TEXT = r"([kc]?m/s|m?mag)\b"
# A comment such as 'systemic velocity in km/s: 12.3' gives the unit of that number, and not of a column.
_ONE_NUMBER = re.compile(rf"{_UNIT_IN_TEXT}[)\]]? *(?:[:=]|is|of)? *[-+−]?\d", re.IGNORECASE)


@dataclass(frozen=True)
class Units:
    """The units of a file's values and errors as it writes them, and what each is multiplied by to be in `result`.

    `is_stated` says whether the file, its archive or the user gave the first.
    """

    value: str
    error: str
    result: str
    value_factor: float
    error_factor: float
    is_stated: bool


def _spelling(unit: str) -> str:
    """'km s^-1', 'KM/SEC' and 'kmps' → 'kms'."""
    letters = re.sub(r"[\W_]", "", re.sub("[µμ]", "u", unit.lower())).rstrip("1¹")
    return re.sub(r"(?<=m)(p|per)?s(ec)?$", "s", re.sub(r"mag(s|nitudes?)$", "mag", letters))


def ratio(unit: str, wanted: str) -> float | None:
    """How many of the `wanted` unit make one `unit`, which may begin with a factor; None if it cannot be converted."""
    if _spelling(unit) == _spelling(wanted):
        return 1.0
    scaled = re.fullmatch(r"(\d[\d.]*(?:e[+-]?\d+)?) +(.*)", unit)
    factor, unit = (float(scaled[1]), scaled[2]) if scaled else (1.0, unit)
    for family in FAMILIES:
        sizes = {_spelling(name): size for name, size in family.items()}
        if _spelling(unit) in sizes and _spelling(wanted) in sizes:
            return factor * sizes[_spelling(unit)] / sizes[_spelling(wanted)]
    return None


def _family(unit: str) -> dict[str, float]:
    return next((family for family in FAMILIES if ratio(unit, next(iter(family)))), {})


def _stated(table: Table, column: int, is_magnitude: bool) -> str:
    """A column's unit. The brackets after a magnitude may hold something else, as in 'mag (V)' or 'V (Johnson)'."""
    unit = table.unit(column)
    return unit if not is_magnitude or _family(unit) or unit == "%" else ""


def _in_comments(table: Table, subject: str, quantity_unit: str, *, listed: bool = False) -> str:
    """The unit in a comment such as 'velocities are in km/s' or 'errors (mmag)', if the comments give just one.

    If the subject's unit may be `listed`, one such as 'Units: d, km/s, km/s' counts too.
    """
    pattern = rf"\b(?:{subject})(?: are)?(?: given)? *(?:in |\(|\[){_UNIT_IN_TEXT}"
    lines = [line for line in table.comments if not _ONE_NUMBER.search(line)]
    units = {unit.lower() for line in lines for unit in re.findall(pattern, line, re.IGNORECASE)}
    if listed:
        entry = table.keywords.get("units") or table.keywords.get("unit", "")
        units |= set(re.findall(rf"\b{_UNIT_IN_TEXT}", entry.lower()))
    units = {unit for unit in units if not quantity_unit or ratio(unit, quantity_unit)}
    return units.pop() if len(units) == 1 else ""


def find_units(table: Table, spec: FileSpec, quantity: Quantity, columns: Columns) -> Units:
    """The user's unit comes first, then the file's, then the user's default, then the archive's.

    Errors are in the values' unit unless they have their own.
    """
    name = table.name(columns.value)
    is_magnitude = quantity.unit == "mag" or bool(re.search(r"mag(nitude)?(?![a-z])", name, re.IGNORECASE))
    stated = _stated(table, columns.value, is_magnitude) or table.keywords.get("value_units", "")
    subject, usual = ("magnitudes?", "mag") if is_magnitude else ("velocit(?:y|ies)|RVs?", "m/s")
    stated = stated or _in_comments(table, subject, usual, listed=True)
    if spec.default_unit and quantity.unit and ratio(stated, quantity.unit) is None:
        stated = ""  # as in 'RV (barycentric)'
    given = spec.unit or stated or spec.default_unit or table.usual_unit
    own = "" if columns.error is None else _stated(table, columns.error, is_magnitude)
    own = own or _in_comments(table, "errors?|uncertaint(?:y|ies)", "mag" if is_magnitude else stated)
    error = spec.error_unit or ("" if spec.unit and own == stated else own)
    value = given or quantity.unit or ("mag" if is_magnitude or key(error) == "mmag" else error)
    error, result = error or value, quantity.unit or value
    if (value_factor := ratio(value, result)) is None:
        raise table.error(unknown(f"{quantity.name} unit", value, _family(result)) + " Or give it with --unit.")
    if (error_factor := ratio(error, result)) is None:
        raise table.error(
            f"the errors are in {error}, which cannot be converted to {result}. Give their unit with --error-unit, or "
            "their column with --column error=NAME."
        )
    return Units(value, error, result, value_factor, error_factor, bool(given))
