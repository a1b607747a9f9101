"""What training left in a run: its curves, the epoch that it kept and the similarity matrix."""

import csv
from dataclasses import dataclass, fields

from skinedge.errors import InputError
from skinedge.model.checkpoints import load_checkpoint
from skinedge.run import Run
from skinedge.training.history import Epoch

History = dict[str, list[float]]  # the columns of history.csv


@dataclass(frozen=True)
class Kept:
    epoch: int
    similarity: list[list[float]]


def read_history(run: Run) -> History:
    _require_an_epoch(run)
    try:
        with run.history.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        if not rows:
            raise ValueError("no epoch")
        return {field.name: [float(row[field.name]) for row in rows] for field in fields(Epoch)}
    except (OSError, LookupError, ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{run.history} is missing or damaged. Restore a copy.") from error


def read_kept(run: Run) -> Kept:
    _require_an_epoch(run)
    sections, facts = load_checkpoint(run.best_checkpoint)
    return Kept(facts["epoch"], sections["similarity"]["matrix"].tolist())


def _require_an_epoch(run: Run) -> None:
    if not run.history.is_file() and not run.best_checkpoint.is_file():
        run.require_trained()
