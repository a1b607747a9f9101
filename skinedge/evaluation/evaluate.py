"""The eval command."""

from collections.abc import Sequence
from pathlib import Path

from skinedge.bench.testset import judging_set
from skinedge.bundle import open_model
from skinedge.console import warn
from skinedge.data.options import Labels
from skinedge.data.subgroups import column_called
from skinedge.errors import InputError
from skinedge.evaluation.predicted import Predicted
from skinedge.evaluation.robustness import robustness as under_alterations
from skinedge.evaluation.scores import Evaluation, critical_classes, scored
from skinedge.evaluation.store import keep_evaluation
from skinedge.evaluation.trade_off import require_prevalence
from skinedge.run import Folders
from skinedge.runtimes.classifier import predict_files
from skinedge.storage import StrPath


def evaluate(
    model: StrPath,
    *,
    data: Folders | None = None,
    labels: Labels = None,
    by: str | Sequence[str] = (),
    prevalence: float | None = None,
    robustness: bool = False,
    predictions: StrPath | None = None,
) -> Evaluation:
    """Score a run or a bundle on the run's test split, or on the labelled set `data`.

    `by` names more columns to group the images by. `prevalence` is the share of malignant lesions
    at which to give predictive values. `robustness` also scores altered copies of the images.
    `predictions` is a CSV file for each image's scores. The run keeps the result for its report.
    """
    require_prevalence(prevalence)
    bundle = open_model(Path(model))
    run = bundle.own_run
    judged = judging_set(run, bundle.manifest.classes, data, labels)
    dataset = judged.dataset
    if dataset.coarse.all() and not bundle.manifest.flag:
        raise InputError(
            "The images are marked only benign or malignant, and this model has no flag to score. "
            "Give labels of its classes."
        )
    columns = [column_called(name, dataset.cases) for name in ([by] if isinstance(by, str) else by)]
    if run is None:
        warn("This bundle is outside its run, so overlap with its training images goes unseen.")

    outputs = predict_files(bundle, dataset.paths)
    predicted = Predicted.of(bundle.manifest, dataset, outputs)
    if predictions is not None:
        predicted.write_csv(Path(predictions))
    result = scored(bundle, run, judged, outputs, columns, prevalence)
    if robustness:
        altered = under_alterations(bundle, predicted, critical_classes(bundle, run))
        result = result.model_copy(update={"robustness": altered})
    if run is not None:
        keep_evaluation(run, result)
    return result
