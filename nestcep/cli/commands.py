"""The commands and their options."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from nestcep import __version__
from nestcep.cli.status import exit_status
from nestcep.parallel import ONE_THREAD

PATH = click.Path(path_type=Path)


class _Commands(click.Group):
    """Turns the errors that users can act on into a message and an exit status."""

    def invoke(self, ctx: click.Context) -> None:
        os.environ.update(ONE_THREAD)  # before NumPy loads
        try:
            status = super().invoke(ctx)
        except Exception as error:
            if (status := exit_status(error)) is None:
                raise
            click.echo(f"Error: {error}", err=True)
        sys.exit(status or 0)


def sampling_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option(
            "--out",
            type=PATH,
            metavar="DIR",
            help="Folder for the result and report.  [default: nestcep-out/NAME]",
        ),
        click.option(
            "--seed",
            type=click.IntRange(0),
            default=0,
            metavar="N",
            help="Seed of the random numbers.  [default: 0]",
        ),
        click.option(
            "--engine",
            type=click.Choice(["dynesty", "ultranest"], False),
            default="dynesty",
            show_default=True,
        ),
        click.option(
            "--jobs", type=click.IntRange(1), metavar="N", help="Local processes.  [default: all cores]"
        ),
        click.option(
            "--check",
            "checks",
            multiple=True,
            metavar="NAME",
            help="Another estimator or score, or 'all'. Repeatable.",
        ),
        click.option(
            "--target-error",
            type=float,
            metavar="X",
            help="Largest error of ln Z that verifies.  [default: 0.05]",
        ),
        click.option(
            "--json", "as_json", is_flag=True, help="Print one JSON object per line, not the summary."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


quick_option = click.option("--quick", is_flag=True, help="Only rank the orders by AIC and BIC; no sampling.")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="nestcep")
def main() -> None:
    """Checked Bayesian evidences and model averaging for astronomers.

    Exit status: 0 done, 2 bad input, 3 done but a model that matters is unverified, 1 anything else.
    """


@main.command()
@sampling_options
def demo(**options: Any) -> int:
    """Analyse a simulated Cepheid, and print the truth beside the result."""
    from nestcep.cepheid.demo import analyse_demo
    from nestcep.cli.driver import run_jobs

    return run_jobs({"demo": analyse_demo}, **options)


@main.command()
@click.argument("stars", nargs=-1, required=True, type=PATH, metavar="STAR.toml...")
@click.option(
    "--preset", type=click.Choice(["default", "basic"], False), help="'basic' is the classical analysis."
)
@click.option("--colour", "--color", metavar="V-K|V-R|none", help="[default: V-K where there is K]")
@quick_option
@sampling_options
def cepheid(
    stars: tuple[Path, ...], preset: str | None, colour: str | None, quick: bool, **options: Any
) -> int:
    """The distance and radius of each star, averaged over Fourier orders."""
    from nestcep.cepheid import analysis
    from nestcep.cli import driver

    if quick:
        return driver.run_quick(
            (analysis.first_models(star, preset=preset, colour=colour) for star in stars), **options
        )
    jobs = {
        str(star): partial(analysis.analyse_with, star=star, preset=preset, colour=colour) for star in stars
    }
    return driver.run_jobs(jobs, **options)


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
def report(folder: Path) -> None:
    """Write the report again from the result stored in a folder."""
    from nestcep import load

    click.echo(load(folder).report(folder.parent if folder.is_file() else folder))
