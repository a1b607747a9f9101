"""The evaluations that a run keeps for its report: the newest for each bundle and data set."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from pydantic import AwareDatetime

from skinedge.bundle import Bundle
from skinedge.console import warn
from skinedge.errors import InputError
from skinedge.evaluation.scores import Evaluation
from skinedge.run import Run
from skinedge.storage import Record, own_file, read_record, write_record

_FOLDER = "evaluations"


class KeptEvaluation(Record):
    format_version: int = 1
    date: AwareDatetime
    scores: Evaluation


def keep_evaluation(run: Run, new: Evaluation) -> None:
    path = own_file(run.folder, _FOLDER) / f"{new.model}@{new.data.sha256[:12]}.json"
    with suppress(InputError):  # there is none yet
        if _model_of(old := _read(path).scores) == _model_of(new):
            new = _with_extras(new, old)
    try:
        write_record(path, KeptEvaluation(date=datetime.now(timezone.utc), scores=new))
    except OSError as error:
        warn(f"The scores could not be kept in {run.folder} ({error.strerror}) for its report.")


def kept_evaluations(run: Run, bundles: Sequence[Bundle]) -> tuple[list[Evaluation], int]:
    """Those of exactly these models and thresholds, oldest first, and how many others are void."""
    kept = []
    for path in sorted(own_file(run.folder, _FOLDER).glob("[!.]*.json")):
        try:
            kept.append(_read(path))
        except InputError as error:
            warn(f"An evaluation that the run keeps is left out. {error}")
    models = {(b.sha256, b.manifest.flag and b.manifest.flag.threshold) for b in bundles}
    by_age = (each.scores for each in sorted(kept, key=lambda each: each.date))
    current = [each for each in by_age if _model_of(each) in models]
    return current, len(kept) - len(current)


def _with_extras(new: Evaluation, old: Evaluation) -> Evaluation:
    """A plain eval must not cost the report what an earlier one was asked for."""
    extras = {"groups": old.groups | new.groups, "robustness": new.robustness or old.robustness}
    if new.trade_off and not new.trade_off.prevalence_given:
        return new.model_copy(update={**extras, "trade_off": old.trade_off})
    return new.model_copy(update=extras)


def _model_of(scores: Evaluation) -> tuple[str, float | None]:
    return scores.model_sha256, scores.flag.threshold if scores.flag else None


def _read(path: Path) -> KeptEvaluation:
    return read_record(KeptEvaluation, own_file(path.parent, path.name))
