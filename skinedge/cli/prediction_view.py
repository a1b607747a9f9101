"""Predictions as a table, CSV or JSON. Each is written as it comes, so memory does not grow."""

import csv
import json
import sys

from skinedge.bundle import NOTICE
from skinedge.cli.tables import percent, printable
from skinedge.console import note, warn
from skinedge.runtimes.folders import FolderPredictions
from skinedge.storage import as_text


def show_predictions(predictions: FolderPredictions, output_format: str) -> None:
    note(NOTICE)
    if predictions.manifest.leaky:
        warn("This model was trained and calibrated on a leaky split.")
    {"table": _show_table, "csv": _show_csv, "json": _show_json}[output_format](predictions)


def _show_table(predictions: FolderPredictions) -> None:
    codes = [printable(entry.code) for entry in predictions.manifest.classes]
    shares = [f"{code} %" for code in codes] + ["Malignant %"] * bool(predictions.manifest.flag)
    name_width = max(len(printable(path.name)) for path in predictions.paths)
    label_width = max(map(len, ["Prediction", *codes]))

    def show(name: str, label: str, cells: list[str], last: str = "") -> None:
        aligned = (cell.rjust(max(len(title), 5)) for cell, title in zip(cells, shares))  # noqa: B905
        left = printable(name).ljust(max(name_width, 5)), printable(label).ljust(label_width)
        print("  ".join([*left, *aligned, last]).rstrip())

    show("Image", "Prediction", shares)
    for path, found in predictions:
        cells = list(map(percent, [*found.probabilities.values(), found.malignant]))
        show(path.name, found.label, cells, "FLAGGED" if found.flagged else "")


def _show_csv(predictions: FolderPredictions) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    codes = [as_text(entry.code) for entry in predictions.manifest.classes]
    writer.writerow(["image", *codes, "prediction", "malignant_probability", "flagged", "path"])
    for path, found in predictions:
        shares = (f"{share:.6f}" for share in found.probabilities.values())
        malignant = "" if found.malignant is None else f"{found.malignant:.6f}"
        flag = malignant, "" if found.flagged is None else int(found.flagged)
        writer.writerow(
            [as_text(path.stem), *shares, as_text(found.label), *flag, as_text(str(path))]
        )


def _show_json(predictions: FolderPredictions) -> None:
    print("[", end="")
    for number, (path, found) in enumerate(predictions):
        row = {
            "image": path.stem,
            "path": str(path),
            "prediction": found.label,
            "malignant_probability": found.malignant,
            "flagged": found.flagged,
            "probabilities": found.probabilities,
        }
        print("," if number else "", json.dumps(row), sep="\n", end="")
    print("\n]")
