"""The commands, one module for each group. Each calls one public function and shows its result."""

from typing import Annotated

import typer
from typer import Option

from skinedge.cli.commands import judging, more, start, steps, using
from skinedge.cli.help import listing

_GROUPS = {
    "Start here": start.commands,
    "The steps that run takes": steps.commands,
    "Use a model": using.commands,
    "Evaluate and adapt": judging.commands,
    "More": more.commands,
}

app = typer.Typer(
    cls=listing(_GROUPS),
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _group in _GROUPS.values():
    app.add_typer(_group)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"skinedge {version('skinedge')}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Train a dermoscopy classifier, shrink it for an edge device, and check that it still finds
    what the trained model finds. A research tool, not a medical device."""
