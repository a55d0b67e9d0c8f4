"""A catalogue's files: the index page, and the table as ECSV and LaTeX."""

import io
import json
import re
from typing import Any

from astropy.table import MaskedColumn, Table

from nestcep.report.charts import draw_chart
from nestcep.report.page import TEMPLATES, render_figures
from nestcep.results import Catalogue, Columns, Entry, Listing, with_error

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}"}
LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
LATEX |= {"±": r"$\pm$", "☉": r"$_\odot$", "\n": " "}
LATEX |= {character: "\\" + character for character in "&%$#_{}"}
ASTROPY_UNITS = {"R☉": "solRad", "M⊕": "earthMass", "au": "AU"}


def _quoted(entry: Entry, name: str) -> str:
    if name not in entry.averaged or name in entry.details.get("not_to_quote", ()):
        return ""
    return with_error(entry.averaged[name]["mean"], entry.averaged[name]["sd"])


def _cell(value: float | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.6g}"


def as_listing(catalogue: Catalogue) -> Listing:
    units, first = catalogue.units, dict.fromkeys(catalogue.leading[0], "") | catalogue.leading_units
    header = ["name", "verdict", *(n.replace("_", " ") + (f" ({u})" if u else "") for n, u in (first | units).items())]
    rows = [
        [e.name, e.verdict, *map(_cell, leading.values()), *(_quoted(e, name) for name in units)]
        for e, leading in zip(catalogue.entries, catalogue.leading, strict=True)
    ]
    return Listing("Results", header, rows)


def _latex(listing: Listing) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join("".join(LATEX.get(character, character) for character in cell) for cell in cells) + r" \\"

    parts = [rf"\begin{{tabular}}{{ll{'r' * (len(listing.header) - 2)}}}", r"\hline", line(listing.header), r"\hline"]
    return "\n".join([*parts, *map(line, listing.rows), r"\hline", r"\end{tabular}", ""])


def _ecsv(columns: Columns, meta: dict[str, Any]) -> str:
    table = Table(meta=json.loads(json.dumps(meta)))
    for name, (values, unit) in columns.items():
        # A quote goes before text that starts like a formula, which a spreadsheet would otherwise run.
        values = [re.sub(r"^(?=[=+\-@\t#])", "'", value) if isinstance(value, str) else value for value in values]
        filler = next((value for value in values if value is not None), 0.0)
        filled, missing = [filler if v is None else v for v in values], [v is None for v in values]
        table[name] = MaskedColumn(filled, mask=missing, unit=ASTROPY_UNITS.get(unit, unit) or None)
    text = io.StringIO()
    table.write(text, format="ascii.ecsv", delimiter=",")
    return text.getvalue()


def _columns(catalogue: Catalogue) -> Columns:
    entries = catalogue.entries
    columns: Columns = {part: ([getattr(entry, part) for entry in entries], "") for part in ("name", "verdict")}
    for name in catalogue.leading[0]:
        columns[name] = [leading[name] for leading in catalogue.leading], catalogue.leading_units.get(name, "")
    for name, unit in catalogue.units.items():
        for suffix, part in ("", "mean"), ("_sd", "sd"), ("_q16", "q16"), ("_q84", "q84"):
            columns[name + suffix] = [e.averaged.get(name, {}).get(part) for e in entries], unit
    return columns | {"notes": ([" ".join(entry.notes) for entry in entries], "")}


def render_index(catalogue: Catalogue) -> dict[str, bytes]:
    """The files by relative path."""
    listing = as_listing(catalogue)
    pictures, files = render_figures((chart.name, chart.caption, draw_chart(chart)) for chart in catalogue.charts)
    page = TEMPLATES.get_template("index.html").render(catalogue=catalogue, results=listing, pictures=pictures)
    texts = {
        "index.html": page,
        "catalogue.ecsv": _ecsv(_columns(catalogue), catalogue.meta),
        "catalogue.tex": _latex(listing),
    }
    texts |= {f"{name}.ecsv": _ecsv(columns, {}) for name, columns in catalogue.tables.items()}
    return files | {name: text.encode() for name, text in texts.items()}
