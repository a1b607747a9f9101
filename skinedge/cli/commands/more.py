"""The commands for experiments and for looking at this machine."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import skinedge
from skinedge.cli import options
from skinedge.cli.help import Sectioned

commands = typer.Typer()


@commands.command(cls=Sectioned)
@options.reads_labels
def sweep(
    data: options.DataArgument,
    vary: Annotated[
        list[str],
        Option(
            metavar="KEY=VALUES",
            help="A setting and its values, as in alpha=0.3,0.55. Repeat it for a grid.",
        ),
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder of runs. Give it again to continue.")
    ],
    seeds: Annotated[int, Option(metavar="N", help="How many runs of each setting.")] = 3,
    preset: options.Preset = None,
    config: options.Config = None,
    epochs: options.Epochs = None,
    test: Annotated[
        bool, Option("--test", help="Score the test split, to report and never to choose.")
    ] = False,
    labels: options.Labels = None,
) -> None:
    """Train with each value of a setting, and compare the scores."""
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


@commands.command(cls=Sectioned)
def doctor() -> None:
    """Say what this machine can export and run, and what it lacks."""
    found = skinedge.doctor()
    print(f"Device: {found.device}")
    for ability in found.abilities:
        print(f"{ability.name:<19} {'yes' if ability.available else 'no':<4} {ability.detail}")
