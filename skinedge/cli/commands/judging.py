"""The commands that score, adapt and compare models."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import skinedge
from skinedge.cli import options

commands = typer.Typer()


@commands.command("eval")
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
        float | None, Option(help="The malignant share for predictive values, as in 0.02.")
    ] = None,
    robustness: Annotated[
        bool, Option("--robustness", help="Also score turned, blurred and other altered copies.")
    ] = False,
    predictions: Annotated[
        Path | None, options.file_to_write("Write each image's scores here, as CSV.")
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


@commands.command()
@options.reads_labels
def adapt(
    run: Annotated[Path, Argument(help="A trained run.")],
    data: options.DataArgument,
    out: Annotated[Path | None, Option(help="The new run. Default: under ./runs.")] = None,
    epochs: Annotated[
        int | None,
        Option(help="Default: 6. With 0, the weights stay and only limits are refitted."),
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of changes to the settings.")] = None,
    parent_data: Annotated[
        Path | None, Option(help="Where the first run's images are now.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue --out, or the newest run.")] = False,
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


@commands.command()
@options.reads_labels
def compare(
    first: Annotated[Path, Argument(metavar="A", help="A run or a bundle.")],
    second: Annotated[Path, Argument(metavar="B", help="Another.")],
    data: options.JudgingData = None,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Say whether either of two runs or bundles is better."""
    from skinedge.cli.evaluation_view import show_comparison

    result = skinedge.compare(first, second, data=data, labels=labels)
    options.show_and_save(show_comparison, result, json)


@commands.command()
@options.reads_labels
def parity(
    reference: Annotated[Path, Argument(help="The model to match: an .onnx or .xml file.")],
    candidates: Annotated[
        list[Path], Argument(help="Its copies: .onnx, .xml, or a .csv of their probabilities.")
    ],
    data: Annotated[
        list[Path], Option(metavar="PATH", help="Labelled images. Repeat it for more.")
    ],
    classes: Annotated[str, Option(help="In the models' order, as in MEL,NV,BCC.")],
    mean: Annotated[str | None, Option(help="One number or three, on a 0 to 1 scale.")] = None,
    std: Annotated[str | None, Option(help="One number or three, on a 0 to 1 scale.")] = None,
    size: Annotated[str | None, Option(help="224 or 192x256, if the model takes any.")] = None,
    resize: Annotated[str, Option(help="whole, crop, or crop:0.875 for a tighter one.")] = "whole",
    channels: Annotated[Literal["rgb", "bgr"], Option(help="The order that it takes.")] = "rgb",
    output: Annotated[str | None, Option(help="The output that holds the classes' scores.")] = None,
    threshold: Annotated[
        float | None, Option(help="Also judge a flag from this malignant probability.")
    ] = None,
    runtime: Annotated[
        Literal["onnx", "openvino", "tensorrt"] | None,
        Option(help="Runs the candidates. Default: by each one's suffix."),
    ] = None,
    margins: Annotated[str | None, Option(help="A TOML file of margins, or strict.")] = None,
    threads: options.Threads = 1,
    report: Annotated[Path | None, options.file_to_write("Also write an HTML report here.")] = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    markdown: options.MarkdownFile = None,
    labels: options.Labels = None,
) -> None:
    """Judge anyone's ONNX or OpenVINO model against its reference.

    It exits as bench does: with 1 if parity fails, and 3 if it is not proven.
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
