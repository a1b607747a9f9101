"""A model's scores within each group of images, such as each sex or each hospital."""

from collections.abc import Sequence

import numpy as np

from skinedge.console import track
from skinedge.data.subgroups import subgroups
from skinedge.evaluation.predicted import Predicted
from skinedge.metrics.auc import mean_estimate
from skinedge.metrics.figures import Estimate
from skinedge.storage import Record

# With fewer, the interval of a sensitivity near 80% is more than 35 points wide.
ENOUGH_LESIONS = 20


class GroupScores(Record):
    """Of the flag. For a model that has none, they are means over the group's classes."""

    value: str
    images: int
    lesions: int
    malignant_lesions: int
    benign_lesions: int
    refused: int  # images
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: Estimate | None
    critical_aucs: dict[str, Estimate | None]  # of each critical class against the rest
    too_small: tuple[str, ...]  # the kinds of lesion of which it has too few to judge


def group_scores(predicted: Predicted, column: str, critical: Sequence[int]) -> list[GroupScores]:
    groups = subgroups(predicted.dataset.cases, column)
    return [
        _scores(value, predicted.where(members), critical)
        for value, members in track(groups.items(), "Scoring groups", len(groups))
    ]


def _scores(value: str, group: Predicted, critical: Sequence[int]) -> GroupScores:
    data = group.dataset
    malignant, benign = (group.lesions(data.malignancy == side) for side in (1, 0))
    if group.threshold is None:
        classed = group.with_class
        labels, predictions = classed.dataset.labels, classed.top
        sides = group.figures.mean_sensitivity, group.figures.mean_specificity
        auc = mean_estimate(list(filter(None, map(group.auc, np.unique(labels)))))
        counts = {c.code: classed.lesions(labels == i) for i, c in enumerate(data.classes)}
    else:
        predictions = group.flags()
        sides = group.flag_figures.sensitivity, group.flag_figures.specificity
        auc, counts = group.auc(), {"malignant": malignant, "benign": benign}
    return GroupScores(
        value=value,
        images=len(data),
        lesions=len(set(data.groups)),
        malignant_lesions=malignant,
        benign_lesions=benign,
        refused=group.refused.sum(),
        sensitivity=sides[0].estimate(predictions),
        specificity=sides[1].estimate(predictions),
        auc=auc,
        critical_aucs={data.classes[index].code: group.auc(index) for index in critical},
        too_small=tuple(kind for kind, count in counts.items() if count < ENOUGH_LESIONS),
    )
