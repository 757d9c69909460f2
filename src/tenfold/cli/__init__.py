"""The command line: parse arguments, call the API, print. Numeric libraries load only inside a command."""

from tenfold.cli.app import main

__all__ = ["main"]
