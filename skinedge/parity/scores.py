"""A model's raw scores as probabilities, from its graph or from a table that a device wrote."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from skinedge.classes import ClassTable, builtin_class, known_labels
from skinedge.console import some_of
from skinedge.data.dataset import Dataset
from skinedge.data.layouts import conventions
from skinedge.data.table import Table, open_tables
from skinedge.errors import InputError
from skinedge.images import IMAGE_SUFFIXES
from skinedge.metrics.scores import Floats

_ROUNDING = 0.05  # of a sum of probabilities that went through INT8


def as_probabilities(name: str, scores: Floats, classes: ClassTable) -> tuple[Floats, str]:
    """And what the scores were taken for. That is decided from all the images together."""
    scores = scores.reshape(len(scores), -1).astype(np.float64)
    width, finite = scores.shape[1], scores[np.isfinite(scores).all(axis=1)]
    in_unit_range = bool(((finite >= -_ROUNDING) & (finite <= 1 + _ROUNDING)).all())
    with np.errstate(all="ignore"):  # the judge reports NaN
        if width == 1 and len(classes) == 2:
            second = scores.clip(0, 1) if in_unit_range else 1 / (1 + np.exp(-scores))
            kind = "probability" if in_unit_range else "logit"
            return np.hstack([1 - second, second]), f"the {kind} of {classes[1].code}"
        if width != len(classes):
            raise InputError(
                f"{name} gives {width} scores for an image, and --classes names {len(classes)}. "
                "Name every class, in the model's order."
            )
        sums = finite.sum(axis=1)
        if in_unit_range:
            summed = np.allclose(sums, 1, atol=_ROUNDING)
            kind = "probabilities" if summed else "scores from 0 to 1, scaled to sum to 1"
        elif finite.min() >= 0 and np.allclose(sums, 100, rtol=_ROUNDING):
            kind = "percentages"
        else:
            kind, scores = "logits", np.exp(scores - scores.max(axis=1, keepdims=True))
        shares = scores.clip(min=0)
        return shares / shares.sum(axis=1, keepdims=True), kind


def read_scores(path: Path, dataset: Dataset) -> Floats:
    """A row for each of the data set's images. Columns are matched by their titles."""
    classes, titles = dataset.classes, conventions().titles["image"]
    expected = [*titles, *(spelling for entry in classes for spelling in entry.spellings)]
    table, *others = open_tables(path, path.name, expected, is_image=lambda _: False)
    if others:
        raise InputError(f"{path} has several sheets. Keep the one with the probabilities.")
    columns = _class_columns(table, classes)
    image_column = table.column(titles)
    if image_column is None:
        image_column = next((n for n in range(len(table.header)) if n not in columns), 0)

    rows: dict[str, list[tuple[tuple[str, ...], list[float]]]] = {}
    for line, cells in table.rows():
        parts = _parts(cells[image_column])
        numbers = [_number(cells[column], table.place(line)) for column in columns]
        rows.setdefault(parts[-1], []).append((parts, numbers))
    found = [_row_for(_parts(str(each.absolute())), rows, table) for each in dataset.paths]
    if missing := [case.image for case, row in zip(dataset.cases, found, strict=True) if not row]:
        raise InputError(
            f"{path} has no row for {len(missing):,} of the {len(dataset):,} images: "
            f"{some_of(missing)}. Run the device on them all."
        )
    scores = np.array(found)
    if list(columns.values()) == [0]:  # a lone score is otherwise taken for the second class's
        return as_probabilities(path.name, scores, classes)[0][:, ::-1]
    return scores


def _class_columns(table: Table, classes: ClassTable) -> dict[int, int]:
    """Each one's class, in the classes' order."""
    meant = {title: known.code for title in table.header if (known := builtin_class(title))}
    by_code = known_labels(classes, meant.values())
    positions = {title: by_code[code] for title, code in meant.items() if code in by_code}
    exact = known_labels(classes, table.header)
    positions = {t: index for t, index in positions.items() if index not in exact.values()} | exact
    found = sorted((positions[t], n) for n, t in enumerate(table.header) if t in positions)
    indices = [index for index, _ in found]
    if indices != list(range(len(classes))) and (len(indices), len(classes)) != (1, 2):
        raise InputError(
            f"{table} must have one column for each of {', '.join(c.code for c in classes)}, and "
            f"one for the image. It has {some_of(map(repr, table.header), limit=12)}."
        )
    return {column: index for index, column in found}


def _parts(name: str) -> tuple[str, ...]:
    """Of a path from any system, without its image suffix."""
    path = PureWindowsPath(name.casefold())
    return (path.with_suffix("") if path.suffix in IMAGE_SUFFIXES else path).parts or ("",)


def _row_for(
    wanted: Sequence[str], rows: dict[str, list[tuple[tuple[str, ...], list[float]]]], table: Table
) -> list[float]:
    """The device had its own folders, so of the rows with the file's name, the closest counts."""

    def closeness(parts: Sequence[str]) -> int:
        same = [*(a == b for a, b in zip(parts[::-1], wanted[::-1], strict=False)), False]
        return same.index(False)

    named = rows.get(wanted[-1], [])
    closest = max((closeness(parts) for parts, _ in named), default=0)
    found = [numbers for parts, numbers in named if closeness(parts) == closest]
    if any(each != found[0] for each in found[1:]):
        raise InputError(
            f"{table} has rows that differ for {wanted[-1]}. Keep one, or add folders."
        )
    return found[0] if found else []


def _number(cell: str, place: str) -> float:
    try:
        return float(cell.replace(",", ".").removesuffix("%"))
    except ValueError:
        raise InputError(f"{place} has {cell!r} for a probability. Give a number.") from None
