"""The steps from images to a report, one command for each."""

from pathlib import Path
from typing import Any

import click

import skinedge
from skinedge.cli import options
from skinedge.cli.command import command
from skinedge.cli.options import PATH, flag, option
from skinedge.support.console import printable
from skinedge.support.errors import InputError


@command(options.DATA_ARGUMENT, options.CONFIG, options.JSON, *options.LABELS)
def check(**given: Any) -> object:
    """Count each class, and find bad images, copies and leaks."""
    return skinedge.check_data(**given)


data = click.Group("data", [check], help="Run `data check` before training.")


@command(
    options.DATA_ARGUMENT,
    options.NEW_RUN,
    options.PRESET,
    option(
        "--teacher teachers",
        "RUN",
        "A trained run on the same split to learn from. Repeat it for several.",
        PATH,
        multiple=True,
    ),
    option("--variant", "NAME", "plain, bilinear, or the method less one part, as in no-triplet."),
    options.CONFIG,
    option("--backbone", "NAME", "The name of a timm model."),
    option("--weights", "FILE", "A file of backbone weights, or none."),
    options.EPOCHS,
    options.SEED,
    option("--split", "METHOD", "lesion (the default), or paper, which leaks and flatters."),
    options.REFUSE,
    flag("--compile", "Use torch.compile."),
    options.RESUME,
    options.TENSORBOARD,
    options.JSON,
    *options.LABELS,
)
def train(teachers: list[Path] | None, **given: Any) -> object:
    """Train BCNN-CTN, and print the run's folder."""
    run = skinedge.train(teachers=teachers or [], **given)
    from skinedge.workflows.summaries import TrainingSummary

    return TrainingSummary.of(run)


@command(
    options.RUN_ARGUMENT,
    option("--recipe", "FILE", "A TOML file of changes to the default recipe.", PATH),
    option("--epochs", "N", "Epochs of fine-tuning. 0 only calibrates.", int),
    option(
        "--agreement",
        "SHARE",
        "Leave the fewest layers in float that agree this often with FP32 on "
        "validation, as in 0.99.",
        float,
    ),
    options.DATA,
    options.JSON,
)
def quantize(**given: Any) -> object:
    """Calibrate to INT8, and fine-tune to match the FP32 model."""
    return skinedge.quantize(**given)


@command(
    options.RUN_ARGUMENT,
    options.TARGET,
    option("--precision", "NAME", "fp32, fp16 or int8. Default: each."),
    options.DATA,
    option(
        "--sensitivity",
        "SHARE",
        "The share of malignant validation images that the flag must reach, in all the "
        "run's bundles. Default: the run's, at first 0.95.",
        float,
    ),
    option(
        "--confidence",
        "SHARE",
        "Reach that sensitivity on new lesions with this probability. At first 0.8.",
        float,
    ),
    flag("--with-test-set", "Copy the test images into the run, for a device."),
    options.JSON,
)
def export(**given: Any) -> object:
    """Write a bundle for each target and precision.

    It checks each against PyTorch, and prints their folders.
    """
    folders = skinedge.export_bundles(**given)
    from skinedge.workflows.summaries import ExportSummary

    return ExportSummary.of(folders)


@command(
    options.RUN_ARGUMENT,
    option("--target", "NAME", "Only this target, or this bundle."),
    options.DATA,
    options.MARGINS,
    options.THREADS,
    option("--import device_json", "FILE", "Take in a device's JSON, and measure nothing.", PATH),
    flag("--adb", "Measure the app on a connected phone."),
    *options.RESULT_FILES,
    *options.LABELS,
)
def bench(run: Path | None, device_json: Path | None, adb: bool, **given: Any) -> object:
    """Time every bundle, and judge its parity and its fitness.

    It exits with 1 if either fails, and 3 if either is not proven.
    """
    if not (adb or device_json):
        return skinedge.benchmark(run, **given)
    target = given["target"]
    if given["margins"] or given["threads"] != 1 or (target and not (adb and target == "android")):
        raise InputError("--target, --margins and --threads apply to this machine only.")
    if device_json:
        return skinedge.import_verdicts(
            device_json, run, data=given["data"], labels=given["labels"]
        )
    if given["data"]:
        raise InputError("--adb measures the run's own test images. Leave out --data.")
    return skinedge.benchmark_phone(run)


@command(
    options.RUN_ARGUMENT,
    flag(
        "--images/--no-images",
        "Without images it is for sharing, and names no one. Default: as it was last written.",
        default=None,
    ),
    option("--out", "FILE", "The HTML file. Default: report.html in the run.", PATH),
    options.DATA,
    options.PREVALENCE,
    option(
        "--card", "FILE", "A TOML file with your intended_use and limits. The run keeps it.", PATH
    ),
)
def report(**given: Any) -> None:
    """Write one HTML file with verdicts, scores and a model card."""
    print(printable(str(skinedge.write_report(**given))))
