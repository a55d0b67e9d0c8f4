"""How figures look, and how they become files."""

import io
from typing import Any

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C7A00")
GREY = "#999999"
MARKERS = "os^Dv"
RC: Any = {
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # users' names stay text
    "text.usetex": False,
}


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def set_scale(axis: Axis, scale: str) -> None:
    """With plain numbers as labels, since matplotlib's powers of ten need its maths parser."""
    axis.axes.set(**{f"{axis.axis_name}scale": scale})  # type: ignore[attr-defined]
    if scale != "linear":
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def shorten(text: str, most: int = 28) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def to_files(figure: Figure) -> tuple[bytes, bytes]:
    """PNG for the page, and PDF for a paper."""
    png, pdf = io.BytesIO(), io.BytesIO()
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)  # or each file would be drawn twice
    figure.savefig(png, format="png", dpi=130, pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()
