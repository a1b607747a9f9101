"""Arguments and options that several commands share."""

import inspect
import re
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeAlias, TypeVar

import typer
from typer import Argument, Option

from skinedge.console import is_silent

if TYPE_CHECKING:
    from skinedge.bench.verdicts import Benchmark
    from skinedge.data.options import LabelOptions
    from skinedge.storage import Record

R = TypeVar("R", bound="Record")
B = TypeVar("B", bound="Benchmark")

_label_option = partial(Option, rich_help_panel="Reading the labels")


def _with_folder(path: Path | None) -> Path | None:
    """Find out now, not after the work, that the file cannot be written there."""
    try:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"Cannot make the folder {error.filename}.") from error
    return path


def file_to_write(description: str) -> Any:
    return Option(
        help=description,
        dir_okay=False,
        callback=_with_folder,
        metavar="FILE",
        rich_help_panel="Files to write as well",
    )


RunArgument = Annotated[
    Path | None, Argument(metavar="RUN", help="A run. Default: the newest under ./runs.")
]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A run or a bundle.")]
MovedData = Annotated[Path | None, Option(metavar="DATA", help="Where the run's images are now.")]
JudgingData = Annotated[
    list[Path] | None,
    Option(
        help="Where the run's images are now, or another labelled set to use whole. "
        "Repeat it for several folders.",
        metavar="DATA",
    ),
]
JsonFile = Annotated[Path | None, file_to_write("The result, as JSON.")]
JunitFile = Annotated[Path | None, file_to_write("A JUnit case for each bundle and figure.")]
MarkdownFile = Annotated[Path | None, file_to_write("A summary for a pull request.")]
MoreData = Annotated[
    list[Path] | None, Argument(metavar="MORE", help="More folders, after that of --data.")
]
NewRun = Annotated[Path | None, Option(metavar="RUN", help="The new run. Default: under ./runs.")]
Resume = Annotated[bool, Option("--resume", help="Continue --out, or the newest run.")]
Threads = Annotated[int, Option(metavar="N", help="Threads for the runtime.")]
Seed = Annotated[int | None, Option(metavar="N", help="Seeds training, but not the split.")]
DataArgument = Annotated[
    list[Path],
    Argument(
        metavar="DATA",
        help="One or more downloads, folders per class, or images with a label table.",
    ),
]
Preset = Annotated[
    str | None, Option(metavar="NAME", help="accurate (the default), edge, tiny or paper.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of changes to the preset.")
]
TensorBoard = Annotated[
    bool, Option("--tensorboard", help="Log each epoch to the run's tensorboard folder.")
]
Epochs = Annotated[int | None, Option(metavar="N", help="Epochs in both stages together.")]

Labels: TypeAlias = "LabelOptions | None"


def _label_options(
    table: Annotated[
        Path | None,
        _label_option(
            "--labels", metavar="FILE", help="The label table, where it is not found by itself."
        ),
    ] = None,
    image_column: Annotated[
        str | None, _label_option(metavar="COLUMN", help="The table's column of image names.")
    ] = None,
    label_column: Annotated[
        str | None, _label_option(metavar="COLUMN", help="The table's column of labels.")
    ] = None,
    group_column: Annotated[
        str | None,
        _label_option(metavar="COLUMN", help="The table's column of patients or lesions."),
    ] = None,
    skip_missing: Annotated[
        bool, _label_option("--skip-missing", help="Leave out rows without an image.")
    ] = False,
    mapped: Annotated[
        list[str] | None,
        _label_option(
            "--map", metavar="LABEL=CLASS", help="Put a label in a class. Repeat it for more."
        ),
    ] = None,
    ignore_label: Annotated[
        list[str] | None,
        _label_option(
            metavar="LABEL", help="Leave out the images with this label. Repeat it for more."
        ),
    ] = None,
) -> "LabelOptions":
    from skinedge.data.options import LabelOptions

    classes: dict[str, str] = {}
    for rule in mapped or ():
        label, equals, code = map(str.strip, rule.rpartition("="))
        if not (equals and code) or classes.setdefault(label, code) != code:
            raise typer.BadParameter(f"--map {rule}: give each label one class, as in mm=MEL.")
    return LabelOptions(
        table=table,
        image_column=image_column,
        label_column=label_column,
        group_column=group_column,
        skip_missing=skip_missing,
        map=classes,
        ignore_labels=tuple(ignore_label or ()),
    )


def reads_labels(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the options above in place of a command's `labels` parameter, which they fill."""
    offered = inspect.signature(_label_options).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "labels"]
    parameters = [*own, *offered.values()]

    @wraps(command)
    def with_labels(**arguments: Any) -> None:
        labels = _label_options(**{name: arguments.pop(name) for name in offered})
        command(**arguments, labels=labels)

    with_labels.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_labels.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_labels


def show_and_save(show: Callable[[R], None], result: R, json: Path | None) -> None:
    """A closed pipe must not cost the file, nor a full disk the tables."""
    try:
        show(result)
    finally:
        if json is not None and not is_silent():
            # A list of numbers goes on one line: raw outputs would otherwise take a million.
            text = re.sub(r"\n +(?=[-\d])", "", result.model_dump_json(indent=2))
            json.write_text(text + "\n", encoding="utf-8")


def finish_with_verdicts(
    show: Callable[[B], None],
    result: B,
    json: Path | None,
    junit: Path | None,
    markdown: Path | None,
) -> NoReturn:
    from skinedge.cli import ci_files

    try:
        show_and_save(show, result, json)
    finally:
        for path, render in ((junit, ci_files.junit), (markdown, ci_files.markdown)):
            if path is not None:
                path.write_text(render(result), encoding="utf-8")
    raise typer.Exit(result.exit_code)
