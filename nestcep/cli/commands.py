"""The commands and their options."""

import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from nestcep.cli import status
from nestcep.cli.options import PATH, reading_options, sampling_options
from nestcep.errors import InputError
from nestcep.parallel import ONE_THREAD
from nestcep.version import __version__


class _Commands(click.Group):
    """Turns the errors that users can act on, and signals, into a message and an exit status."""

    def invoke(self, ctx: click.Context) -> None:
        os.environ.update(ONE_THREAD)  # before NumPy loads
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not every encoding has ± and ☉
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            code = super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished models are kept: run the same command again to resume.", err=True)
            os._exit(status.FAILED)  # threads that wait on workers would hold up a normal exit
        except Exception as error:
            if (code := status.exit_status(error)) is None:
                raise
            click.echo(f"Error: {error}", err=True)
        sys.exit(code or status.DONE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="nestcep")
def main() -> None:
    """Checked Bayesian evidences and model averaging for astronomers.

    Exit status: 0 done, 2 bad input, 3 done but a model that matters is provisional or unverified, 1 anything else.
    """


@main.command()
@sampling_options
def demo(**options: Any) -> int:
    """Analyse a simulated Cepheid, and print the truth beside the result."""
    from nestcep.cepheid.analysis import family_of
    from nestcep.cepheid.demo import analyse_demo, demo_simulation
    from nestcep.cli.driver import Command, run

    return run(Command({"demo": lambda: demo_simulation().star}, analyse_demo, family_of), **options)


@main.command()
@click.argument("stars", nargs=-1, required=True, type=PATH, metavar="STAR.toml...")
@click.option("--preset", type=click.Choice(["default", "basic"], False), help="'basic' is the classical analysis.")
@click.option("--colour", "--color", metavar="V-K|V-R|none", help="[default: V-K where there is K]")
@click.option(
    "--method",
    type=click.Choice(["nested", "rjmcmc", "bisector"], False),
    help="Nested sampling, reversible-jump MCMC, or the traditional fit.  [default: nested]",
)
@click.option("--basis", type=click.Choice(["fourier", "wavelet", "both"], False), help="[default: fourier]")
@click.option(
    "--coefficient-prior",
    type=click.Choice(["decaying", "g", "expected-posterior"], False),
    help="[default: decaying; g in the basic preset]",
)
@reading_options
@sampling_options
def cepheid(stars: tuple[Path, ...], layout: dict[str, Any], **options: Any) -> int:
    """The distance and radius of each star, averaged over Fourier orders."""
    from nestcep.cepheid.analysis import OVERRIDES, analyse_in, family_of, prepare
    from nestcep.cepheid.report.catalogue import build_catalogue, entry_details
    from nestcep.cli.driver import Command, run

    overrides = {name: options.pop(name) for name in OVERRIDES}
    subjects = {str(star): partial(prepare, star, layout, **overrides) for star in stars}
    return run(Command(subjects, analyse_in, family_of, entry_details, build_catalogue), **options)


@main.command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE... | FOLDER...")
@click.option("--max-planets", type=int, metavar="N", help="Give a precise evidence of every count up to this.")
@click.option("--config", type=PATH, metavar="FILE.toml", help="Priors, noise model, transits, stellar mass.")
@reading_options
@sampling_options
def planets(
    files: tuple[Path, ...], max_planets: int | None, config: Path | None, layout: dict[str, Any], **options: Any
) -> int:
    """How many planets a star has, and their orbits, from its radial velocities.

    Give one star's files, or a folder for each star. Several folders make a catalogue.
    """
    from nestcep.cli.driver import Command, run
    from nestcep.planets.analysis import analyse_in, family_of
    from nestcep.planets.data.system import read_system
    from nestcep.planets.report.catalogue import build_catalogue, entry_details

    folders, loose = [path for path in files if path.is_dir()], [path for path in files if path.is_file()]
    if folders and loose:
        raise InputError(
            f"{loose[0]} is a file and {folders[0]} a folder. Give one star's files, or only folders (*/)."
        )
    stars = {str(folder): (folder,) for folder in files} if folders else {str(files[0]): files}
    subjects = {
        name: partial(read_system, own, config, max_planets=max_planets, **layout) for name, own in stars.items()
    }
    return run(Command(subjects, analyse_in, family_of, entry_details, build_catalogue, whole=True), **options)


@main.command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...")
@click.option("--period", type=float, multiple=True, metavar="P", help="In the times' unit. One, or one for each file.")
@click.option("--periods", type=PATH, metavar="LIST", help="A file with a name and a period on each line.")
@click.option("--band", "bands", multiple=True, metavar="NAME", help="A band to analyse.  [default: each in turn]")
@click.option("--fixed-period", is_flag=True, help="Do not refine the period.")
@click.option("--keep-outliers", is_flag=True, help="Fit wild and eclipsed rows too.")
@reading_options
@sampling_options
def fourier(
    files: tuple[Path, ...],
    period: tuple[float, ...],
    periods: Path | None,
    bands: tuple[str, ...],
    layout: dict[str, Any],
    **options: Any,
) -> int:
    """The order, averaged curve and Fourier parameters of any periodic series.

    Several files or bands make a catalogue.
    """
    from nestcep.cli.driver import Command, run
    from nestcep.fourier.analysis import analyse_in, family_of
    from nestcep.fourier.files import curve_readers, match_periods
    from nestcep.fourier.presentation import build_catalogue, entry_details

    choices = {name: options.pop(name) for name in ("fixed_period", "keep_outliers")}
    analyse, family = partial(analyse_in, **choices), partial(family_of, **choices)

    def subjects() -> dict[str, Any]:
        return curve_readers(match_periods(files, period, periods), bands, layout)

    return run(Command(subjects, analyse, family, entry_details, build_catalogue), **options)


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
def report(folder: Path) -> None:
    """Write the report again from the result stored in a folder, or from each result of a catalogue."""
    from nestcep import load

    places = [] if (folder / "result.h5").exists() else [path.parent for path in sorted(folder.glob("*/result.h5"))]
    for place in places or [folder]:
        click.echo(load(place).report(place.parent if place.is_file() else place))
