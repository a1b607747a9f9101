"""The FP32 model's test scores, for a bundle whose app shows them without the run at hand."""

from pathlib import Path

import numpy as np

from skinedge.assessment import flagged
from skinedge.bundle import reference_bundle
from skinedge.flag import FlagRule
from skinedge.metrics.figures import Estimate, Figures, FlagFigures
from skinedge.predictions import recorded_split, stored_predictions
from skinedge.run import Run
from skinedge.storage import Record

SCORES = "scores.json"


class ClassScore(Record):
    images: int
    sensitivity: Estimate


class ReferenceScores(Record):
    format_version: int = 1
    model: str = "fp32"  # whatever the bundle's own precision
    # The app refuses a kit that differs in either of these two.
    run_created: str
    data_sha256: str
    images: int
    lesions: int
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    flag_sensitivity: Estimate | None
    flag_specificity: Estimate | None
    classes: dict[str, ClassScore]  # by code, for those that have test images


def write_scores(run: Run, flag: FlagRule | None, folder: Path) -> None:
    test, classes = recorded_split(run, "test"), run.info.classes
    has_class, groups = ~test.coarse, test.groups
    labels = test.where(has_class).labels
    outputs, limit = stored_predictions(run), reference_bundle(run).manifest.unfamiliarity_limit
    probabilities = outputs["probabilities"]
    predicted = probabilities[has_class].argmax(axis=1)
    figures = Figures(labels, groups[has_class], len(classes))
    of_flag = FlagFigures(test.malignancy, groups)
    flags = flagged(outputs, flag, classes, limit) if flag else None
    counts = np.bincount(labels, minlength=len(classes)).tolist()
    scores = ReferenceScores(
        run_created=run.info.created.isoformat(),
        data_sha256=test.sha256,
        images=len(test),
        lesions=len(set(groups)),
        accuracy=figures.accuracy.estimate(predicted),
        balanced_accuracy=figures.mean_sensitivity.estimate(predicted),
        flag_sensitivity=None if flags is None else of_flag.sensitivity.estimate(flags),
        flag_specificity=None if flags is None else of_flag.specificity.estimate(flags),
        classes={
            entry.code: ClassScore(images=count, sensitivity=estimate)
            for entry, count, figure in zip(classes, counts, figures.sensitivities, strict=True)
            if (estimate := figure.estimate(predicted))
        },
    )
    # On one line, so that git's change of line endings cannot break its hash.
    (folder / SCORES).write_text(scores.model_dump_json(), encoding="utf-8")
