"""Commands about networks and their features."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from objdims.cli.options import PATH, network_options

if TYPE_CHECKING:
    from objdims.config.networks import Network


@click.command()
@click.argument("images", type=PATH)
@network_options
@click.option("--out", type=PATH, required=True, help="The folder for the features.")
def extract(images: Path, networks: tuple[str, ...], out: Path, **options: Any) -> None:
    """Extract features from IMAGES: a folder, a zip or a manifest."""
    from objdims import api

    for name, folder in api.extract(images, networks, out=out, **options).items():
        click.echo(f"{name}: {folder}")


@click.command()
@click.argument("spec", required=False)
def networks(spec: str | None) -> None:
    """List the presets, or the layers of the network SPEC. No weights are downloaded."""
    from objdims.config.networks import PRESETS, resolve_network

    if spec is None:
        click.echo(f"{'preset':17}{'model':50}{'layer':14}{'recipe':10}depth  parameters")
        for name, preset in PRESETS.items():
            size = f"{preset.depth:5}  {preset.million_parameters:8} M" if preset.depth else ""
            row = f"{name:17}{preset.model:50}{preset.layers[0]:14}{preset.recipe:10}{size}"
            click.echo(row.rstrip())
        return
    for line in _describe_layers(resolve_network(spec)):
        click.echo(line.rstrip())


def _describe_layers(network: "Network") -> list[str]:
    from objdims.core.recipe import POOLED
    from objdims.networks.baselines import BASELINES, baseline_shape

    def row(name: str, shape: tuple[int, ...], remark: str = "") -> str:
        return f"{name:50} {' x '.join(map(str, shape)):20} {remark}"

    if network.is_text:
        return ["A text network's layers are its prompts, which --prompt sets:", *network.prompts]
    if network.model in BASELINES:
        return [row(POOLED, baseline_shape(network.model))]
    from objdims.networks.blocks import find_blocks
    from objdims.networks.layers import list_layers
    from objdims.networks.loading import load_model

    model = load_model(network, with_weights=False)
    layers = list_layers(model)
    blocks = {name: f"block {n}" for n, name in enumerate(find_blocks(model.module, layers), 1)}
    return [row(name, layer.shape, blocks.get(name, "")) for name, layer in layers.items()]


COMMANDS = (extract, networks)
