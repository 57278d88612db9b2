"""The help of each command groups its options, and shows examples that parse."""

import shlex

import click
import pytest
from click.testing import CliRunner

from heatwire.cli import COMMAND_SUMMARIES, main

parametrize_commands = pytest.mark.parametrize("name", COMMAND_SUMMARIES)


def get_help(name):
    result = CliRunner().invoke(main, [name, "-h"])
    assert result.exit_code == 0, result.output
    return result.output


@parametrize_commands
def test_help_puts_every_specific_option_in_a_section(name):
    other_rows = get_help(name).partition("Other options:\n")[2].splitlines()
    actual = {row.split()[0] for row in other_rows if row.startswith("  -")}
    assert actual - {"--threads"} == {"-h,"}


@parametrize_commands
def test_help_examples_parse(name):
    lines = [line.strip() for line in get_help(name).splitlines()]
    examples = [line for line in lines if line.startswith(f"heatwire {name} ")]
    assert examples
    command = main.get_command(click.Context(main), name)
    for example in examples:
        assert "'" not in example  # cmd.exe does not treat it as a quote
        parser = command.make_parser(click.Context(command))
        parser.parse_args(shlex.split(example)[2:])
