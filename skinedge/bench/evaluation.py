"""The eval command."""

import math
from pathlib import Path

import numpy as np

from skinedge.bench.testset import DataInfo, JudgingSet, judging_set, recorded_test_split
from skinedge.bundle import NOTICE, Bundle, open_model
from skinedge.console import warn
from skinedge.data.options import LabelOptions
from skinedge.metrics.calibration import Reliability, reliability
from skinedge.metrics.figures import Estimate, Figures, FlagFigures
from skinedge.metrics.pairs import pair_scores
from skinedge.metrics.scores import class_aucs, confusion_matrix, mean_auc
from skinedge.outputs import Outputs
from skinedge.predictions import stored_predictions
from skinedge.run import Run
from skinedge.runtimes.classifier import predict_files
from skinedge.storage import Record, StrPath


class ClassScores(Record):
    code: str
    images: int
    lesions: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: float | None


class FlagScores(Record):
    threshold: float
    sensitivity: Estimate | None
    specificity: Estimate | None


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
    pair_accuracy: float | None
    pair_auc: float | None
    calibration: Reliability
    flag: FlagScores | None
    classes: list[ClassScores]
    confusion: list[list[int]]  # a row for each true class


def evaluate(
    model: StrPath, *, data: StrPath | None = None, labels: LabelOptions | None = None
) -> Evaluation:
    """Score a run or a bundle on the run's test split, or on the labelled set `data`."""
    bundle = open_model(Path(model))
    run = _run_of(bundle)
    judged = judging_set(run, bundle.manifest.classes, data, labels)
    if run is None:
        warn("This bundle is outside its run, so overlap with its training images goes unseen.")
    return _scored(bundle, judged, predict_files(bundle, judged.dataset.paths))


def stored_evaluation(run: Run, reference: Bundle) -> Evaluation:
    """The FP32 model's scores on the test split, without needing its images."""
    return _scored(reference, recorded_test_split(run), stored_predictions(run))


def _scored(bundle: Bundle, judged: JudgingSet, outputs: Outputs) -> Evaluation:
    classes = bundle.manifest.classes
    probabilities, embeddings = outputs["probabilities"], outputs["embedding"]
    labels, groups = judged.dataset.labels, judged.dataset.groups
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
        )
        for index, entry in enumerate(classes)
    ]
    flag = None
    if rule := bundle.manifest.flag:
        flagged = rule.flags(probabilities, classes)
        of_flag = FlagFigures(judged.dataset.malignancy, groups)
        flag = FlagScores(
            threshold=rule.threshold,
            sensitivity=of_flag.sensitivity.estimate(flagged),
            specificity=of_flag.specificity.estimate(flagged),
        )
    return Evaluation(
        model=bundle.name,
        model_sha256=bundle.sha256,
        data=judged.info,
        accuracy=figures.accuracy.estimate(predicted),
        balanced_accuracy=figures.mean_sensitivity.estimate(predicted),
        mean_specificity=figures.mean_specificity.estimate(predicted),
        mean_auc=_known(mean_auc(labels, probabilities)),
        pair_accuracy=_known(pairs.accuracy),
        pair_auc=_known(pairs.auc),
        calibration=reliability(labels, probabilities),
        flag=flag,
        classes=per_class,
        confusion=confusion_matrix(labels, probabilities).tolist(),
    )


def _run_of(bundle: Bundle) -> Run | None:
    """The run that `bundle` was made from, if it still lies inside it."""
    run = bundle.enclosing_run
    return run if run and bundle.is_of(run) else None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
