"""The commands. Each calls one public function and shows its result."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import skinedge
from skinedge.cli import options
from skinedge.targets import TARGETS

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
data_commands = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(data_commands, name="data", help="Look at a data set before training on it.")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"skinedge {version('skinedge')}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Train a dermoscopy classifier, shrink it for an edge device, and check that it still finds
    what the trained model finds. A research tool, not a medical device."""


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="The new run. Default: under ./runs.")] = None,
) -> None:
    """Run the whole journey on generated images, with no download."""
    from skinedge.cli.bench_view import show_benchmark

    result = skinedge.demo(out)
    show_benchmark(result)
    raise typer.Exit(result.exit_code)


@data_commands.command()
@options.reads_labels
def check(
    data: options.DataArgument,
    config: options.Config = None,
    json: options.JsonFile = None,
    labels: options.Labels = None,
) -> None:
    """Count classes and lesions, and find missing, unreadable and duplicated images and leaks."""
    from skinedge.cli.data_view import show_data_check

    result = skinedge.check_data(data, config=config, labels=labels)
    options.show_and_save(show_data_check, result, json)
    raise typer.Exit(result.exit_code)


@app.command()
@options.reads_labels
def train(
    data: options.DataArgument,
    out: Annotated[Path | None, Option(help="The new run. Default: under ./runs.")] = None,
    preset: options.Preset = None,
    teacher: Annotated[
        list[Path] | None,
        Option(help="A trained run on the same split to learn from. Repeat it for several."),
    ] = None,
    variant: Annotated[
        str | None, Option(help="plain, bilinear, or the method less one part, as in no-triplet.")
    ] = None,
    config: options.Config = None,
    backbone: Annotated[str | None, Option(help="The name of a timm model.")] = None,
    weights: Annotated[str | None, Option(help="A file of backbone weights, or none.")] = None,
    epochs: options.Epochs = None,
    seed: Annotated[int | None, Option(help="Seeds training, but not the split.")] = None,
    split: Annotated[
        str | None, Option(help="lesion (the default), or paper, which leaks and flatters.")
    ] = None,
    compile: Annotated[bool, Option("--compile", help="Use torch.compile.")] = False,
    resume: Annotated[bool, Option("--resume", help="Continue --out, or the newest run.")] = False,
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
    )
    print(run)


@app.command()
def quantize(
    run: options.RunArgument = None,
    recipe: Annotated[Path | None, Option(help="A TOML file of changes to the default.")] = None,
    epochs: Annotated[int | None, Option(help="Of fine-tuning. 0 only calibrates.")] = None,
    agreement: Annotated[
        float | None,
        Option(help="Leave the fewest layers in float that reach this on validation, as in 0.99."),
    ] = None,
    data: options.MovedData = None,
) -> None:
    """Calibrate to INT8, then fine-tune to answer as the FP32 model does."""
    from skinedge.cli.score_views import show_quantization

    show_quantization(
        skinedge.quantize(run, recipe=recipe, epochs=epochs, agreement=agreement, data=data)
    )


@app.command()
def export(
    target: Annotated[str, Option(help=f"{', '.join(TARGETS)} or all.")],
    run: options.RunArgument = None,
    precision: Annotated[str | None, Option(help="fp32, fp16 or int8. Default: each.")] = None,
    data: options.MovedData = None,
    sensitivity: Annotated[
        float | None,
        Option(
            help="The share of malignant validation images that the flag must reach, in all the "
            "run's bundles. Default: the run's, at first 0.95."
        ),
    ] = None,
    with_test_set: Annotated[
        bool, Option("--with-test-set", help="Copy the test images into the run, for a device.")
    ] = False,
) -> None:
    """Write bundles, checking each against PyTorch, and print their folders."""
    for folder in skinedge.export_bundles(
        run,
        target=target,
        precision=precision,
        data=data,
        sensitivity=sensitivity,
        with_test_set=with_test_set,
    ):
        print(folder)


@app.command()
@options.reads_labels
def bench(
    run: options.RunArgument = None,
    target: Annotated[str | None, Option(help="Only this target, or this bundle.")] = None,
    data: options.JudgingData = None,
    json: options.JsonFile = None,
    margins: Annotated[
        str | None, Option(help="A TOML file of margins, or strict. Kept apart.")
    ] = None,
    threads: Annotated[int, Option(help="Threads for the runtime.")] = 1,
    device_json: Annotated[
        Path | None,
        Option("--import", help="Take in a device's JSON, and measure nothing.", exists=True),
    ] = None,
    adb: Annotated[bool, Option("--adb", help="Measure the app on a connected phone.")] = False,
    labels: options.Labels = None,
) -> None:
    """Time every bundle and judge its parity. Exits with 1 if it fails, 3 if it is not proven."""
    from skinedge.cli.bench_view import show_benchmark

    if not (adb or device_json):
        result = skinedge.benchmark(
            run, target=target, data=data, labels=labels, margins=margins, threads=threads
        )
    elif margins or threads != 1 or (target and not (adb and target == "android")):
        raise typer.BadParameter("--target, --margins and --threads apply to this machine only.")
    elif device_json:
        result = skinedge.import_verdicts(device_json, run, data=data, labels=labels)
    else:
        result = skinedge.benchmark_phone(run)
    options.show_and_save(show_benchmark, result, json)
    raise typer.Exit(result.exit_code)


@app.command("eval")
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


@app.command()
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


@app.command()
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


@app.command()
def report(
    run: options.RunArgument = None,
    no_images: Annotated[bool, Option("--no-images", help="Leave out patients' pictures.")] = False,
    out: Annotated[Path | None, Option(help="Default: report.html in the run.")] = None,
    data: options.MovedData = None,
) -> None:
    """Write one HTML file with the verdicts, the scores and a model card."""
    print(skinedge.write_report(run, images=not no_images, out=out, data=data))


@app.command()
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


@app.command()
def doctor() -> None:
    """Say which targets this machine can export and run, and how to get the others."""
    found = skinedge.doctor()
    print(f"Device: {found.device}")
    for ability in found.abilities:
        print(f"{ability.name:<19} {'yes' if ability.available else 'no':<4} {ability.detail}")
