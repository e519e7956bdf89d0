"""The command's entry point."""

import atexit
import errno
import gc
import logging
import os
import sys
from typing import Any

import click

from objdims.cli import data, features, pipeline, results, studies
from objdims.cli.repeated_options import reject_repeated_options
from objdims.core.errors import ObjdimsError
from objdims.core.version import __version__


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # Shell completion parses incomplete command lines.
            reject_repeated_options(self, ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ObjdimsError, OSError, MemoryError) as error:
            if os.environ.get("OBJDIMS_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            remedy = " Free some space and run again; finished work is kept." * is_full
            raise click.ClickException(f"{error}{remedy}") from None


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # It comes with torch, and would list its objects as leaks.
        gc.freeze()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="objdims")
def main() -> None:
    """Which vision network best predicts what people, and their brains, know about objects?"""
    # Searching the libraries' objects for cycles, as they load and at the end, would take a second.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    log = logging.getLogger("objdims")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.DEBUG if os.environ.get("OBJDIMS_DEBUG") else logging.INFO)
    log.propagate = False


for module in (studies, results, features, data, pipeline):
    for command in module.COMMANDS:
        main.add_command(command)
