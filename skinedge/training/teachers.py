"""Knowledge distillation: trained runs whose predictions a new run learns to repeat."""

from collections.abc import Sequence

import torch
from torch import Tensor

from skinedge.console import some_of
from skinedge.data.dataset import Dataset
from skinedge.data.overlap import overlap
from skinedge.errors import InputError
from skinedge.model.checkpoints import trained_network
from skinedge.model.hardware import Hardware
from skinedge.model.network import Network
from skinedge.run import Run
from skinedge.training.augmentation import resized


class Teachers:
    """They see the student's own augmented pictures, each at its own input size."""

    def __init__(self, teachers: Sequence[tuple[Network, list[int]]]) -> None:
        """With each network, where it has each of the student's classes."""
        self._networks, self._orders = zip(*teachers, strict=True)
        for network in self._networks:
            network.logit_offset.zero_()  # the student adds its own logit adjustment
            network.guard = None

    @classmethod
    def of_runs(cls, folders: Sequence[str], dataset: Dataset) -> "Teachers":
        runs = [Run(folder) for folder in folders]
        orders = [_class_order(run, dataset) for run in runs]
        for run in runs:
            _require_no_leak(run, dataset)
        return cls([(trained_network(run), order) for run, order in zip(runs, orders, strict=True)])

    def move_to(self, hardware: Hardware) -> None:
        self._networks = tuple(map(hardware.place, self._networks))

    @torch.no_grad()
    def logits(self, pixels: Tensor) -> Tensor:
        """The mean over the teachers, in the student's class order."""
        each = [
            network(resized(pixels, network.input_size)).logits[:, order]
            for network, order in zip(self._networks, self._orders, strict=True)
        ]
        return torch.stack(each).mean(0)


def _class_order(teacher: Run, dataset: Dataset) -> list[int]:
    theirs = [entry.code for entry in teacher.info.classes]
    if lacking := [entry.code for entry in dataset.classes if entry.code not in theirs]:
        raise InputError(
            f"The teacher {teacher.folder} does not know {some_of(lacking)}. "
            "Train it on the same data as this run."
        )
    return [theirs.index(entry.code) for entry in dataset.classes]


def _require_no_leak(teacher: Run, dataset: Dataset) -> None:
    """What a teacher has memorised would reach the student, and flatter its scores."""
    held_out = [case for case in dataset.cases if case.split != "train"]
    if leaked := overlap(teacher.seen_cases("train"), held_out).all:
        names = some_of(held_out[index].image for index in sorted(leaked))
        raise InputError(
            f"The teacher {teacher.folder} was trained on the lesions of {len(leaked):,} of this "
            f"run's validation and test images: {names}. Train it on the same data, with the "
            "same [split] settings."
        )
