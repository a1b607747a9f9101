"""Arguments and options that several commands share."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from skinedge.artifacts.targets import TARGETS
from skinedge.cli.help import Option

PATH = click.Path(path_type=Path)


def argument(
    name: str, metavar: str, help: str, type: object = PATH, **more: Any
) -> click.Argument:
    return click.Argument([name], metavar=metavar, help=help, type=type, **more)


def paths(name: str, metavar: str, help: str) -> click.Argument:
    return argument(name, f"{metavar}...", help, nargs=-1, required=True)


def option(names: str, metavar: str | None, help: str, type: object = str, **more: Any) -> Option:
    """`names` is the option, and then the function's parameter if that has another name."""
    return Option(*names.split(), metavar=metavar, help=help, type=type, **more)


def choice(names: str, choices: str, help: str, **more: Any) -> Option:
    return option(names, None, help, click.Choice(choices.split()), **more)


def flag(name: str, help: str, **more: Any) -> Option:
    return Option(name, is_flag=True, help=help, **more)


def file_to_write(name: str, help: str) -> Option:
    file = click.Path(dir_okay=False, path_type=Path)
    return option(name, "FILE", help, file, heading="Files to write as well")


RUN_ARGUMENT = argument("run", "[RUN]", "A run. Default: the newest under ./runs.", required=False)
MODEL_ARGUMENT = argument("model", "MODEL", "A run or a bundle.")
DATA_ARGUMENT = paths("data", "DATA", "Downloads, class folders, or images with a table.")
DATA_HELP = "The folder of images to read, in place of a run's own. Repeat it for several."
DATA = option("--data", "DATA", DATA_HELP, PATH, multiple=True)
TARGET = option("--target", "NAME", f"{', '.join(TARGETS)} or all.", default="all")
MARGINS = option("--margins", "FILE", "A TOML file of margins and minimums, or strict.")
NEW_RUN = option("--out", "RUN", "The new run. Default: under ./runs.", PATH)
RESUME = flag("--resume", "Continue --out, or the newest run.")
THREADS = option("--threads", "N", "The processor threads to use.", int, default=1)
SEED = option("--seed", "N", "Seeds training, but not the split.", int)
PRESET = option("--preset", "NAME", "accurate (the default), edge, tiny or paper.")
CONFIG = option("--config", "FILE", "A TOML file of changes to the settings.", PATH)
TENSORBOARD = flag("--tensorboard", "Log each epoch to the run's tensorboard folder.")
PREVALENCE = option(
    "--prevalence", "SHARE", "The malignant share for predictive values, as in 0.02.", float
)
REFUSE = option(
    "--refuse",
    "FOLDER",
    "Examples of pictures that the model must not assess.",
    PATH,
    multiple=True,
)
EPOCHS = option("--epochs", "N", "Epochs in both stages together.", int)

JSON = file_to_write("--json", "The result, as JSON.")
RESULT_FILES = (
    JSON,
    file_to_write("--junit", "A JUnit case for each bundle and figure."),
    file_to_write("--markdown", "A summary for a pull request."),
)

_READING_LABELS = "Reading the labels"
_label_option = partial(option, heading=_READING_LABELS)
LABELS = (
    _label_option(
        "--labels table", "FILE", "The label table, where it is not found by itself.", PATH
    ),
    _label_option("--image-column", "COLUMN", "The table's column of image names."),
    _label_option("--label-column", "COLUMN", "The table's column of labels."),
    _label_option("--group-column", "COLUMN", "The table's column of patients or lesions."),
    flag("--skip-missing", "Leave out rows without an image.", heading=_READING_LABELS),
    _label_option(
        "--map mapped", "LABEL=CLASS", "Put a label in a class. Repeat it for more.", multiple=True
    ),
    _label_option(
        "--ignore-label",
        "LABEL",
        "Leave out the images with this label. Repeat it for more.",
        multiple=True,
    ),
)
