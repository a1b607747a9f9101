"""The one judge. It turns raw outputs from any device into a verdict, and needs no run."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skinedge.assessment import flagged
from skinedge.bench.device import Device
from skinedge.bench.refusals import refusal_rules
from skinedge.bench.testset import JudgingSet
from skinedge.bench.timing import Measurement
from skinedge.bench.verdicts import BundleVerdict, ChangedPrediction, Parity
from skinedge.bundle import Bundle, reference_bundle
from skinedge.console import warn
from skinedge.data.subgroups import standard_columns, subgroups
from skinedge.errors import InputError
from skinedge.flag import FlagRule
from skinedge.metrics.parity import Rule, class_rules, compare, flag_rules
from skinedge.metrics.scores import agreement
from skinedge.metrics.soundness import broken_outputs
from skinedge.outputs import Outputs
from skinedge.predictions import stored_predictions
from skinedge.run import Run
from skinedge.runtimes.classifier import predict_files
from skinedge.settings import ParitySettings

_GROUP_FIGURES = ("accuracy", "flag sensitivity", "flag specificity")
_FEWEST_IN_A_GROUP = 8  # lesions. With fewer, even losing them all could be chance.


@dataclass(frozen=True)
class Candidate:
    """What the judge must know of a model, beside its outputs."""

    name: str
    sha256: str = ""
    size_mb: float = 0
    outputs: tuple[str, ...] = ("probabilities",)  # each must be measured, and the reference's too
    flag: FlagRule | None = None
    unfamiliarity_limit: float | None = None

    @classmethod
    def of(cls, bundle: Bundle) -> "Candidate":
        return cls(
            name=bundle.name,
            sha256=bundle.sha256,
            size_mb=bundle.size_mb,
            outputs=bundle.manifest.outputs,
            flag=bundle.manifest.flag,
            unfamiliarity_limit=bundle.manifest.unfamiliarity_limit,
        )


class Judge:
    """Holds a labelled set, the reference model's outputs for it, and the margins."""

    def __init__(
        self,
        judged: JudgingSet,
        reference: Outputs,
        margins: ParitySettings,
        doubt: str | None = None,
    ) -> None:
        """With a `doubt` about the reference, nothing passes."""
        if not margins.critical_indices(judged.dataset.classes):
            warn("No class is critical, so a pass proves nothing about any single class.")
        self.judged, self._reference, self._margins = judged, reference, margins
        self._doubt = doubt

    @classmethod
    def of_run(cls, run: Run, judged: JudgingSet, margins: ParitySettings | None = None) -> "Judge":
        """With the run's FP32 model as the reference, and by default the run's margins."""
        if judged.info.test_split:
            reference = stored_predictions(run)
        else:
            reference = predict_files(reference_bundle(run), judged.dataset.paths)
        return cls(judged, reference, margins or run.settings.parity)

    def verdict(self, candidate: Candidate, measured: Measurement, device: Device) -> BundleVerdict:
        outputs = self._complete_outputs(candidate, measured)
        if undefined := [name for name, rows in outputs.items() if not np.isfinite(rows).all()]:
            reason = (
                f"{candidate.name} answers NaN or infinity in its {' and '.join(undefined)}. "
                "Use another precision."
            )
            return self.not_run(
                candidate, reason, device, broke_down=True, runtime=measured.runtime
            )
        parity = self._parity(candidate, outputs)
        return self._record(
            candidate,
            device,
            verdict=parity.verdict,
            runtime=measured.runtime,
            performance=measured.timings and measured.timings.performance(candidate.size_mb),
            parity=parity,
        )

    def not_run(
        self, candidate: Candidate, reason: str, device: Device, **fields: Any
    ) -> BundleVerdict:
        return self._record(candidate, device, verdict="NOT RUN", reason=reason, **fields)

    def _rules(self, candidate: Candidate, outputs: Outputs) -> dict[str, Rule]:
        """Every figure that can fail a model, by name. A further figure is one more entry."""
        data, limit = self.judged.dataset, candidate.unfamiliarity_limit
        groups = data.groups
        rules = self._rules_among(np.ones(len(data), np.bool_), candidate, outputs)
        if limit is not None:
            rules |= refusal_rules(self._reference, outputs, limit, groups, self._margins)
        for column in standard_columns(data.cases):
            for value, members in subgroups(data.cases, column).items():
                if len(set(groups[members])) >= _FEWEST_IN_A_GROUP and not members.all():
                    found = self._rules_among(members, candidate, outputs)
                    rules |= _of_group(f"{column} {value}", found)
        return rules

    def _rules_among(
        self, chosen: NDArray[np.bool_], candidate: Candidate, outputs: Outputs
    ) -> dict[str, Rule]:
        data, margins = self.judged.dataset.where(chosen), self._margins
        models = [
            {k: rows[chosen] for k, rows in each.items()} for each in (self._reference, outputs)
        ]
        classed = data.where(~data.coarse)
        before, after = (each["probabilities"].argmax(axis=1)[~data.coarse] for each in models)
        rules = class_rules(before, after, classed.labels, classed.groups, data.classes, margins)
        if flag := candidate.flag:
            before, after = (
                flagged(each, flag, data.classes, candidate.unfamiliarity_limit) for each in models
            )
            rules |= flag_rules(before, after, data.malignancy, data.groups, margins)
        return rules

    def _parity(self, candidate: Candidate, outputs: Outputs) -> Parity:
        data = self.judged.dataset
        before, after = self._reference["probabilities"], outputs["probabilities"]
        codes = [entry.code for entry in data.classes]
        return Parity(
            figures=compare(self._rules(candidate, outputs)),
            doubt=self._doubt,
            broken_outputs=broken_outputs(self._reference, outputs),
            agreement=agreement(before, after),
            largest_probability_difference=float(np.abs(before - after).max()),
            changed=[
                ChangedPrediction(
                    image=case.image, label=case.label, reference=codes[old], answer=codes[new]
                )
                for case, old, new in zip(
                    data.cases, before.argmax(1), after.argmax(1), strict=True
                )
                if old != new
            ],
        )

    def _complete_outputs(self, candidate: Candidate, measured: Measurement) -> Outputs:
        for name in candidate.outputs:
            images, width = self._reference[name].shape
            if [len(row) for row in measured.outputs.get(name, [])] != [width] * images:
                raise InputError(
                    f"{candidate.name} did not give its {name} for all {images} images. "
                    "Run it again."
                )
        return {name: np.array(measured.outputs[name], np.float32) for name in candidate.outputs}

    def _record(self, candidate: Candidate, device: Device, **fields: Any) -> BundleVerdict:
        return BundleVerdict(
            bundle=candidate.name,
            date=datetime.now(timezone.utc),
            device=device,
            model_sha256=candidate.sha256,
            flag=candidate.flag,
            data_sha256=self.judged.info.sha256,
            data=self.judged.info,
            **fields,
        )


def _of_group(group: str, rules: dict[str, Rule]) -> dict[str, Rule]:
    """A group is too small to prove a margin, but it can show clear harm."""
    return {
        f"{name} for {group}": rule._replace(gate=rule.gate._replace(gated=False), group=group)
        for name, rule in rules.items()
        if name in _GROUP_FIGURES and rule.figure.measurable
    }
