"""Commands that start from a finished study."""

from pathlib import Path
from typing import Any

import click

from objdims.cli.options import (
    PATH,
    checkpoint_option,
    device_option,
    device_options,
    match_option,
    objects_option,
    word_options,
)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@click.command()
@click.argument("run_dir", type=PATH)
@click.argument("images", type=PATH)
@click.option("--out", type=PATH, required=True, help="The CSV file to write.")
@click.option("--network", help="Whose read-out to use. By default the best network's.")
@click.option("--region", help="Predict this region's responses, or * for all regions'.")
@objects_option
@checkpoint_option
@device_options
def predict(run_dir: Path, images: Path, out: Path, **options: Any) -> None:
    """Score new IMAGES, or a feature folder, on the dimensions or targets fitted in RUN_DIR."""
    from objdims import api

    table = api.predict(run_dir, images, out=out, **_given(options))
    said = f"Scored {len(table)} images with {table['network'].iloc[0]}"
    if "unlike_training" in table:
        said += f"; unlike the training images: {table['unlike_training'].sum()}"
    click.echo(f"{said}. Wrote {out}.")


@click.command()
@click.argument("run_dir", type=PATH)
@click.argument("images", type=PATH)
@click.option("--out", type=PATH, required=True, help="The folder for the maps.")
@click.option("--dimension", metavar="NAME", help="A rated dimension.")
@click.option("--target", metavar="NAME", help="A voxel, neuron or sensor, as predict titles it.")
@click.option("--network", help="Whose fit to use. By default the best network's.")
@checkpoint_option
@device_option
def explain(run_dir: Path, images: Path, out: Path, **options: Any) -> None:
    """Draw the regions of IMAGES that raise and lower a prediction of RUN_DIR."""
    from objdims import api

    count = len(api.explain(run_dir, images, out=out, **_given(options)))
    click.echo(f"Wrote {count:,} map{'s' * (count > 1)} to {out}.")


@click.command()
@click.argument("run_dir", type=PATH)
@click.argument("images", type=PATH)
@click.option("--vary", metavar="NAME", required=True, help="The dimension that is to differ.")
@match_option
@click.option("--n", type=int, required=True, help="Images in each of the two sets.")
@click.option("--out", type=PATH, required=True, help="The CSV file to write.")
@click.option("--tolerance", type=float, help="How far matched means may differ, in SDs (0.1).")
@click.option("--separation", type=float, help="How far the varied means must differ, in SDs (1).")
@click.option("--per-object", type=int, help="The most images of one object in a set.")
@click.option("--network", help="Whose read-out to use. By default the best network's.")
@objects_option
@checkpoint_option
@device_options
def select(run_dir: Path, images: Path, out: Path, **options: Any) -> None:
    """Pick a high and a low set from IMAGES, or a feature folder, matched on other dimensions."""
    from objdims import api
    from objdims.runner.select import companions

    chosen = api.select(run_dir, images, out=out, **_given(options))
    for name, row in chosen.attrs["balance"].items():
        if row["role"] != "free":
            click.echo(
                f"{name} ({row['role']}): high minus low is {row['difference_in_sd']:z.2f} SD."
            )
    counts = chosen.groupby("set")["object"].nunique()
    click.echo(f"Different objects: {counts['high']} in the high set, {counts['low']} in the low.")
    click.echo("Wrote {}, {} and {}.".format(out, *companions(out)))


@click.command()
@click.argument("run_dir", type=PATH)
@click.option("--out", type=PATH, help="Another folder for the page and its figures.")
@click.option("--format", metavar="svg", help="Also write SVG files, whose text can be edited.")
@click.option("--network", "networks", multiple=True, help="Show only this one. Repeatable.")
@click.option("--objects", type=PATH, help="A sheet with the columns object and label.")
@word_options
def report(run_dir: Path, **options: Any) -> None:
    """Draw the figures and the report of RUN_DIR again, from its tables."""
    from objdims import api

    click.echo(f"Report: {api.redraw(run_dir, **_given(options))}")


@click.command()
@click.argument("run_dirs", nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, help="The folder for the page and its tables.")
def compare(run_dirs: tuple[str, ...], out: Path) -> None:
    """Set finished studies side by side. FOLDER@NAME is that folder in a DVC experiment."""
    from objdims import api

    click.echo(f"Comparison: {api.compare(*run_dirs, out=out)}")


COMMANDS = (predict, explain, select, report, compare)
