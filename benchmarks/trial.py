"""Train a recipe, and score it on a validation split that is widened with training lesions.

Usage: python benchmarks/trial.py DATA [CONFIG.toml...]

The usual split has too few images of the rare classes to tell two recipes apart, and balanced
accuracy moves with the logit adjustment alone. So recipes are compared here, by mean average
precision and log loss. The test split is never read.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn import metrics

from skinedge.data.dataset import Dataset
from skinedge.data.options import LabelOptions
from skinedge.data.prepare import labelled_dataset
from skinedge.data.split import split_cases
from skinedge.model.inference import predict
from skinedge.model.network import Network
from skinedge.settings import SplitSettings
from skinedge.training.loop import Trainer
from skinedge.training.request import Request

MOVED_SHARE = 0.17  # of each class's training lesions


def widened(data: Path) -> Dataset:
    whole = labelled_dataset(data, (), LabelOptions())
    cases = split_cases(whole.cases, SplitSettings())
    random, moved = np.random.default_rng(1), set()
    training = [case for case in cases if case.split == "train"]
    for label in sorted({case.label for case in training}):
        lesions = sorted({case.group for case in training if case.label == label})
        moved.update(random.choice(lesions, round(len(lesions) * MOVED_SHARE), replace=False))
    cases = [replace(case, split="val") if case.group in moved else case for case in cases]
    return replace(whole, cases=cases)


def trial(dataset: Dataset, config: str | None) -> str:
    unadjusted = {"model.prior_correction": 0, "model.critical_boost": 0}
    settings = Request.of(config, epochs=None).setting(unadjusted).for_new_run()
    torch.manual_seed(settings.seed)
    network = Network(settings.model, len(dataset.classes), initial_weights=True)
    trainer, started = Trainer.for_training(network, dataset, settings), time.process_time()
    for epoch in range(1, settings.epochs + 1):
        trainer.train_epoch(epoch)
    seconds = time.process_time() - started

    pixels, labels = trainer.validation_pixels, trainer.validation.labels
    upright, turned = (
        predict(trainer.learner.averaged, each, trainer.hardware)["probabilities"]
        for each in (pixels, np.rot90(pixels, axes=(1, 2)).copy())
    )
    precision = metrics.average_precision_score(np.eye(len(dataset.classes))[labels], upright)
    changed = np.mean(upright.argmax(1) != turned.argmax(1))
    return (
        f"| {config or 'the default'} | {seconds:.0f} | {100 * precision:.1f} "
        f"| {metrics.log_loss(labels, upright):.3f} | {100 * changed:.1f} |"
    )


if __name__ == "__main__":
    dataset = widened(Path(sys.argv[1]))
    print(
        "| Recipe | Processor seconds | Mean average precision | Log loss "
        "| Answers changed by a quarter turn |\n" + "|---" * 5 + "|"
    )
    for config in sys.argv[2:] or [None]:
        print(trial(dataset, config), flush=True)
