"""The layout of --help, in plain text."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class Sectioned(TyperCommand):
    """Lists each option under its `rich_help_panel`, which Typer does only with Rich's boxes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for parameter in self.get_params(ctx):
            if not (row := parameter.get_help_record(ctx)):
                continue
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((parameter.metavar or "", row[1]))
            else:
                sections[getattr(parameter, "rich_help_panel", None) or "Options"].append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def listing(groups: Mapping[str, typer.Typer]) -> type[TyperGroup]:
    """The top of the command line, whose help lists the commands under these titles."""

    class Grouped(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            rows = {title: _rows(typer.main.get_group(each)) for title, each in groups.items()}
            width = max(len(name) for each in rows.values() for name, _ in each)
            for title, each in rows.items():
                with formatter.section(title):
                    formatter.write_dl([(name.ljust(width), summary) for name, summary in each])

    return Grouped


def _rows(group: TyperGroup) -> list[tuple[str, str]]:
    """Each command as it is typed. Nested ones come first, since `data check` is the first step."""
    nested, own = [], []
    for name, command in group.commands.items():
        if isinstance(command, TyperGroup):
            nested += [(f"{name} {inner}", summary) for inner, summary in _rows(command)]
        else:
            own.append((name, command.get_short_help_str(200)))
    return nested + own
