"""The commands that apply a model to pictures."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import skinedge
from skinedge.cli import options

commands = typer.Typer()


@commands.command()
def predict(
    model: options.ModelArgument,
    paths: Annotated[list[Path], Argument(help="Image files and folders.")],
    output_format: Annotated[Literal["table", "csv", "json"], Option("--format")] = "table",
    threads: Annotated[
        int | None, Option(help="Images to work on at once. Default: one for each core.")
    ] = None,
) -> None:
    """Give class probabilities. A file that cannot be read is reported, and the rest go on."""
    from skinedge.cli.prediction_view import show_predictions
    from skinedge.runtimes.folders import FolderPredictions

    predictions = FolderPredictions(model, paths, threads)
    show_predictions(predictions, output_format)
    predictions.require_all_read()


@commands.command()
def explain(
    run: Annotated[Path, Argument(help="A run.")],
    images: Annotated[list[Path], Argument(help="Image files and folders.")],
    label: Annotated[str | None, Option("--class", help="Default: the likeliest.")] = None,
    beside: Annotated[Path | None, Option(help="A second run to draw beside the first.")] = None,
    neighbours: Annotated[int, Option(help="How many of the nearest training cases.")] = 5,
    out: Annotated[Path | None, Option(help="The folder for the pictures.")] = None,
    data: options.MovedData = None,
) -> None:
    """Draw Grad-CAM, Guided Grad-CAM, saliency and the nearest training cases."""
    for picture in skinedge.explain(
        run, images, label=label, beside=beside, neighbours=neighbours, out=out, data=data
    ):
        print(picture)
