"""The command line. Each command is a thin shell over the Python function of the same name."""

from periroi.cli.commands import main as main
