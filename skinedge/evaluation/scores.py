"""What eval finds."""

import math
from collections.abc import Sequence

from pydantic import Field

from skinedge.bench.refusals import Refusals, count_refusals
from skinedge.bench.testset import DataInfo, JudgingSet
from skinedge.bundle import NOTICE, Bundle
from skinedge.data.subgroups import standard_columns
from skinedge.evaluation.groups import GroupScores, group_scores
from skinedge.evaluation.predicted import Predicted
from skinedge.evaluation.robustness import Altered
from skinedge.evaluation.sources import BySource, by_source
from skinedge.evaluation.trade_off import TradeOff, trade_off
from skinedge.metrics.calibration import Reliability, reliability
from skinedge.metrics.figures import Estimate
from skinedge.metrics.pairs import pair_scores
from skinedge.metrics.scores import (
    average_precision,
    class_aucs,
    confusion_matrix,
    mean_auc,
    mean_average_precision,
)
from skinedge.outputs import Outputs
from skinedge.predictions import validation_flag_scores
from skinedge.run import Run
from skinedge.settings import ParitySettings
from skinedge.storage import Record


class ClassScores(Record):
    code: str
    images: int
    lesions: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: float | None
    average_precision: float | None = None


class FlagScores(Record):
    """An image that the model cannot assess counts as flagged."""

    threshold: float
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: float | None = None  # of the malignant probability


class LesionScores(Record):
    """With one answer for all the photos of a lesion."""

    lesions: int
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    flag: FlagScores | None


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
    refusals: Refusals | None = None  # None for a model that has no guard
    by_lesion: LesionScores | None = None  # None where no lesion has several photos
    by_source: BySource | None = None  # None for one data folder
    trade_off: TradeOff | None = None
    groups: dict[str, list[GroupScores]] = Field(default_factory=dict)  # by column
    robustness: list[Altered] = Field(default_factory=list)


def critical_classes(bundle: Bundle, run: Run | None) -> list[int]:
    margins = run.settings.parity if run else ParitySettings()
    return margins.critical_indices(bundle.manifest.classes)


def scored(
    bundle: Bundle,
    run: Run | None,
    judged: JudgingSet,
    outputs: Outputs,
    columns: Sequence[str] = (),
    prevalence: float | None = None,
) -> Evaluation:
    """`columns` are those to group by, beside the standard ones."""
    data, manifest, critical = judged.dataset, bundle.manifest, critical_classes(bundle, run)
    predicted = Predicted.of(manifest, data, outputs)
    classed, figures = predicted.with_class, predicted.figures
    labels, probabilities = classed.dataset.labels, classed.probabilities
    pairs = pair_scores(outputs["embedding"][~data.coarse], labels, classed.dataset.groups)
    flag = manifest.flag
    validation = validation_flag_scores(run) if run else None
    return Evaluation(
        model=bundle.name,
        model_sha256=bundle.sha256,
        data=judged.info,
        accuracy=figures.accuracy.estimate(classed.top),
        balanced_accuracy=figures.mean_sensitivity.estimate(classed.top),
        mean_specificity=figures.mean_specificity.estimate(classed.top),
        mean_auc=_known(mean_auc(labels, probabilities)),
        mean_average_precision=_known(mean_average_precision(labels, probabilities)),
        pair_accuracy=_known(pairs.accuracy),
        pair_auc=_known(pairs.auc),
        calibration=reliability(labels, probabilities) if len(labels) else None,
        coarse_images=data.coarse.sum(),
        flag=_flag_scores(predicted),
        classes=_class_scores(classed),
        confusion=confusion_matrix(labels, probabilities).tolist(),
        refusals=count_refusals(data, outputs, manifest.unfamiliarity_limit),
        by_lesion=_lesion_scores(predicted),
        by_source=by_source(predicted, judged.source_of, flag, critical),
        trade_off=trade_off(predicted, flag, validation, prevalence) if flag else None,
        groups={
            column: group_scores(predicted, column, critical)
            for column in dict.fromkeys([*columns, *standard_columns(data.cases)])
        },
    )


def _class_scores(classed: Predicted) -> list[ClassScores]:
    labels, probabilities = classed.dataset.labels, classed.probabilities
    aucs = class_aucs(labels, probabilities)
    return [
        ClassScores(
            code=entry.code,
            images=(labels == index).sum(),
            lesions=classed.lesions(labels == index),
            sensitivity=classed.figures.sensitivities[index].estimate(classed.top),
            specificity=classed.figures.specificities[index].estimate(classed.top),
            auc=_known(aucs[index]),
            average_precision=_known(average_precision(labels == index, probabilities[:, index])),
        )
        for index, entry in enumerate(classed.dataset.classes)
    ]


def _flag_scores(predicted: Predicted) -> FlagScores | None:
    if predicted.threshold is None:
        return None
    auc = predicted.auc()
    return FlagScores(
        threshold=predicted.threshold,
        sensitivity=predicted.flag_figures.sensitivity.estimate(predicted.flags()),
        specificity=predicted.flag_figures.specificity.estimate(predicted.flags()),
        auc=auc.value if auc else None,
    )


def _lesion_scores(predicted: Predicted) -> LesionScores | None:
    lesions = predicted.by_lesion()
    if len(lesions.dataset) == len(predicted.dataset):
        return None
    return LesionScores(
        lesions=len(lesions.dataset),
        accuracy=lesions.figures.accuracy.estimate(lesions.with_class.top),
        balanced_accuracy=lesions.figures.mean_sensitivity.estimate(lesions.with_class.top),
        flag=_flag_scores(lesions),
    )


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
