"""The optimizer and a teacher, in trainings of 400 steps. The test split is not used.

Usage: python benchmarks/learning_trials.py DATA [TRIAL...]

Validation is widened with training lesions, since its rare classes are too few to choose by.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from dino_teacher import Teacher
from muon import Muon
from recipe_trials import HEADER, scored, split_dataset

from skinedge.data.dataset import Dataset
from skinedge.model.network import Network
from skinedge.settings import preset_settings
from skinedge.training.batches import training_size
from skinedge.training.loop import Trainer
from skinedge.training.optimizers import set_learning_rate

STEPS = 400
HELD_OUT = 0.17
BASE = {
    "model": {"input_size": 96, "prior_correction": 0, "critical_boost": 0},
    "training": {"first_scale": 0.67},
}
SEEDS = {
    "AdamW": 0,
    "AdamW, seed 1": 1,
    "AdamW with a teacher": 0,
    "Muon": 0,
    "Muon, seed 1": 1,
}


def widened(dataset: Dataset) -> Dataset:
    random, moved, training = np.random.default_rng(1), set(), dataset.only("train").cases
    for label in sorted({case.label for case in training}):
        lesions = sorted({case.group for case in training if case.label == label})
        moved.update(random.choice(lesions, round(len(lesions) * HELD_OUT), replace=False))
    cases = [replace(case, split="val") if case.group in moved else case for case in dataset.cases]
    return replace(dataset, cases=cases)


def trial(dataset: Dataset, name: str) -> str:
    settings = preset_settings("edge").changed(BASE).changed({"seed": SEEDS[name]})
    torch.manual_seed(settings.seed)
    network = Network(settings.model, len(dataset.classes), initial_weights=True)
    trainer = Trainer(network, dataset, settings)
    learner = trainer.learner
    learner.begin_stage(settings.stage2)
    if "Muon" in name:
        learner.optimizer = Muon(learner.optimizer.param_groups)
    learner.begin_epoch()
    teacher = Teacher(dataset.only("train"), learner) if "teacher" in name else None
    for step in range(STEPS):
        set_learning_rate(learner.optimizer, "cosine", step / STEPS)
        size = training_size(settings, step / STEPS)
        batch = trainer.batches.draw(learner.similarity.matrix.numpy(), size)
        if teacher:
            teacher.lesions = batch.groups
        learner.step(batch, step, joint=True)
    return scored(trainer, name, STEPS)


if __name__ == "__main__":
    dataset = widened(split_dataset(Path(sys.argv[1])))
    print(f"{len(dataset.only('val'))} validation images\n\n{HEADER}")
    for name in sys.argv[2:] or SEEDS:
        print(trial(dataset, name), flush=True)
