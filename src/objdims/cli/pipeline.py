"""Commands for DVC and MLflow."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from objdims.cli.options import PATH
from objdims.core.errors import ObjdimsError


@click.command()
def pipeline() -> None:
    """Set this repository up for the installed objdims, after an upgrade."""
    from objdims.project.upgrade import set_up

    set_up(Path())
    click.echo("This repository is up to date. Run `dvc repro`, and commit the changes.")


@click.command(hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("arguments", nargs=-1)
def stage(name: str, arguments: tuple[str, ...]) -> None:
    """Run one stage. dvc.yaml calls this."""
    from objdims.project.layout import require_current
    from objdims.project.stages import STAGES

    require_current()
    STAGES[name](*arguments)


@click.command()
@click.argument("folders", nargs=-1, type=PATH)
def track(folders: tuple[Path, ...]) -> None:
    """Log results that MLflow has missed, and those in FOLDERS. Nothing is logged twice."""
    from objdims.io.results import load_results
    from objdims.tracking import log, store

    if not log.track(store.Store.here(), [load_results(folder) for folder in folders]):
        raise ObjdimsError("Some results are still not logged.")


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=5000, show_default=True)
def ui(port: int) -> None:
    """Start MLflow's UI on this computer only, with links to each study's charts and table."""
    from objdims.tracking import store
    from objdims.tracking import ui as server

    here = store.Store.here()
    if not here.chosen_uri and not here.database.exists():
        raise ObjdimsError(
            f"Nothing is logged in {here.root} yet. Run `dvc repro` or `objdims run` there."
        )

    def tell(links: dict[str, dict[str, str]]) -> None:
        for name, own in links.items():
            click.echo(f"{name}: {own['charts']}\n  as a table: {own['table']}")

    if here.is_server:
        return tell(server.comparison_links(here, port))
    server.require_free(port)
    with server.serving(here, port) as process:
        links = server.comparison_links(here, port)
        server.wait_for(process, port)
        tell(links)
        click.echo("Press Ctrl+C to stop.")
        with suppress(KeyboardInterrupt):
            sys.exit(process.wait())


COMMANDS = (pipeline, stage, track, ui)
