"""The `stream-ee` command."""

import gc
import importlib
import io
import os
import pkgutil
import sqlite3
import sys
from typing import Annotated

import typer

from stream_ee.cli import commands

app = typer.Typer(
    help="Streaming bedside monitoring for research. Not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("stream-ee"))
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    # By default the collector goes through the libraries' objects again and again. A daemon keeps
    # the default, as fewer collections would be longer pauses.
    if context.invoked_subcommand not in ("run", "demo"):
        gc.set_threshold(200_000)


for module in pkgutil.iter_modules(commands.__path__):
    command = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=module.name)
    else:
        app.command(module.name)(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (ValueError, OSError, sqlite3.Error) as error:
        from stream_ee.clinical.errors import InputError

        if isinstance(error, ValueError) and not isinstance(error, InputError):
            raise
        named = isinstance(error, OSError) and error.filename
        text = f"{named}: {os.strerror(error.args[0])}." if named else error
        print(f"stream-ee: {text}", file=sys.stderr)
        sys.exit(2)
