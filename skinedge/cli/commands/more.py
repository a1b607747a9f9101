"""The commands for experiments and for looking at this machine."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import skinedge
from skinedge.cli import options

commands = typer.Typer()


@commands.command()
@options.reads_labels
def sweep(
    data: options.DataArgument,
    vary: Annotated[
        list[str], Option(help="KEY=VALUE,VALUE, as in alpha=0.3,0.55. Repeat it for a grid.")
    ],
    out: Annotated[Path, Option(help="The folder of runs. Give it again to continue.")],
    seeds: Annotated[int, Option(help="How many runs of each setting.")] = 3,
    preset: options.Preset = None,
    config: options.Config = None,
    epochs: options.Epochs = None,
    test: Annotated[
        bool, Option("--test", help="Score the test split, to report and never to choose.")
    ] = False,
    labels: options.Labels = None,
) -> None:
    """Train with each value of a setting, and compare them in a table and a plot."""
    from skinedge.cli.sweep_view import parsed_values, show_sweep

    result = skinedge.sweep(
        data,
        parsed_values(vary),
        out=out,
        seeds=seeds,
        preset=preset,
        config=config,
        epochs=epochs,
        test=test,
        labels=labels,
    )
    show_sweep(result)


@commands.command()
def doctor() -> None:
    """Say which targets this machine can export and run, and how to get the others."""
    found = skinedge.doctor()
    print(f"Device: {found.device}")
    for ability in found.abilities:
        print(f"{ability.name:<19} {'yes' if ability.available else 'no':<4} {ability.detail}")
