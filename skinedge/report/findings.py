"""All that a report says of a run. What the run lacks is a `Gap`, which is false."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import PureWindowsPath
from typing import Any

from skinedge.bench.testset import JudgingSet, recorded_test_split
from skinedge.bundle import Bundle, reference_bundle
from skinedge.evaluation.predicted import Predicted
from skinedge.evaluation.scores import Evaluation, scored
from skinedge.evaluation.store import kept_evaluations
from skinedge.metrics.scores import Floats
from skinedge.model.checkpoints import load_checkpoint
from skinedge.predictions import run_chance_warning, stored_predictions
from skinedge.quantization.stored import QuantizationSummary, read_summary
from skinedge.report.changes import Change, changed_predictions
from skinedge.report.exports import Exports
from skinedge.report.wording import Gap, or_gap
from skinedge.run import Case, Run, Split
from skinedge.training.history import Epoch, read_history

SPLITS: dict[Split, str] = {"train": "training", "val": "validation", "test": "test"}

History = dict[str, list[float]]  # the columns of history.csv


@dataclass(frozen=True)
class Count:
    images: int
    lesions: int

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Count":
        return cls(len(cases), len({case.group for case in cases}))


@dataclass(frozen=True)
class Census:
    """How many images and lesions of each class are in each split."""

    classes: dict[str, list[Count]]  # by code, for each split
    coarse: dict[str, list[Count]]  # the same, for labels that are only benign or malignant
    splits: list[Count]
    total: Count
    shared_lesions: int  # with pictures in more than one split
    from_isic: bool  # going by the images' names

    @classmethod
    def of(cls, run: Run) -> "Census":
        everything, parts = run.cases(*SPLITS), [run.cases(split) for split in SPLITS]
        sides = Counter(group for group, _ in {(case.group, case.split) for case in everything})
        codes = [entry.code for entry in run.info.classes]

        def counts(labels: Iterable[str]) -> dict[str, list[Count]]:
            return {
                label: [Count.of([c for c in part if c.label == label]) for part in parts]
                for label in labels
            }

        return cls(
            classes=counts(codes),
            coarse=counts(sorted({case.label for case in everything} - set(codes))),
            splits=[Count.of(part) for part in parts],
            total=Count.of(everything),
            shared_lesions=sum(count > 1 for count in sides.values()),
            from_isic=any("ISIC_" in case.image for case in everything),
        )


@dataclass(frozen=True)
class Kept:
    """The epoch that training kept."""

    epoch: int
    similarity: list[list[float]]


def history_columns(run: Run) -> History:
    _require_an_epoch(run)
    history = read_history(run.history)
    return {
        field.name: [getattr(epoch, field.name) for epoch in history] for field in fields(Epoch)
    }


def read_kept(run: Run) -> Kept:
    _require_an_epoch(run)
    sections, facts = load_checkpoint(run.best_checkpoint)
    return Kept(facts["epoch"], sections["similarity"]["matrix"].tolist())


def _require_an_epoch(run: Run) -> None:
    if not run.history.is_file() and not run.best_checkpoint.is_file():
        run.require_trained()


@dataclass(frozen=True)
class Reference:
    """The FP32 model, and how it does on the test split."""

    bundle: Bundle
    evaluation: Evaluation
    probabilities: Floats
    with_class: Predicted  # without the images that are marked only benign or malignant
    embeddings: Floats  # of those

    @classmethod
    def of(
        cls, run: Run, test: JudgingSet, exports: Exports, kept: Sequence[Evaluation]
    ) -> "Reference":
        bundle, outputs = reference_bundle(run), stored_predictions(run)
        # In format 1, export could leave the FP32 model with a threshold that no bundle has.
        if exports.flags and bundle.manifest.flag not in exports.flags:
            flag = next(iter(exports.flags))
            bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"flag": flag}))
        scores = scored(bundle, run, test, outputs)
        for each in kept:  # which may have been asked for more groups, or another prevalence
            if (each.model_sha256, each.data.sha256) == (bundle.sha256, test.info.sha256):
                extras = {"groups": scores.groups | each.groups, "trade_off": each.trade_off}
                scores = scores.model_copy(update=extras)
        return cls(
            bundle,
            scores,
            outputs["probabilities"],
            Predicted.of(bundle.manifest, test.dataset, outputs).with_class,
            outputs["embedding"][~test.dataset.coarse],
        )


@dataclass(frozen=True)
class Findings:
    test: JudgingSet
    census: Census
    critical: list[int]
    settings: dict[str, Any]
    history: History | Gap
    kept: Kept | Gap
    reference: Reference | Gap
    quantization: QuantizationSummary | Gap
    exports: Exports
    changes: list[Change]
    chance_warning: str | Gap
    evaluations: list[Evaluation]  # those that eval and adapt left in the run
    void_evaluations: int

    @property
    def dark_skin(self) -> list[Evaluation]:
        """One for each data set that shows how often dark skin is refused."""
        own = [self.reference.evaluation] if isinstance(self.reference, Reference) else []
        found = (e for e in (*own, *self.evaluations) if e.refusals and e.refusals.dark_skin)
        return list({each.data.sha256: each for each in found}.values())

    @classmethod
    def of(cls, run: Run) -> "Findings":
        test = recorded_test_split(run)
        exports = Exports.of(run, test.info.sha256)
        models = [or_gap(run, lambda: reference_bundle(run)), *(s.bundle for s in exports.slots)]
        kept, void = kept_evaluations(run, [each for each in models if isinstance(each, Bundle)])
        return cls(
            test=test,
            census=Census.of(run),
            critical=run.settings.parity.critical_indices(run.info.classes),
            settings=_shareable_settings(run),
            history=or_gap(run, lambda: history_columns(run)),
            kept=or_gap(run, lambda: read_kept(run)),
            reference=or_gap(run, lambda: Reference.of(run, test, exports, kept)),
            quantization=or_gap(run, lambda: read_summary(run)),
            exports=exports,
            changes=changed_predictions(test.dataset, run.settings.parity, exports.test_trials),
            chance_warning=or_gap(run, lambda: run_chance_warning(run)),
            evaluations=kept,
            void_evaluations=void,
        )


def _shareable_settings(run: Run) -> dict[str, Any]:
    settings = run.settings.model_dump(mode="json", exclude={"classes"})
    # These may be paths, from either kind of system, and this class splits at both slashes.
    for table in ("model", "teacher"):
        settings[table]["weights"] = PureWindowsPath(settings[table]["weights"]).name
    settings["teachers"] = [PureWindowsPath(folder).name for folder in run.settings.teachers]
    return settings
