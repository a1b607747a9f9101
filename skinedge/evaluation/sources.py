"""A model's scores within each data folder.

Where the source predicts the label, a pooled score can rise by recognising the camera.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from skinedge.bench.testset import recorded_test_split
from skinedge.bundle import reference_bundle
from skinedge.evaluation.predicted import Predicted
from skinedge.flag import FlagRule
from skinedge.metrics.figures import Estimate, FlagFigures
from skinedge.metrics.scores import mean_average_precision
from skinedge.predictions import stored_predictions
from skinedge.run import Run
from skinedge.storage import Record


class SourceScores(Record):
    name: str
    images: int
    lesions: int
    mean_average_precision: float | None
    balanced_accuracy: Estimate | None
    flag_sensitivity: Estimate | None
    flag_specificity: Estimate | None
    critical_flagged: dict[str, Estimate | None]  # the flag's sensitivity for each critical class


class BySource(Record):
    sources: list[SourceScores]
    mean_average_precision: float | None  # the mean of the sources' own
    warnings: list[str]  # for each source on which the flag finds less than it was chosen to


def by_source(
    predicted: Predicted,
    source_of: Mapping[str, str],
    flag: FlagRule | None,
    critical: Sequence[int],
) -> BySource | None:
    """None for images of a single source."""
    names = [source_of[case.image] for case in predicted.dataset.cases]
    if len(set(names)) < 2:
        return None
    sources = [
        _scores(name, predicted.where(np.array(names) == name), critical)
        for name in dict.fromkeys(names)
    ]
    precisions = [s.mean_average_precision for s in sources if s.mean_average_precision is not None]
    return BySource(
        sources=sources,
        mean_average_precision=float(np.mean(precisions)) if precisions else None,
        warnings=[text for each in sources if flag and (text := _shortfall(each, flag))],
    )


def reference_by_source(run: Run) -> BySource | None:
    """Of the FP32 model on the test split, from the predictions that the run keeps."""
    manifest, test = reference_bundle(run).manifest, recorded_test_split(run)
    predicted = Predicted.of(manifest, test.dataset, stored_predictions(run))
    critical = run.settings.parity.critical_indices(manifest.classes)
    return by_source(predicted, test.source_of, manifest.flag, critical)


def _scores(name: str, source: Predicted, critical: Sequence[int]) -> SourceScores:
    data, classed = source.dataset, source.with_class
    precision = mean_average_precision(classed.dataset.labels, classed.probabilities)
    flags, has_flag = source.flags(), source.threshold is not None

    def flagged(index: int) -> Estimate | None:
        members = (data.strata == index).astype(np.intp)
        return FlagFigures(members, data.groups).sensitivity.estimate(flags)

    return SourceScores(
        name=name,
        images=len(data),
        lesions=len(set(data.groups)),
        mean_average_precision=None if math.isnan(precision) else precision,
        balanced_accuracy=source.figures.mean_sensitivity.estimate(classed.top),
        flag_sensitivity=source.flag_figures.sensitivity.estimate(flags) if has_flag else None,
        flag_specificity=source.flag_figures.specificity.estimate(flags) if has_flag else None,
        critical_flagged={data.classes[i].code: flagged(i) for i in critical if has_flag},
    )


def _shortfall(source: SourceScores, flag: FlagRule) -> str:
    found = source.flag_sensitivity
    if found is None or found.value >= flag.sensitivity:
        return ""
    certainty = "beyond chance" if found.high < flag.sensitivity else "which may be chance"
    return (
        f"On {source.name} the flag finds {found.value:.1%} of malignant images. That is less than "
        f"the {100 * flag.sensitivity:g}% that its threshold was chosen for, {certainty}."
    )
