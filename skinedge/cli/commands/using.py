"""The commands that apply a model to pictures."""

from pathlib import Path
from typing import Any

import skinedge
from skinedge.cli import options
from skinedge.cli.command import command
from skinedge.cli.options import PATH, argument, choice, flag, option, paths
from skinedge.support.console import printable


@command(
    options.MODEL_ARGUMENT,
    paths("images", "PATH", "Image files and folders."),
    choice(
        "--format output_format", "table csv json", "How to print the answers.", default="table"
    ),
    option("--threads", "N", "The processor threads to use. Default: each core's.", int),
    flag("--by-folder", "Give one answer for the photos in each folder."),
)
def predict(
    model: Path, images: list[Path], output_format: str, threads: int | None, by_folder: bool
) -> None:
    """Classify image files.

    A file that cannot be read is reported, and the rest go on.
    """
    from skinedge.runtimes.folders import FolderPredictions
    from skinedge.views.predictions import show_predictions

    predictions = FolderPredictions(model, images, threads)
    show_predictions(predictions, output_format, by_folder=by_folder)
    predictions.drift.warn()
    predictions.require_all_read()


@command(
    options.MODEL_ARGUMENT,
    argument("source", "SOURCE", "A video file, a named pipe, or a camera's number.", str),
    choice("--format output_format", "table json", "How to print the answers.", default="table"),
    option("--window", "SECONDS", "Seconds to steady the answer over.", float, default=1.0),
    options.THREADS,
)
def watch(output_format: str, **given: Any) -> None:
    """Classify a video or a camera, frame by frame."""
    from skinedge.views.frames import show_frames

    show_frames(skinedge.watch(**given), output_format)


@command(
    argument("run", "RUN", "A run."),
    paths("images", "IMAGE", "Image files and folders."),
    option("--class label", "NAME", "The class to explain. Default: the likeliest."),
    option("--beside", "RUN", "A second run to draw beside the first.", PATH),
    option("--neighbours", "N", "How many of the nearest training cases.", int, default=5),
    option("--out", "DIR", "The folder for the pictures. Default: ./explanations.", PATH),
    options.DATA,
)
def explain(**given: Any) -> None:
    """Draw what the model looks at in an image.

    Each picture has Grad-CAM, Guided Grad-CAM, saliency and the nearest training cases.
    """
    print(*map(printable, map(str, skinedge.explain(**given))), sep="\n")
