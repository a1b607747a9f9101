"""The quantize command: post-training quantization, then quantization-aware training (QAT)."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from timm.models import is_model_in_modules

from skinedge.artifacts.quantized import (
    CALIBRATION_SET,
    EXPECTED,
    GRAPH,
    SUMMARY,
    Likeness,
    QuantizationSummary,
    Recipe,
    read_recipe,
)
from skinedge.artifacts.run import Folders, Run
from skinedge.artifacts.settings import ModelSettings
from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.evidence.reference import scorable, stored_outputs
from skinedge.export import onnx
from skinedge.export.qdq import write_qdq
from skinedge.export.quantized_graph import quantized_graph, save_quantized_graph
from skinedge.hardware import CPU, Hardware
from skinedge.model.checkpoints import save_expected, trained_network
from skinedge.model.inference import check_images, predict
from skinedge.model.network import Network
from skinedge.pictures.images import Pixels, read_image
from skinedge.quantization.prepare import prepare
from skinedge.quantization.ptq.calibration import calibrate, calibration_set
from skinedge.quantization.qat import fine_tune, qat_batches
from skinedge.quantization.sensitivity import layer_sensitivities
from skinedge.statistics.classification import Floats, Indices, accuracies, agreement, divergence
from skinedge.support import distributed
from skinedge.support.console import note, some_of
from skinedge.support.errors import InputError, WorkError
from skinedge.support.storage import StrPath, sha256_of, staged, write_csv, write_record

# An unsure model changes many predictions by a hair, so both must be beyond these.
_RUINED_AGREEMENT, _RUINED_DIVERGENCE = 0.9, 0.05
_NEED_NO_TRIAL = ("convnext", "resnet")  # timm's modules whose every kind of layer is known to work


def quantize(
    run: StrPath | None = None,
    *,
    recipe: StrPath | None = None,
    epochs: int | None = None,
    agreement: float | None = None,
    data: Folders | None = None,
) -> QuantizationSummary:
    """Calibrate, run QAT, and keep whichever model is closer to FP32 on validation.

    With `agreement`, leave in float the fewest layers that let the two agree that often.
    """
    if agreement is not None and not 0 < agreement <= 1:
        raise InputError(f"An agreement of {agreement:g} is not a share. Give 0.99 for 99%.")
    chosen_recipe = read_recipe(recipe, epochs)
    opened = Run.find(run)
    opened.require_trained()
    if reason := why_not_quantizable(opened.settings.model):
        raise InputError(reason)
    with distributed.joined(), opened.locked() if distributed.is_leader() else nullcontext():
        dataset = Dataset.of_run(opened, "train", "val", moved_to=data)
        quantizer = Quantizer(opened, dataset)
        if agreement is None:
            outcome = quantizer.attempt(chosen_recipe)
            _require_intact(distributed.by_leader(lambda: outcome.kept.likeness), opened)
        else:
            outcome = with_fewest_float_layers(quantizer, chosen_recipe, agreement)
        return distributed.by_leader(lambda: quantizer.store(outcome))


@cache
def why_not_quantizable(settings: ModelSettings) -> str | None:
    """Found by a trial on an untrained network, so that it can be said before hours of training."""
    if is_model_in_modules(settings.backbone, _NEED_NO_TRIAL):
        return None
    note(f"Checking that {settings.backbone} can be quantized")
    size = settings.input_size
    images = np.random.default_rng(0).integers(0, 256, (2, size, size, 3), np.uint8)
    with torch.random.fork_rng(devices=[]):
        network = Network(settings, class_count=2)
        try:
            simulated = calibrate(prepare(network, images), images, read_recipe(None, None))
            write_qdq(quantized_graph(simulated, images), onnx.DIALECT)
        except Exception as error:  # an unknown kind of layer can fail in any library, in any way
            reason = some_of(str(error).splitlines(), limit=1)
            return (
                f"{settings.backbone} cannot be quantized ({reason}). Export it in FP32 or FP16, "
                "or let it teach another model with --teacher."
            )
    return None


@dataclass(frozen=True)
class _Candidate:
    network: Network
    likeness: Likeness


@dataclass(frozen=True)
class Outcome:
    recipe: Recipe
    calibrated: _Candidate
    fine_tuned: _Candidate | None

    @property
    def kept(self) -> _Candidate:
        return _closer(self.calibrated, self.fine_tuned or self.calibrated)


class Quantizer:
    """Follows recipes for one run, and stores an outcome in it."""

    def __init__(self, run: Run, dataset: Dataset) -> None:
        self.run = run
        self.hardware = Hardware.in_fp32(run.settings.training)
        self.training, self.validation = dataset.only("train"), dataset.only("val")
        self.batches = qat_batches(self.training, run, self.hardware)
        self.validation_pixels = cached_pixels(self.validation, run.settings.model.input_rule)
        self.teacher = self.hardware.place(trained_network(run))
        self.fp32_probabilities = stored_outputs(run, "val")["probabilities"]

    def calibration_images(self, recipe: Recipe) -> Pixels:
        paths, rule = self.training.paths, self.run.settings.model.input_rule
        return np.stack([read_image(paths[index], rule) for index in self._calibration_set(recipe)])

    def attempt(self, recipe: Recipe) -> Outcome:
        images = self.calibration_images(recipe)
        note(f"Calibrating on {len(images)} training images, on {self.hardware}")
        prepared = prepare(trained_network(self.run), images, recipe.float_layers)
        student = self.hardware.place(calibrate(prepared, images, recipe))
        first = self._candidate(student, "Calibrated")
        tuned = None
        for epoch in fine_tune(student, self.teacher, self.batches, recipe):
            latest = self._candidate(student, f"Epoch {epoch}/{recipe.fine_tuning.epochs}")
            tuned = _closer(tuned or latest, latest)
        return Outcome(recipe, first, tuned)

    def store(self, outcome: Outcome) -> QuantizationSummary:
        recipe, first, tuned = outcome.recipe, outcome.calibrated, outcome.fine_tuned
        kept, chosen = outcome.kept, self._calibration_set(recipe)
        with staged(self.run.quantized) as draft:
            cases = (self.training.cases[index] for index in chosen)
            rows = ((case.image, case.label) for case in cases)
            write_csv(draft / CALIBRATION_SET, ("image", "label"), rows)
            graph = quantized_graph(kept.network, self.calibration_images(recipe))
            save_quantized_graph(graph, draft / GRAPH)
            checks = check_images(self.run, self.validation.folders)
            save_expected(draft / EXPECTED, predict(kept.network, checks, CPU))
            summary = QuantizationSummary(
                recipe=recipe,
                checkpoint_sha256=sha256_of(self.run.best_checkpoint),
                graph_sha256=sha256_of(draft / GRAPH),
                validation_images=len(self.validation),
                leaky=self.run.leaky,
                fp32=self._likeness(self.fp32_probabilities),
                calibrated=first.likeness,
                fine_tuned=tuned.likeness if tuned else None,
                kept="calibrated" if kept is first else "fine-tuned",
            )
            write_record(draft / SUMMARY, summary)
        return summary

    def _calibration_set(self, recipe: Recipe) -> Indices:
        seed = self.run.settings.seed
        return calibration_set(self.training.strata, recipe.calibration.images, seed)

    def _candidate(self, student: Network, name: str) -> _Candidate:
        likeness = self._likeness(
            predict(student, self.validation_pixels, self.hardware)["probabilities"]
        )
        note(
            f"{name}: {'leaky ' if self.run.leaky else ''}validation agreement with FP32 "
            f"{likeness.agreement:.1%}, divergence {likeness.divergence:.5f}"
        )
        return _Candidate(CPU.place(copy.deepcopy(student)), likeness)

    def _likeness(self, probabilities: Floats) -> Likeness:
        labels, _, scored = scorable(self.validation, probabilities)
        return Likeness(
            agreement=agreement(self.fp32_probabilities, probabilities),
            divergence=divergence(self.fp32_probabilities, probabilities),
            **accuracies(labels, scored),
        )


def _closer(first: _Candidate, second: _Candidate) -> _Candidate:
    """By divergence: agreement turns on a handful of borderline images."""
    return second if second.likeness.divergence < first.likeness.divergence else first


def with_fewest_float_layers(quantizer: Quantizer, recipe: Recipe, agreement: float) -> Outcome:
    """Each attempt follows the whole recipe, so the count is doubled and then bisected."""

    def reaches(outcome: Outcome) -> bool:
        return distributed.by_leader(lambda: outcome.kept.likeness.agreement >= agreement)

    def attempt(count: int) -> Outcome:
        layers = (*recipe.float_layers, *ranked[:count])
        note(f"Leaving in float: {', '.join(layers)}")
        return quantizer.attempt(recipe.model_copy(update={"float_layers": layers}))

    outcome = quantizer.attempt(recipe)
    if reaches(outcome):
        return outcome
    images = quantizer.calibration_images(recipe)
    found = distributed.by_leader(
        lambda: layer_sensitivities(quantizer.teacher, images, recipe.weight_bits)
    )
    ranked = [name for name in found if name not in recipe.float_layers][:-1]

    too_few, enough, best = 0, 0, 0.0
    while not reaches(outcome):
        best = max(best, outcome.kept.likeness.agreement)
        if enough == len(ranked):
            raise WorkError(
                f"No INT8 model agrees on {agreement:.1%} of validation: the best was {best:.1%}. "
                "The run is unchanged. Ask for less, or deploy FP16."
            )
        too_few, enough = enough, min(2 * enough or 1, len(ranked))
        outcome = attempt(enough)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if reaches(fewer := attempt(middle)):
            enough, outcome = middle, fewer
        else:
            too_few = middle
    return outcome


def _require_intact(likeness: Likeness, run: Run) -> None:
    if likeness.agreement < _RUINED_AGREEMENT and likeness.divergence > _RUINED_DIVERGENCE:
        raise WorkError(
            f"INT8 has ruined this model: it keeps {likeness.agreement:.1%} of FP32's answers on "
            "validation, so it was not stored. Leave its most sensitive layers in float with "
            f"`skinedge quantize {run.folder} --agreement 0.98`, or export FP16."
        )
