"""What the commands print."""

import json
import math
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nestcep.comparison import listings
from nestcep.comparison.evidence import UNVERIFIED
from nestcep.comparison.result import Comparison
from nestcep.presentation import Listing

COLOURS = {"verified": "green", "unverified": "red", "failed": "red"}


def _finite(node: Any) -> Any:
    """JSON has no infinity or NaN."""
    if isinstance(node, dict):
        return {key: _finite(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_finite(value) for value in node]
    return None if isinstance(node, float) and not math.isfinite(node) else node


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps(_finite(document), default=lambda scalar: scalar.item()))


def print_listing(listing: Listing) -> None:
    if listing.rows:
        table = Table(
            *(Column(Text(cell)) for cell in listing.header),
            box=box.SIMPLE_HEAD,
            show_edge=False,
            show_header=bool(listing.header[0]),
        )
        for row in listing.rows:
            table.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in row))
        Console().print("", table)


def print_summary(result: Comparison, report: Path) -> None:
    console, shown = Console(markup=False, highlight=False, emoji=False), result.presentation
    console.print(
        Text.assemble(
            (f"\n{shown.title}: {listings.headline(result)}, ", "bold"),
            (result.verdict, COLOURS[result.verdict]),
        )
    )
    for listing in listings.averages(result, result.averaged), *shown.summary, listings.models(result, 5):
        print_listing(listing)
    if len(result) > 5:
        console.print(f" … and {len(result) - 5} more models")
    console.print()
    unverified = [f"{e.name} is unverified. {e.message}" for e in result.ranked if e.verdict == UNVERIFIED]
    for note in unverified[:3] + shown.notes:
        console.print(f"Note: {note}")
    console.print(f"Report: {report}", soft_wrap=True)
