"""The eval command."""

import math
from pathlib import Path

import numpy as np

from skinedge.bench.testset import DataInfo, JudgingSet, judging_set, recorded_test_split
from skinedge.bundle import NOTICE, Bundle, open_model
from skinedge.console import warn
from skinedge.data.dataset import Dataset
from skinedge.data.options import LabelOptions
from skinedge.errors import InputError
from skinedge.flag import UNKNOWN, malignant_probability
from skinedge.metrics.calibration import Reliability, reliability
from skinedge.metrics.figures import Estimate, Figures, FlagFigures
from skinedge.metrics.pairs import pair_scores
from skinedge.metrics.scores import (
    Floats,
    average_precision,
    class_aucs,
    confusion_matrix,
    mean_auc,
    mean_average_precision,
    roc_auc,
)
from skinedge.outputs import Outputs
from skinedge.predictions import stored_predictions
from skinedge.run import Folders, Run
from skinedge.runtimes.classifier import predict_files
from skinedge.storage import Record, StrPath


class ClassScores(Record):
    code: str
    images: int
    lesions: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: float | None
    average_precision: float | None = None


class FlagScores(Record):
    threshold: float
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: float | None = None  # of the malignant probability


class Evaluation(Record):
    """A figure that the data cannot give is None."""

    format_version: int = 1
    notice: str = NOTICE
    model: str
    model_sha256: str
    data: DataInfo
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    mean_specificity: Estimate | None
    mean_auc: float | None
    mean_average_precision: float | None = None
    pair_accuracy: float | None
    pair_auc: float | None
    calibration: Reliability | None
    coarse_images: int = 0  # marked only benign or malignant, and scored only by the flag
    flag: FlagScores | None
    classes: list[ClassScores]
    confusion: list[list[int]]  # a row for each true class


def evaluate(
    model: StrPath, *, data: Folders | None = None, labels: LabelOptions | None = None
) -> Evaluation:
    """Score a run or a bundle on the run's test split, or on the labelled set `data`."""
    bundle = open_model(Path(model))
    run = _run_of(bundle)
    judged = judging_set(run, bundle.manifest.classes, data, labels)
    if judged.dataset.coarse.all() and not bundle.manifest.flag:
        raise InputError(
            "The images are marked only benign or malignant, and this model has no flag to score. "
            "Give labels of its classes."
        )
    if run is None:
        warn("This bundle is outside its run, so overlap with its training images goes unseen.")
    return _scored(bundle, judged, predict_files(bundle, judged.dataset.paths))


def stored_evaluation(run: Run, reference: Bundle) -> Evaluation:
    """The FP32 model's scores on the test split, without needing its images."""
    return _scored(reference, recorded_test_split(run), stored_predictions(run))


def _scored(bundle: Bundle, judged: JudgingSet, outputs: Outputs) -> Evaluation:
    classes, has_class = bundle.manifest.classes, ~judged.dataset.coarse
    probabilities, embeddings = (
        outputs[name][has_class] for name in ("probabilities", "embedding")
    )
    labels, groups = judged.dataset.where(has_class).labels, judged.dataset.groups[has_class]
    predicted = probabilities.argmax(axis=1)
    figures = Figures(labels, groups, len(classes))
    aucs, pairs = class_aucs(labels, probabilities), pair_scores(embeddings, labels, groups)
    per_class = [
        ClassScores(
            code=entry.code,
            images=int((labels == index).sum()),
            lesions=len(np.unique(groups[labels == index])),
            sensitivity=figures.sensitivities[index].estimate(predicted),
            specificity=figures.specificities[index].estimate(predicted),
            auc=_known(aucs[index]),
            average_precision=_known(average_precision(labels == index, probabilities[:, index])),
        )
        for index, entry in enumerate(classes)
    ]
    return Evaluation(
        model=bundle.name,
        model_sha256=bundle.sha256,
        data=judged.info,
        accuracy=figures.accuracy.estimate(predicted),
        balanced_accuracy=figures.mean_sensitivity.estimate(predicted),
        mean_specificity=figures.mean_specificity.estimate(predicted),
        mean_auc=_known(mean_auc(labels, probabilities)),
        mean_average_precision=_known(mean_average_precision(labels, probabilities)),
        pair_accuracy=_known(pairs.accuracy),
        pair_auc=_known(pairs.auc),
        calibration=reliability(labels, probabilities) if len(labels) else None,
        coarse_images=int((~has_class).sum()),
        flag=_flag_scores(bundle, judged.dataset, outputs["probabilities"]),
        classes=per_class,
        confusion=confusion_matrix(labels, probabilities).tolist(),
    )


def _flag_scores(bundle: Bundle, dataset: Dataset, probabilities: Floats) -> FlagScores | None:
    rule, truth = bundle.manifest.flag, dataset.malignancy
    if rule is None:
        return None
    flagged = rule.flags(probabilities, dataset.classes)
    figures, known = FlagFigures(truth, dataset.groups), truth != UNKNOWN
    scores = malignant_probability(probabilities[known], dataset.classes)
    return FlagScores(
        threshold=rule.threshold,
        sensitivity=figures.sensitivity.estimate(flagged),
        specificity=figures.specificity.estimate(flagged),
        auc=_known(roc_auc(truth[known] == 1, scores)),
    )


def _run_of(bundle: Bundle) -> Run | None:
    """The run that `bundle` was made from, if it still lies inside it."""
    run = bundle.enclosing_run
    return run if run and bundle.is_of(run) else None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
