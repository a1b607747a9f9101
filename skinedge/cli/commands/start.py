"""The commands that go the whole way from images to a report."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import skinedge
from skinedge.cli import options
from skinedge.cli.help import Sectioned
from skinedge.targets import TARGETS

commands = typer.Typer()


@commands.command(cls=Sectioned)
@options.reads_labels
def run(
    data: options.DataArgument,
    out: Annotated[
        Path | None,
        Option(metavar="RUN", help="The run. Default: under ./runs, named after the data."),
    ] = None,
    preset: options.Preset = None,
    config: options.Config = None,
    epochs: options.Epochs = None,
    seed: options.Seed = None,
    target: Annotated[str, Option(metavar="NAME", help=f"{', '.join(TARGETS)} or all.")] = "all",
    tensorboard: options.TensorBoard = False,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    markdown: options.MarkdownFile = None,
    labels: options.Labels = None,
) -> None:
    """Go from your images to bundles, verdicts and a report.

    It checks, trains, quantizes, exports, benches and reports. Run again, it skips what is
    finished and current. It exits with 1 if parity fails, and 3 if it is not proven.
    """
    result = skinedge.run_pipeline(
        data,
        out=out,
        preset=preset,
        config=config,
        epochs=epochs,
        seed=seed,
        target=target,
        labels=labels,
        tensorboard=tensorboard,
    )
    from skinedge.cli.pipeline_view import show_pipeline

    options.finish_with_verdicts(show_pipeline, result, json, junit, markdown)


@commands.command(cls=Sectioned)
def demo(out: options.NewRun = None) -> None:
    """Run the whole journey on generated images, with no download."""
    result = skinedge.demo(out)
    from skinedge.cli.pipeline_view import show_demo

    show_demo(result)
    raise typer.Exit(result.exit_code)
