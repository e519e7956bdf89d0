"""Commands that bring data into a repository."""

import os
from pathlib import Path

import click

from objdims.cli.options import PATH, checkpoint_option
from objdims.core.errors import ObjdimsError, listing
from objdims.io.dvc import call

_PAPER_SET = click.argument("set_name", type=click.Choice(["tools800", "things630", "unseen200"]))
_REPIN = click.option("--repin", is_flag=True, help="Accept files that differ from their pins.")


@click.group()
def images() -> None:
    """The three image sets of Walbrin et al. 2024."""


@images.command()
@_PAPER_SET
@click.argument("source", required=False, type=click.Path(exists=True, path_type=Path))
@_REPIN
def fill(set_name: str, source: Path | None, repin: bool) -> None:
    """Fill and pin a set from SOURCE, a folder or a zip, or else from OSF."""
    from objdims.datasets import paper_images

    if source is None and set_name == "unseen200":
        raise ObjdimsError("The 200 images have no public source. Give a folder or a zip.")
    password = None
    if paper_images.is_locked(source) if source else set_name == "things630":
        # Never an option: command lines are seen by other users and kept in histories.
        password = os.environ.get("THINGS_PASSWORD") or click.prompt(
            "Password of the archive (using it accepts its terms)", hide_input=True
        )
        source = source or paper_images.download_things()
    if extra := paper_images.fill_set(set_name, source, password, repin):
        click.echo(f"Not part of the set, so left out: {listing(extra)}.")
    click.echo(f"data/images/{set_name} is filled and pinned. Commit its .dvc and .sha256 files.")


@images.command()
@_PAPER_SET
@click.option("--network", default="clip-vit", show_default=True)
@checkpoint_option
def recipe(set_name: str, network: str, checkpoint: Path | None) -> None:
    """Report which preprocessing recipe reproduces the published features."""
    from objdims.datasets.paper_images import compare_recipes

    click.echo(compare_recipes(set_name, network, checkpoint).to_string(index=False))


@click.command()
@click.argument("project")
@click.argument("path", default="")
@click.option(
    "--out", type=PATH, help="Fetch into this folder and pin. Without it, files are listed."
)
@_REPIN
def osf(project: str, path: str, out: Path | None, repin: bool) -> None:
    """List, or fetch and pin, the file or folder PATH of an OSF PROJECT."""
    from objdims.datasets.pinning import fetch_from_osf, pin_folder
    from objdims.io.osf import list_project

    if out is None:
        click.echo("\n".join(file.path for file in list_project(project, path)))
    else:
        pin_folder(files := fetch_from_osf(project, path), out.absolute(), repin)
        click.echo(f"Fetched and pinned {len(files)} files in {out}.")


@click.command()
@click.argument("url")
@click.option("--name", default="storage", show_default=True)
def remote(url: str, name: str) -> None:
    """Set the default DVC remote, so that `dvc pull` verifies what it fetches."""
    call("dvc", "remote", "add", "--default", "--force", name, url)
    # Without this, `dvc pull` delivers a corrupted object and `dvc status` calls it up to date.
    call("dvc", "remote", "modify", name, "verify", "true")


COMMANDS = (images, osf, remote)
