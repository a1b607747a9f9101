"""The steps from images to a report, one command for each."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import skinedge
from skinedge.cli import options
from skinedge.cli.help import Sectioned
from skinedge.targets import TARGETS

commands = typer.Typer()
data_commands = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(data_commands, name="data", help="Look at a data set before training on it.")


@data_commands.command(cls=Sectioned)
@options.reads_labels
def check(
    data: options.DataArgument,
    config: options.Config = None,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Count each class, and find bad images, copies and leaks."""
    from skinedge.cli.data_view import show_data_check

    result = skinedge.check_data(data, config=config, labels=labels)
    options.show_and_save(show_data_check, result, json)
    raise typer.Exit(result.exit_code)


@commands.command(cls=Sectioned)
@options.reads_labels
def train(
    data: options.DataArgument,
    out: options.NewRun = None,
    preset: options.Preset = None,
    teacher: Annotated[
        list[Path] | None,
        Option(
            metavar="RUN",
            help="A trained run on the same split to learn from. Repeat it for several.",
        ),
    ] = None,
    variant: Annotated[
        str | None,
        Option(
            metavar="NAME", help="plain, bilinear, or the method less one part, as in no-triplet."
        ),
    ] = None,
    config: options.Config = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="The name of a timm model.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="FILE", help="A file of backbone weights, or none.")
    ] = None,
    epochs: options.Epochs = None,
    seed: options.Seed = None,
    split: Annotated[
        str | None,
        Option(metavar="METHOD", help="lesion (the default), or paper, which leaks and flatters."),
    ] = None,
    compile: Annotated[bool, Option("--compile", help="Use torch.compile.")] = False,
    resume: options.Resume = False,
    tensorboard: options.TensorBoard = False,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Train BCNN-CTN, and print the run's folder."""
    run = skinedge.train(
        data,
        out=out,
        preset=preset,
        teachers=teacher or (),
        variant=variant,
        config=config,
        backbone=backbone,
        weights=weights,
        epochs=epochs,
        seed=seed,
        split=split,
        labels=labels,
        compile=compile,
        resume=resume,
        tensorboard=tensorboard,
    )
    if json is None:
        print(run)
        return
    from skinedge.workflows.summaries import TrainingSummary

    options.show_and_save(lambda _: print(run), TrainingSummary.of(run), json)


@commands.command(cls=Sectioned)
def quantize(
    run: options.RunArgument = None,
    recipe: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file of changes to the default recipe.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Epochs of fine-tuning. 0 only calibrates.")
    ] = None,
    agreement: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Leave the fewest layers in float that agree this often with FP32 on "
            "validation, as in 0.99.",
        ),
    ] = None,
    data: options.MovedData = None,
    json: options.JsonFile = None,
) -> None:
    """Calibrate to INT8, and fine-tune to match the FP32 model."""
    from skinedge.cli.quantization_view import show_quantization

    result = skinedge.quantize(run, recipe=recipe, epochs=epochs, agreement=agreement, data=data)
    options.show_and_save(show_quantization, result, json)


@commands.command(cls=Sectioned)
def export(
    run: options.RunArgument = None,
    target: Annotated[str, Option(metavar="NAME", help=f"{', '.join(TARGETS)} or all.")] = "all",
    precision: Annotated[
        str | None, Option(metavar="NAME", help="fp32, fp16 or int8. Default: each.")
    ] = None,
    data: options.MovedData = None,
    sensitivity: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The share of malignant validation images that the flag must reach, in all the "
            "run's bundles. Default: the run's, at first 0.95.",
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Reach that sensitivity on new lesions with this probability, as in 0.9.",
        ),
    ] = None,
    with_test_set: Annotated[
        bool, Option("--with-test-set", help="Copy the test images into the run, for a device.")
    ] = False,
    json: options.JsonFile = None,
) -> None:
    """Write a bundle for each target and precision.

    It checks each against PyTorch, and prints their folders.
    """
    folders = skinedge.export_bundles(
        run,
        target=target,
        precision=precision,
        data=data,
        sensitivity=sensitivity,
        confidence=confidence,
        with_test_set=with_test_set,
    )
    if json is None:  # the summary would read and hash every bundle again
        print(*folders, sep="\n")
        return
    from skinedge.workflows.summaries import ExportSummary

    options.show_and_save(lambda _: print(*folders, sep="\n"), ExportSummary.of(folders), json)


@commands.command(cls=Sectioned)
@options.reads_labels
def bench(
    run: options.RunArgument = None,
    target: Annotated[
        str | None, Option(metavar="NAME", help="Only this target, or this bundle.")
    ] = None,
    data: options.JudgingData = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    markdown: options.MarkdownFile = None,
    margins: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A TOML file of margins to try, or strict. The run's own verdicts stay.",
        ),
    ] = None,
    threads: options.Threads = 1,
    device_json: Annotated[
        Path | None,
        Option(
            "--import",
            metavar="FILE",
            help="Take in a device's JSON, and measure nothing.",
            exists=True,
        ),
    ] = None,
    adb: Annotated[bool, Option("--adb", help="Measure the app on a connected phone.")] = False,
    labels: options.Labels = None,
) -> None:
    """Time every bundle and judge its parity.

    It exits with 1 if parity fails, and 3 if it is not proven.
    """
    from skinedge.cli.bench_view import show_benchmark

    if not (adb or device_json):
        result = skinedge.benchmark(
            run, target=target, data=data, labels=labels, margins=margins, threads=threads
        )
    elif margins or threads != 1 or (target and not (adb and target == "android")):
        raise typer.BadParameter("--target, --margins and --threads apply to this machine only.")
    elif device_json:
        result = skinedge.import_verdicts(device_json, run, data=data, labels=labels)
    elif data:
        raise typer.BadParameter("--adb measures the run's own test images. Leave out --data.")
    else:
        result = skinedge.benchmark_phone(run)
    options.finish_with_verdicts(show_benchmark, result, json, junit, markdown)


@commands.command(cls=Sectioned)
def report(
    run: options.RunArgument = None,
    no_images: Annotated[bool, Option("--no-images", help="Leave out patients' pictures.")] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The HTML file. Default: report.html in the run.")
    ] = None,
    data: options.MovedData = None,
    card: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A TOML file with your intended_use and limits. The run keeps it."
        ),
    ] = None,
) -> None:
    """Write one HTML file with verdicts, scores and a model card."""
    print(skinedge.write_report(run, images=not no_images, out=out, data=data, card=card))
