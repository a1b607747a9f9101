"""Short trainings of equal processor time that each change one thing, scored on validation only.

Usage: python benchmarks/recipe_trials.py DATA [TRIAL...]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn import metrics

from skinedge.data.dataset import Dataset
from skinedge.data.options import LabelOptions
from skinedge.data.prepare import labelled_dataset
from skinedge.data.split import split_cases
from skinedge.images import Pixels
from skinedge.metrics.pairs import pair_scores
from skinedge.model.inference import predict
from skinedge.model.network import Network
from skinedge.settings import SplitSettings, preset_settings
from skinedge.training.batches import training_size
from skinedge.training.loop import Trainer
from skinedge.training.optimizers import set_learning_rate

SECONDS = 120
HEADER = (
    "| Trial | Steps | Balanced accuracy | Accuracy | Mean AUC | Pair AUC | Mean distance |\n"
    "|---|---|---|---|---|---|---|"
)
# Spelled out, so that the trials stay the same when their winners move into the preset.
BASE = {
    "model": {
        "input_size": 96,
        "bilinear_channels": 128,
        "prior_correction": 0,
        "critical_boost": 0,
    },
    "loss": {"label_smoothing": 0},
    "stage2": {"learning_rate": 1e-3},
    "training": {"frozen_stages": 2, "first_scale": 0.67},
}
TRIALS: dict[str, dict[str, Any]] = {
    "base": {},
    "nothing frozen": {"training": {"frozen_stages": 0}},
    "one size throughout": {"training": {"first_scale": 1}},
    "twice the learning rate": {"stage2": {"learning_rate": 2e-3}},
    "64 bilinear channels": {"model": {"bilinear_channels": 64}},
    "label smoothing": {"loss": {"label_smoothing": 0.1}},
    "colour constancy": {},
    "hardest triplets": {"loss": {"miner": "hardest"}},
    "one block fewer": {"model": {"stage": "layer3.0"}},
}


def shades_of_grey(images: Pixels) -> Pixels:
    """Colour constancy: scale each channel so that their sixth-power means are equal."""
    corrected = np.empty_like(images)
    for index, image in enumerate(images):
        light = np.mean(np.float32(image[::4, ::4]) ** 6, axis=(0, 1)) ** (1 / 6)
        corrected[index] = (image * (light.mean() / light)).clip(0, 255)
    return corrected


def train_by_the_clock(trainer: Trainer) -> int:
    learner, stage, steps = trainer.learner, trainer.settings.stage2, 0
    learner.begin_stage(stage)
    learner.begin_epoch()
    started = time.process_time()
    while (progress := (time.process_time() - started) / SECONDS) < 1:
        set_learning_rate(learner.optimizer, stage.schedule, progress)
        size = training_size(trainer.settings, progress)
        batch = trainer.batches.draw(learner.similarity.matrix.numpy(), size)
        learner.step(batch, steps, joint=True)
        steps += 1
    return steps


def trial(dataset: Dataset, name: str) -> str:
    settings = preset_settings("edge").changed(BASE).changed(TRIALS[name])
    torch.manual_seed(settings.seed)
    network = Network(settings.model, len(dataset.classes), initial_weights=True)
    trainer = Trainer(network, dataset, settings)
    if name == "colour constancy":
        trainer.batches.pixels = shades_of_grey(trainer.batches.pixels)
        trainer.validation_pixels = shades_of_grey(trainer.validation_pixels)
    return scored(trainer, name, train_by_the_clock(trainer))


def scored(trainer: Trainer, name: str, steps: int) -> str:
    shares, embeddings = predict(
        trainer.learner.averaged, trainer.validation_pixels, trainer.hardware
    )
    labels = trainer.validation.labels
    pairs = pair_scores(embeddings, labels, trainer.validation.groups)
    cells = [
        f"{100 * metrics.balanced_accuracy_score(labels, shares.argmax(1)):.1f}",
        f"{100 * metrics.accuracy_score(labels, shares.argmax(1)):.1f}",
        f"{metrics.roc_auc_score(labels, shares, multi_class='ovr'):.3f}",
        f"{pairs.auc:.3f}",
        f"{pairs.mean_distance:.2f}",
    ]
    return f"| {name} | {steps} | {' | '.join(cells)} |"


def split_dataset(data: Path) -> Dataset:
    whole = labelled_dataset(data, (), LabelOptions())
    return replace(whole, cases=split_cases(whole.cases, SplitSettings()))


if __name__ == "__main__":
    dataset = split_dataset(Path(sys.argv[1]))
    print(HEADER)
    for name in sys.argv[2:] or TRIALS:
        print(trial(dataset, name), flush=True)
