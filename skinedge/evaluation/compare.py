"""The compare command."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from skinedge.bench.device import Device
from skinedge.bench.probe import BundleSubject, measure
from skinedge.bench.testset import JudgingSet, judging_set
from skinedge.bench.timing import Measurement, Performance
from skinedge.bundle import NOTICE, Bundle, open_model
from skinedge.classes import ClassTable
from skinedge.console import note, some_of, warn
from skinedge.data.options import Labels
from skinedge.data.overlap import matchable_cases, overlap, seen_cases, warn_of_overlap
from skinedge.errors import InputError
from skinedge.evaluation.comparison import SideBySide, side_by_side
from skinedge.evaluation.scores import critical_classes
from skinedge.outputs import Outputs
from skinedge.run import Folders
from skinedge.storage import Record, StrPath


class ComparedModel(Record):
    path: str
    bundle: str
    model_sha256: str
    performance: Performance


class ModelComparison(SideBySide):
    format_version: int = 1
    notice: str = NOTICE
    device: Device
    models: tuple[ComparedModel, ComparedModel]
    summary: str  # whether either is better, in a sentence


def compare(
    first: StrPath,
    second: StrPath,
    *,
    data: Folders | None = None,
    labels: Labels = None,
) -> ModelComparison:
    """Score and time two runs or bundles on the same images, which neither was trained on.

    Without `data`, those are the first one's test split, or the second's if it was adapted.
    """
    bundles = [open_model(Path(each)) for each in (first, second)]
    # An adapted run knows its parent's images and classes as well as its own.
    host = max(bundles, key=lambda b: len(b.own_run.ancestors) if b.own_run else -1)
    judged = in_shared_classes(
        judging_set(host.own_run, host.manifest.classes, data, labels), bundles
    )
    for bundle in bundles:
        _require_unseen(bundle, judged, host)

    subjects = [BundleSubject(*each) for each in zip(bundles, "AB", strict=True)]
    measured = measure(subjects, judged.dataset.paths, threads=1)
    models: list[ComparedModel] = []
    outputs: list[Outputs] = []
    for path, bundle, result in zip((first, second), bundles, measured.values(), strict=True):
        if not isinstance(result, Measurement):
            raise result
        assert result.timings
        speed = result.timings.performance(bundle.size_mb)
        models.append(
            ComparedModel(
                path=str(path), bundle=bundle.name, model_sha256=bundle.sha256, performance=speed
            )
        )
        outputs.append({name: np.array(rows, np.float32) for name, rows in result.outputs.items()})
    found = compared(judged, bundles, outputs)
    return ModelComparison(
        **dict(found),
        device=Device.here(),
        models=(models[0], models[1]),
        summary=found.conclusion("A", "B"),
    )


def in_shared_classes(judged: JudgingSet, bundles: Sequence[Bundle]) -> JudgingSet:
    dataset = judged.dataset.for_classes(_shared_classes(bundles))
    if changed := (~judged.dataset.coarse).sum() - (~dataset.coarse).sum():
        note(f"{changed:,} images are of a class that one model lacks, so they score only the flag")
    if not len(dataset):
        raise InputError("No image is of a class that both models have. Give others with --data.")
    counts = {"images": len(dataset), "lesions": len(set(dataset.groups))}
    return replace(judged, dataset=dataset, info=judged.info.model_copy(update=counts))


def compared(
    judged: JudgingSet, bundles: Sequence[Bundle], outputs: Sequence[Outputs]
) -> SideBySide:
    """`judged` must be `in_shared_classes`."""
    codes = {b.manifest.classes[i].code for b in bundles for i in critical_classes(b, b.own_run)}
    critical = [index for index, entry in enumerate(judged.dataset.classes) if entry.code in codes]
    return side_by_side(judged, list(zip(bundles, outputs, strict=True)), critical)


def _shared_classes(bundles: Sequence[Bundle]) -> ClassTable:
    first, second = ({entry.code: entry for entry in b.manifest.classes} for b in bundles)
    shared = [code for code in first if code in second]
    if unlike := [code for code in shared if first[code].malignant != second[code].malignant]:
        raise InputError(
            f"The models disagree on whether {some_of(unlike)} is malignant, so their flags answer "
            "different questions. Score each with `skinedge eval`."
        )
    return tuple(first[code] for code in shared)


def _require_unseen(bundle: Bundle, judged: JudgingSet, host: Bundle) -> None:
    cases = judged.dataset.cases
    if (run := bundle.own_run) is None:
        warn(f"{bundle.folder} is outside its run, so overlap with its training goes unseen.")
    elif seen := overlap(
        seen_cases(run, "train"), matchable_cases(judged.dataset), short_ids=False
    ).all:
        raise InputError(
            f"{run.folder} was trained on the lesions of {len(seen):,} of these images: "
            f"{some_of(cases[index].image for index in sorted(seen))}. With --data, give images "
            "that neither model has seen."
        )
    elif bundle is not host:  # whose overlap `judging_set` has warned of
        warn_of_overlap(run, judged.dataset)
