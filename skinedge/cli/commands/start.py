"""The commands that go the whole way from images to a report."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import skinedge

commands = typer.Typer()


@commands.command()
def demo(
    out: Annotated[Path | None, Option(help="The new run. Default: under ./runs.")] = None,
) -> None:
    """Run the whole journey on generated images, with no download."""
    from skinedge.cli.bench_view import show_benchmark

    result = skinedge.demo(out)
    show_benchmark(result)
    raise typer.Exit(result.exit_code)
