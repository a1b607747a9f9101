"""The commands that apply a model to pictures."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import skinedge
from skinedge.cli import options
from skinedge.cli.help import Sectioned

commands = typer.Typer()


@commands.command(cls=Sectioned)
def predict(
    model: options.ModelArgument,
    paths: Annotated[list[Path], Argument(metavar="PATH", help="Image files and folders.")],
    output_format: Annotated[
        Literal["table", "csv", "json"], Option("--format", help="How to print the answers.")
    ] = "table",
    threads: Annotated[
        int | None,
        Option(metavar="N", help="Images to work on at once. Default: one for each core."),
    ] = None,
    by_folder: Annotated[
        bool, Option("--by-folder", help="Give one answer for the photos in each folder.")
    ] = False,
) -> None:
    """Classify image files.

    A file that cannot be read is reported, and the rest go on.
    """
    from skinedge.cli.prediction_view import show_predictions
    from skinedge.runtimes.folders import FolderPredictions

    predictions = FolderPredictions(model, paths, threads)
    show_predictions(predictions, output_format, by_folder=by_folder)
    predictions.require_all_read()


@commands.command(cls=Sectioned)
def watch(
    model: options.ModelArgument,
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A video file, a named pipe, or a camera's number.")
    ],
    output_format: Annotated[
        Literal["table", "json"], Option("--format", help="How to print the answers.")
    ] = "table",
    window: Annotated[
        float, Option(metavar="SECONDS", help="Seconds to steady the answer over.")
    ] = 1.0,
    threads: options.Threads = 1,
) -> None:
    """Classify a video or a camera, frame by frame."""
    from skinedge.cli.watch_view import show_frames

    show_frames(skinedge.watch(model, source, window=window, threads=threads), output_format)


@commands.command(cls=Sectioned)
def explain(
    run: Annotated[Path, Argument(metavar="RUN", help="A run.")],
    images: Annotated[list[Path], Argument(metavar="IMAGE", help="Image files and folders.")],
    label: Annotated[
        str | None,
        Option("--class", metavar="NAME", help="The class to explain. Default: the likeliest."),
    ] = None,
    beside: Annotated[
        Path | None, Option(metavar="RUN", help="A second run to draw beside the first.")
    ] = None,
    neighbours: Annotated[
        int, Option(metavar="N", help="How many of the nearest training cases.")
    ] = 5,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder for the pictures. Default: ./explanations."),
    ] = None,
    data: options.MovedData = None,
) -> None:
    """Draw what the model looks at in an image.

    Each picture has Grad-CAM, Guided Grad-CAM, saliency and the nearest training cases.
    """
    for picture in skinedge.explain(
        run, images, label=label, beside=beside, neighbours=neighbours, out=out, data=data
    ):
        print(picture)
