"""The commands, one module for each group. Each calls one public function and shows its result."""

from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperGroup

from skinedge.cli.commands import judging, more, start, steps, using

_GROUPS = {
    "Start here": start,
    "The steps that run takes": steps,
    "Use a model": using,
    "Evaluate and adapt": judging,
    "More": more,
}


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, module in _GROUPS.items():
            own = typer.main.get_group(module.commands)
            # A command with commands of its own, which is `data`, is the first step.
            names = sorted(own.commands, key=lambda n: not isinstance(own.commands[n], TyperGroup))
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), own.commands[n].get_short_help_str(200)) for n in names]
                )


app = typer.Typer(
    cls=_GroupedHelp,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _group in _GROUPS.values():
    app.add_typer(_group.commands)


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
