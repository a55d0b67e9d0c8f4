"""What the commands print."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nestcep.comparison.result import Comparison
from nestcep.readers import Record, describe
from nestcep.report import listings
from nestcep.results.evidence import IN_DOUBT
from nestcep.results.presentation import Listing

WIDEST = 1000
COLOURS = {"verified": "green", "provisional": "yellow", "unchecked": "yellow", "unverified": "red", "failed": "red"}


def _finite(node: Any) -> Any:
    """A copy with None in place of each infinity and NaN, which JSON cannot hold."""
    if isinstance(node, dict):
        return {key: _finite(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_finite(value) for value in node]
    return None if isinstance(node, float) and not math.isfinite(node) else node


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps(_finite(document), default=lambda scalar: scalar.item()))


def print_records(records: Sequence[Record]) -> None:
    for described in map(describe, records):
        click.echo(f"Read {described.pop('file')}")
        for heading, text in described.items():
            click.echo(f"  {heading + ':':9}{text}")


def print_listing(listing: Listing, *, whole: bool = False) -> None:
    """A table that is printed `whole` keeps each row on one line, however narrow the terminal."""
    if listing.rows:
        columns = [Column(Text(cell)) for cell in listing.header]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, show_header=bool(listing.header[0]))
        for row in listing.rows:
            table.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in row))
        Console(width=WIDEST if whole else None).print("", table)


@dataclass(frozen=True)
class Printout:
    """What is printed of a result. `problems` say why it is provisional or unverified, if it is."""

    headline: str
    verdict: str
    tables: list[Listing]
    notes: list[str]
    problems: list[str]


def summarise(result: Comparison) -> Printout:
    shown = result.presentation
    tables = listings.summary(result, 5)
    problems = [f"{e.name} is {e.verdict}. {e.message}" for e in result.ranked if e.verdict in IN_DOUBT]
    headline = f"{shown.title}: {listings.headline(result)}"
    return Printout(headline, result.verdict, tables, shown.notes, problems[: 3 if result.evidences else 1])


def print_summary(summary: Printout, report: Path, *, brief: bool) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    more = f"; {len(summary.notes)} note(s)" if brief and summary.notes else ""
    console.print(Text.assemble((f"{summary.headline}, ", "bold"), (summary.verdict, COLOURS[summary.verdict]), more))
    if not brief:
        for listing in summary.tables:
            print_listing(listing)
        console.print()
        for note in summary.problems + summary.notes:
            console.print(f"Note: {note}")
        console.print(f"Report: {report}", soft_wrap=True)
