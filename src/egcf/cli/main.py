"""The program. Each command imports what it needs when it runs, so `--help` and `recommend` start quickly."""

import sys
from typing import Annotated, Any

from typer import Exit, Option, Typer

from egcf.cli import experimenting, fitting, recommending, serving
from egcf.cli.groups import ungrouped
from egcf.errors import EgcfError
from egcf.writing import say

_PANELS: dict[str, Any] = {
    "Make a model": fitting,
    "Ask it": recommending,
    "Keep it in service": serving,
    "Experiment": experimenting,
}

app = Typer(
    help="A recommender that reads customer reviews.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, module in _PANELS.items():
    for command in module.COMMANDS:
        app.command(rich_help_panel=panel)(ungrouped(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"egcf {version('egcf')}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", help="Show the version and exit.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    """Runs a command. This is the one place where errors are printed."""
    try:
        app()
    except (EgcfError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, EgcfError) else 1)
