"""Rejection of repeated single-valued options, of which click would keep only the last."""

from collections import Counter

import click


def reject_repeated_options(
    command: click.Command, context: click.Context, args: list[str]
) -> None:
    """Raise a usage error if `args` repeat an option of `command` or of its subcommand."""
    # Resilient parsing leaves all other errors to click's own pass over the arguments.
    parsing_context = click.Context(command, context, resilient_parsing=True)
    _, remaining_args, parameters = command.make_parser(parsing_context).parse_args(list(args))
    for parameter, count in Counter(parameters).items():
        if count > 1 and isinstance(parameter, click.Option) and not parameter.multiple:
            flags = "/".join([*parameter.opts, *parameter.secondary_opts])
            raise click.UsageError(
                f"{flags} is given {count} times, but takes only one value. Give it once.", context
            )
    if isinstance(command, click.Group) and remaining_args:
        name, *subcommand_args = remaining_args
        if subcommand := command.get_command(context, name):
            subcontext = click.Context(subcommand, context, name, **subcommand.context_settings)
            reject_repeated_options(subcommand, subcontext, subcommand_args)
