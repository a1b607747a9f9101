"""The commands that score and compare models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

import skinedge
from skinedge.cli import options

commands = typer.Typer()


@commands.command("eval")
@options.reads_labels
def evaluate(
    model: options.ModelArgument,
    more_data: Annotated[
        list[Path] | None, Argument(help="More folders, after that of --data.")
    ] = None,
    data: options.JudgingData = None,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Score a model: per-class figures with intervals, AUC and the confusion matrix."""
    from skinedge.cli.score_views import show_evaluation

    if more_data and not data:
        raise typer.BadParameter(f"To score on {more_data[0]}, put --data before it.")
    result = skinedge.evaluate(model, data=data and data + (more_data or []), labels=labels)
    options.show_and_save(show_evaluation, result, json)
