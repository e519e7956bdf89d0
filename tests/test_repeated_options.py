"""A repeated single-valued option is rejected by every command."""

import click
import pytest

from objdims.cli.main import main
from support import objdims, write_study


def list_single_valued_options(command, path=()):
    for parameter in command.params:
        if isinstance(parameter, click.Option) and not parameter.multiple:
            yield path, parameter
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_single_valued_options(subcommand, (*path, name))


def test_every_single_valued_option_is_rejected_when_repeated():
    options = list(list_single_valued_options(main))
    assert {("run",), ("predict",), ("images", "recipe")} <= {path for path, _ in options}
    for path, option in options:
        flag = option.opts[0]
        if option.is_flag:
            arguments = [flag, (option.secondary_opts or option.opts)[0]]
        else:
            arguments = [flag, "1", f"{flag}=2"]
        output = objdims(*path, *arguments, ok=False)
        assert f"Error: {flag}" in output and "is given 2 times" in output, (path, flag)


def test_repeatable_options_and_values_that_look_like_flags_are_accepted():
    write_study(networks=("one", "two"))
    arguments = ["--features", "one", "--features", "two", "--ratings", "ratings.csv"]
    assert "No problems found" in objdims("check", *arguments, "--name", "--name")


@pytest.mark.parametrize("flag", ["--label", "--describe"])
def test_two_texts_for_one_name_are_rejected(flag):
    output = objdims("check", flag, "D1=size", flag, "D1=weight", ok=False)
    assert "D1 is given both 'size' and 'weight'" in output
