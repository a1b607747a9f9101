"""The commands that score, adapt and compare models."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import skinedge
from skinedge.cli import options
from skinedge.cli.help import Sectioned

commands = typer.Typer()

_model_option = partial(Option, rich_help_panel="Describing the models")


@commands.command("eval", cls=Sectioned)
@options.reads_labels
def evaluate(
    model: options.ModelArgument,
    more_data: options.MoreData = None,
    data: options.JudgingData = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Also score each value of this column. Repeat it for more."),
    ] = None,
    prevalence: Annotated[
        float | None,
        Option(metavar="SHARE", help="The malignant share for predictive values, as in 0.02."),
    ] = None,
    robustness: Annotated[
        bool, Option("--robustness", help="Also score turned, blurred and other altered copies.")
    ] = False,
    predictions: Annotated[
        Path | None, options.file_to_write("Each image's scores, as CSV.")
    ] = None,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Score a model by class, lesion, threshold and group."""
    from skinedge.cli.evaluation_view import show_evaluation

    if more_data and not data:
        raise typer.BadParameter(f"To score on {more_data[0]}, put --data before it.")
    result = skinedge.evaluate(
        model,
        data=data and data + (more_data or []),
        labels=labels,
        by=by or (),
        prevalence=prevalence,
        robustness=robustness,
        predictions=predictions,
    )
    options.show_and_save(show_evaluation, result, json)


@commands.command(cls=Sectioned)
@options.reads_labels
def adapt(
    run: Annotated[Path, Argument(metavar="RUN", help="A trained run.")],
    data: options.DataArgument,
    out: options.NewRun = None,
    epochs: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Epochs of fine-tuning. Default: 6. With 0, the weights stay, and only the "
            "guard and the thresholds are fitted again.",
        ),
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file of changes to the settings.")
    ] = None,
    parent_data: Annotated[
        Path | None, Option(metavar="DATA", help="Where the first run's images are now.")
    ] = None,
    resume: options.Resume = False,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Fine-tune a run for another clinic, as a new run."""
    result = skinedge.adapt(
        run,
        data,
        out=out,
        epochs=epochs,
        config=config,
        parent_data=parent_data,
        labels=labels,
        resume=resume,
    )
    from skinedge.cli.evaluation_view import show_adaptation

    options.show_and_save(show_adaptation, result, json)


@commands.command(cls=Sectioned)
@options.reads_labels
def compare(
    first: Annotated[Path, Argument(metavar="A", help="A run or a bundle.")],
    second: Annotated[Path, Argument(metavar="B", help="The run or bundle to compare with it.")],
    data: options.JudgingData = None,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Say whether either of two runs or bundles is better."""
    from skinedge.cli.evaluation_view import show_comparison

    result = skinedge.compare(first, second, data=data, labels=labels)
    options.show_and_save(show_comparison, result, json)


@commands.command(cls=Sectioned)
@options.reads_labels
def parity(
    reference: Annotated[
        Path, Argument(metavar="REFERENCE", help="The model to match: an .onnx or .xml file.")
    ],
    candidates: Annotated[
        list[Path],
        Argument(
            metavar="CANDIDATE", help="Its copies: .onnx, .xml, or a .csv of their probabilities."
        ),
    ],
    data: Annotated[
        list[Path],
        Option(
            metavar="DATA",
            help="Labelled images that the models were not trained on. Repeat it for more.",
        ),
    ],
    classes: Annotated[
        str,
        _model_option(metavar="CODES", help="The classes in the models' order, as in MEL,NV,BCC."),
    ],
    mean: Annotated[
        str | None,
        _model_option(
            metavar="NUMBERS",
            help="What is subtracted from each pixel, on a 0 to 1 scale: one number or three.",
        ),
    ] = None,
    std: Annotated[
        str | None,
        _model_option(metavar="NUMBERS", help="What it is then divided by, on the same scale."),
    ] = None,
    size: Annotated[
        str | None,
        _model_option(metavar="PIXELS", help="224 or 192x256, for a model that takes any size."),
    ] = None,
    resize: Annotated[
        str, _model_option(metavar="HOW", help="whole, crop, or crop:0.875 for a tighter one.")
    ] = "whole",
    channels: Annotated[
        Literal["rgb", "bgr"], _model_option(help="The order of the input's colours.")
    ] = "rgb",
    output: Annotated[
        str | None, _model_option(metavar="NAME", help="The output that holds the classes' scores.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="SHARE", help="Also judge a flag from this malignant probability."),
    ] = None,
    runtime: Annotated[
        Literal["onnx", "openvino", "tensorrt"] | None,
        Option(help="Runs the candidates. Default: by each one's suffix."),
    ] = None,
    margins: Annotated[
        str | None, Option(metavar="FILE", help="A TOML file of margins, or strict.")
    ] = None,
    threads: options.Threads = 1,
    report: Annotated[Path | None, options.file_to_write("An HTML report of the verdicts.")] = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    markdown: options.MarkdownFile = None,
    labels: options.Labels = None,
) -> None:
    """Judge anyone's ONNX or OpenVINO model against its reference.

    It exits with 1 if parity fails, and 3 if it is not proven.
    """
    from skinedge.cli.bench_view import show_benchmark

    result = skinedge.check_parity(
        reference,
        candidates,
        data=data,
        classes=classes,
        labels=labels,
        mean=mean,
        std=std,
        size=size,
        resize=resize,
        channels=channels,
        output=output,
        threshold=threshold,
        runtime=runtime,
        margins=margins,
        threads=threads,
        report=report,
    )
    options.finish_with_verdicts(show_benchmark, result, json, junit, markdown)
