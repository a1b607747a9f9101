"""Turning a bundle's answers into a verdict."""

import shlex
from datetime import datetime, timezone
from typing import Any

import numpy as np

from skinedge.bench.device import Device
from skinedge.bench.testset import JudgingSet
from skinedge.bench.timing import Measurement
from skinedge.bench.verdicts import BundleVerdict, ChangedPrediction, Parity, Simulation
from skinedge.bundle import Bundle, reference_bundle
from skinedge.console import warn
from skinedge.errors import InputError
from skinedge.metrics.parity import compare, overall_verdict
from skinedge.metrics.scores import Floats, agreement
from skinedge.predictions import stored_predictions
from skinedge.run import Run
from skinedge.runtimes.classifier import predict_files
from skinedge.runtimes.runner import open_simulation
from skinedge.settings import ParitySettings

# How each target that a PC can only simulate gets its real verdict.
_ON_THE_DEVICE = {
    "android": ["--adb"],
    "tensorrt": ["--target", "tensorrt", "--json", "device.json"],
}


class Judge:
    """Holds the FP32 model's answers on one labelled set."""

    def __init__(self, run: Run, judged: JudgingSet, settings: ParitySettings) -> None:
        if not settings.critical_indices(run.info.classes):
            warn("No class is critical, so a pass proves nothing about any single class.")
        self._run, self._dataset, self._settings = run, judged.dataset, settings
        self._reference = _reference_probabilities(run, judged)

    def verdict(self, bundle: Bundle, measured: Measurement, device: Device) -> BundleVerdict:
        images, classes = self._reference.shape
        if [len(row) for row in measured.probabilities] != [classes] * images:
            raise InputError(f"{bundle.name} did not answer for all {images} images. Run it again.")
        parity = self._parity(bundle, np.array(measured.probabilities))
        return BundleVerdict(
            **self._heading(bundle, device),
            verdict=overall_verdict(parity.figures),
            runtime=measured.runtime,
            performance=measured.timings.of(bundle),
            parity=parity,
        )

    def not_run(self, bundle: Bundle, reason: str, device: Device) -> BundleVerdict:
        target = bundle.manifest.target
        options = _ON_THE_DEVICE.get(target, ["--target", target])
        return BundleVerdict(
            **self._heading(bundle, device),
            verdict="NOT RUN",
            reason=reason,
            command=shlex.join(["skinedge", "bench", str(self._run.folder), *options]),
            simulation=self._simulate(bundle) if target in _ON_THE_DEVICE else None,
        )

    def _heading(self, bundle: Bundle, device: Device) -> dict[str, Any]:
        return {
            "bundle": bundle.name,
            "date": datetime.now(timezone.utc),
            "device": device,
            "model_sha256": bundle.sha256,
            "flag": bundle.manifest.flag,
            "data_sha256": self._dataset.sha256,
        }

    def _simulate(self, bundle: Bundle) -> Simulation:
        runner = open_simulation(bundle)
        parity = self._parity(
            bundle, predict_files(bundle, self._dataset.paths, runner)["probabilities"]
        )
        return Simulation(
            runtime=runner.info, would_be=overall_verdict(parity.figures), parity=parity
        )

    def _parity(self, bundle: Bundle, candidate: Floats) -> Parity:
        data, reference = self._dataset, self._reference
        before, after = reference.argmax(axis=1), candidate.argmax(axis=1)
        codes = [entry.code for entry in data.classes]
        flags = None
        if rule := bundle.manifest.flag:
            flags = rule.flags(reference, data.classes), rule.flags(candidate, data.classes)
        return Parity(
            figures=compare(
                before, after, data.labels, data.groups, data.classes, self._settings, flags
            ),
            agreement=agreement(reference, candidate),
            largest_probability_difference=float(np.abs(reference - candidate).max()),
            changed=[
                ChangedPrediction(
                    image=case.image, label=case.label, reference=codes[old], answer=codes[new]
                )
                for case, old, new in zip(data.cases, before, after, strict=True)
                if old != new
            ],
        )


def _reference_probabilities(run: Run, judged: JudgingSet) -> Floats:
    if not judged.info.test_split:
        return predict_files(reference_bundle(run), judged.dataset.paths)["probabilities"]
    return stored_predictions(run)["probabilities"]
