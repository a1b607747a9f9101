"""All that a report says of a run. What the run lacks is a `Gap`, which is false."""

from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

from skinedge.bench.evaluation import Evaluation, stored_evaluation
from skinedge.bench.testset import JudgingSet, recorded_test_split
from skinedge.bundle import Bundle, reference_bundle
from skinedge.metrics.scores import Floats
from skinedge.predictions import stored_predictions
from skinedge.quantization.stored import QuantizationSummary, read_summary
from skinedge.report.census import Census
from skinedge.report.changes import Change, changed_predictions
from skinedge.report.exports import Exports
from skinedge.report.gaps import Gap, or_gap
from skinedge.report.history import History, Kept, read_history, read_kept
from skinedge.run import Run


@dataclass(frozen=True)
class Reference:
    """The FP32 model, and how it does on the test split."""

    bundle: Bundle
    evaluation: Evaluation
    probabilities: Floats
    embeddings: Floats

    @classmethod
    def of(cls, run: Run, exports: Exports) -> "Reference":
        bundle, outputs = reference_bundle(run), stored_predictions(run)
        # In format 1, export could leave the FP32 model with a threshold that no bundle has.
        if exports.flags and bundle.manifest.flag not in exports.flags:
            flag = next(iter(exports.flags))
            bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"flag": flag}))
        return cls(
            bundle, stored_evaluation(run, bundle), outputs["probabilities"], outputs["embedding"]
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

    @classmethod
    def of(cls, run: Run) -> "Findings":
        test = recorded_test_split(run)
        exports = Exports.of(run, test.info.sha256)
        return cls(
            test=test,
            census=Census.of(run),
            critical=run.settings.parity.critical_indices(run.info.classes),
            settings=_shareable_settings(run),
            history=or_gap(run, lambda: read_history(run)),
            kept=or_gap(run, lambda: read_kept(run)),
            reference=or_gap(run, lambda: Reference.of(run, exports)),
            quantization=or_gap(run, lambda: read_summary(run)),
            exports=exports,
            changes=changed_predictions(run, exports.test_trials),
        )


def _shareable_settings(run: Run) -> dict[str, Any]:
    settings = run.settings.model_dump(mode="json", exclude={"classes"})
    # It may be a path, from either kind of system, and this class splits at both slashes.
    settings["model"]["weights"] = PureWindowsPath(run.settings.model.weights).name
    return settings
