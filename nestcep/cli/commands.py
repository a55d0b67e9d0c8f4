"""The commands and their options."""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from nestcep.cli import status
from nestcep.errors import InputError
from nestcep.parallel import ONE_THREAD
from nestcep.version import __version__

PATH = click.Path(path_type=Path)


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


def sampling_options(command: Callable[..., Any]) -> Callable[..., Any]:
    engines = click.Choice(["dynesty", "ultranest"], False)
    options = [
        click.option("--out", type=PATH, metavar="DIR", help="Folder for the results.  [default: nestcep-out/NAME]"),
        click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Random seed.  [default: 0]"),
        click.option("--engine", type=engines, default="dynesty", show_default=True),
        click.option("--jobs", type=click.IntRange(1), metavar="N", help="Local processes.  [default: all cores]"),
        click.option(
            "--spread",
            type=click.Choice(["models", "points"], False),
            default="models",
            help="What the processes or ranks share out.  [default: models]",
        ),
        click.option("--check", "checks", multiple=True, metavar="NAME", help="One more estimator or score, or 'all'."),
        click.option(
            "--target-error", type=float, metavar="X", help="Largest verified error of ln Z.  [default: 0.05]"
        ),
        click.option("--max-calls", type=int, metavar="N", help="The most likelihood calls for each model."),
        click.option("--quick", is_flag=True, help="Only rank the models by AIC and BIC; no sampling."),
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line, not the summary."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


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
@sampling_options
def cepheid(stars: tuple[Path, ...], **options: Any) -> int:
    """The distance and radius of each star, averaged over Fourier orders."""
    from nestcep.cepheid.analysis import OVERRIDES, analyse_in, family_of, prepare
    from nestcep.cepheid.report.catalogue import build_catalogue, entry_details
    from nestcep.cli.driver import Command, run

    overrides = {name: options.pop(name) for name in OVERRIDES}
    subjects = {str(star): partial(prepare, star, **overrides) for star in stars}
    return run(Command(subjects, analyse_in, family_of, entry_details, build_catalogue), **options)


@main.command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE... | FOLDER...")
@click.option("--max-planets", type=int, metavar="N", help="Give a precise evidence of every count up to this.")
@click.option("--unit", metavar="m/s|km/s", help="Of the velocities, in files that do not state it.")
@click.option("--config", type=PATH, metavar="FILE.toml", help="Priors, noise model, transits, stellar mass.")
@sampling_options
def planets(
    files: tuple[Path, ...], max_planets: int | None, unit: str | None, config: Path | None, **options: Any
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
        name: partial(read_system, own, config, unit=unit, max_planets=max_planets) for name, own in stars.items()
    }
    return run(Command(subjects, analyse_in, family_of, entry_details, build_catalogue, whole=True), **options)


@main.command()
@click.argument("file", type=PATH)
@click.option("--period", type=float, required=True, metavar="P", help="In the unit of the times.")
@click.option("--column", metavar="NAME", help="The column of values, by name or number, if it has no usual name.")
@click.option("--band", metavar="NAME", help="The rows to use, if the file has several bands.")
@sampling_options
def fourier(file: Path, period: float, column: str | None, band: str | None, **options: Any) -> int:
    """The order, averaged curve and Fourier parameters of any periodic series."""
    from nestcep.cli.driver import Command, run
    from nestcep.fourier.analysis import analyse_in, family_of
    from nestcep.fourier.curve import read_curve

    return run(Command({str(file): partial(read_curve, file, period, column, band)}, analyse_in, family_of), **options)


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
def report(folder: Path) -> None:
    """Write the report again from the result stored in a folder, or from each result of a catalogue."""
    from nestcep import load

    places = [] if (folder / "result.h5").exists() else [path.parent for path in sorted(folder.glob("*/result.h5"))]
    for place in places or [folder]:
        click.echo(load(place).report(place.parent if place.is_file() else place))
