"""The commands that score, adapt and compare models."""

from functools import partial
from pathlib import Path
from typing import Any

import skinedge
from skinedge.cli import options
from skinedge.cli.command import command
from skinedge.cli.options import PATH, argument, choice, flag, option, paths
from skinedge.support.errors import InputError

_model_option = partial(option, heading="Describing the models")
_input_option = partial(_model_option, multiple=True)


@command(
    options.MODEL_ARGUMENT,
    argument("more", "[MORE]...", "More folders, after that of --data.", nargs=-1),
    options.DATA,
    option(
        "--by", "COLUMN", "Also score each value of this column. Repeat it for more.", multiple=True
    ),
    options.PREVALENCE,
    flag("--robustness", "Also score turned, blurred and other altered copies."),
    options.file_to_write("--predictions", "Each image's scores, as CSV."),
    options.MARGINS,
    options.JSON,
    *options.LABELS,
    name="eval",
)
def evaluate(
    data: list[Path] | None, more: list[Path] | None, by: list[str] | None, **given: Any
) -> object:
    """Score a model by class, lesion, threshold and subgroup."""
    if more and not data:
        raise InputError(f"To score on {more[0]}, put --data before it.")
    return skinedge.evaluate(data=data and data + (more or []), by=by or (), **given)


@command(
    argument("run", "RUN", "A trained run."),
    options.DATA_ARGUMENT,
    options.NEW_RUN,
    option(
        "--epochs",
        "N",
        "Epochs of fine-tuning. Default: 6. With 0, the weights stay, and only the "
        "guard and the thresholds are fitted again.",
        int,
    ),
    options.CONFIG,
    option("--parent-data", "DATA", "Where the first run's images are now.", PATH, multiple=True),
    options.REFUSE,
    options.RESUME,
    options.JSON,
    *options.LABELS,
)
def adapt(**given: Any) -> object:
    """Fine-tune a run for another clinic, as a new run."""
    return skinedge.adapt(**given)


@command(
    argument("first", "A", "A run or a bundle."),
    argument("second", "B", "The run or bundle to compare with it."),
    options.DATA,
    options.JSON,
    *options.LABELS,
)
def compare(**given: Any) -> object:
    """Say whether either of two runs or bundles is better."""
    return skinedge.compare(**given)


@command(
    argument("reference", "REFERENCE", "The model to match: an .onnx or .xml file."),
    paths("candidates", "CANDIDATE", "Its copies: .onnx, .xml, or a .csv of their probabilities."),
    option("--data", "DATA", options.DATA_HELP, PATH, multiple=True, required=True),
    _model_option("--classes", "CODES", "The classes in the models' order, as in MEL,NV."),
    _input_option(
        "--mean",
        "NUMBERS",
        "What is subtracted from each pixel, on a 0 to 1 scale: one number or three.",
    ),
    _input_option("--std", "NUMBERS", "What it is then divided by, on that scale."),
    _input_option("--size", "PIXELS", "224 or 192x256, if a model takes any size."),
    _input_option(
        "--resize", "HOW", "whole, crop, or one like crop:0.875,bicubic.", default=["whole"]
    ),
    _input_option("--channels", "ORDER", "rgb or bgr.", default=["rgb"]),
    _model_option("--output", "NAME", "The output that holds the classes' scores."),
    option("--threshold", "SHARE", "Also judge a flag from this malignant probability.", float),
    choice(
        "--runtime", "onnx openvino tensorrt", "Runs the candidates. Default: by each one's suffix."
    ),
    options.MARGINS,
    options.THREADS,
    options.file_to_write("--report", "An HTML report of the verdicts."),
    *options.RESULT_FILES,
    *options.LABELS,
)
def parity(**given: Any) -> object:
    """Judge anyone's ONNX or OpenVINO model against its reference.

    To describe one model's input alone, repeat an option with its name: --mean copy.onnx=0.
    It exits with 1 if parity fails, and 3 if it is not proven.
    """
    return skinedge.check_parity(**given)
