"""Commands for a researcher's own study."""

from pathlib import Path
from typing import Any

import click

from objdims.cli.options import PATH, recording_options, study_options


def _run_and_tell(study: Path | None, out: Path, **options: Any) -> None:
    from objdims import api
    from objdims.analyses.material import Material
    from objdims.report.labels import relabelled
    from objdims.report.prose import findings

    results = api.run(study, out=out, **options)
    for finding in findings(relabelled(Material(results.provenance, results.read_all()))):
        click.echo(finding)
    click.echo(f"Report: {results.report}")


@click.command()
@study_options
@click.option("--out", type=PATH, required=True, help="The folder for results and the report.")
@click.option("--overwrite", is_flag=True, default=None, help="Replace another study's results.")
@click.option("--track/--no-track", default=True, help="Log to MLflow (the default).")
def run(study: Path | None, out: Path, **options: Any) -> None:
    """Run a study, from flags or a STUDY file, and write its report."""
    _run_and_tell(study, out, **options)


@click.command()
@study_options
def check(study: Path | None, **options: Any) -> None:
    """Report all problems of a study's inputs, without loading a network."""
    from objdims import api

    click.echo("\n".join([*api.check(study, **options), "No problems found."]))


@click.command()
@click.argument("folder", type=PATH)
@study_options
def init(folder: Path, study: Path | None, **options: Any) -> None:
    """Make a study a DVC and MLflow repository of its own, in a new FOLDER."""
    from objdims import api
    from objdims.project.init import init_repository

    init_repository(folder, *api.configure(study, **options))
    click.echo(f"{folder} is ready. In it, run `git commit -m Start` and `dvc repro`.")


@click.command()
@click.option("--out", type=PATH, default="demo", show_default=True)
def demo(out: Path) -> None:
    """Draw a small synthetic study and run it. Nothing is downloaded."""
    from objdims.datasets.demo import draw_study

    click.echo("This study is synthetic. Its dimension 'arbitrary' should not be predicted.")
    _run_and_tell(draw_study(out / "inputs"), out)


@click.command()
@recording_options
@click.option("--out", type=PATH, required=True, help=".csv for one RDM, .npz for any number.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
def rdm(out: Path, **options: Any) -> None:
    """Make RDMs from responses, for each subject, region and time bin."""
    from objdims import api

    count = len(api.rdm(out=out, **options))
    click.echo(f"Wrote {count:,} RDM{'s' * (count > 1)} to {out}.")


COMMANDS = (run, check, init, demo, rdm)
