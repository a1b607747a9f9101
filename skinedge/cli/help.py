"""Click's classes, with the commands and the options of --help under headings."""

from collections import defaultdict
from typing import Any

import click


class Option(click.Option):
    def __init__(self, *names: str, heading: str = "Options", **more: Any) -> None:
        super().__init__(names, show_default=True, **more)
        self.heading = heading


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: defaultdict[str, list[tuple[str, str]]] = defaultdict(list, Options=[])
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (row := each.get_help_record(ctx)):
                rows[getattr(each, "heading", "Options")].append(row)
        for heading, own in rows.items():
            with formatter.section(heading):
                formatter.write_dl(own)


class Group(click.Group):
    def __init__(self, sections: dict[str, list[click.Command]], **more: Any) -> None:
        super().__init__(commands=[each for own in sections.values() for each in own], **more)
        self._sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, own in self._sections.items():
            with formatter.section(heading):
                formatter.write_dl([(str(c.name), c.get_short_help_str(limit=100)) for c in own])
