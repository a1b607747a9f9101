"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from skinedge.data.options import LabelOptions
    from skinedge.storage import Record

R = TypeVar("R", bound="Record")


def _with_folder(path: Path | None) -> Path | None:
    """Find out now, not after the work, that the file cannot be written there."""
    try:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"Cannot make the folder {error.filename}.") from error
    return path


RunArgument = Annotated[Path | None, Argument(help="A run. Default: the newest under ./runs.")]
ModelArgument = Annotated[Path, Argument(help="A run or a bundle.")]
MovedData = Annotated[Path | None, Option(help="Where the run's images are now.")]
JudgingData = Annotated[
    Path | None,
    Option(help="Where the run's images are now, or another labelled set to use whole."),
]
JsonFile = Annotated[
    Path | None, Option(help="Also write the result here.", dir_okay=False, callback=_with_folder)
]
DataArgument = Annotated[
    Path, Argument(help="An ISIC download, a folder per class, or images with a label table.")
]
Preset = Annotated[str | None, Option(help="edge (the default), tiny or paper.")]
Config = Annotated[Path | None, Option(help="A TOML file of changes to the preset.")]
Epochs = Annotated[int | None, Option(help="Epochs in both stages together.")]

LabelTable = Annotated[Path | None, Option("--labels", help="The label table, if not found.")]
ImageColumn = Annotated[str | None, Option(help="The table's column of image names.")]
LabelColumn = Annotated[str | None, Option(help="The table's column of labels.")]
GroupColumn = Annotated[str | None, Option(help="The table's column of patients or lesions.")]
SkipMissing = Annotated[bool, Option("--skip-missing", help="Leave out rows without an image.")]


def label_options(
    table: Path | None, image: str | None, label: str | None, group: str | None, skip_missing: bool
) -> "LabelOptions":
    from skinedge.data.options import LabelOptions

    return LabelOptions(
        table=table,
        image_column=image,
        label_column=label,
        group_column=group,
        skip_missing=skip_missing,
    )


def show_and_save(show: Callable[[R], None], result: R, json: Path | None) -> None:
    """A closed pipe must not cost the file, nor a full disk the tables."""
    try:
        show(result)
    finally:
        if json is not None:
            # A list of numbers goes on one line: raw outputs would otherwise take a million.
            text = re.sub(r"\n +(?=[-\d])", "", result.model_dump_json(indent=2))
            json.write_text(text + "\n", encoding="utf-8")
