"""Sampled and augmented training batches, on the training device."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skinedge import distributed
from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.errors import InputError
from skinedge.metrics.scores import Floats
from skinedge.model.hardware import Hardware
from skinedge.settings import Settings
from skinedge.training.augmentation import augment, draw_changes
from skinedge.training.sampler import Sampler

_FULL_SIZE_FROM = 0.85
_SIZE_STEP = 16
_SMALLEST_SIZE = 64


class Batch(NamedTuple):
    pixels: Tensor
    labels: Tensor
    groups: Tensor


def training_size(settings: Settings, progress: float) -> int:
    """Pictures start small, which is cheap, and reach the input size near the end."""
    full, first = settings.model.input_size, settings.training.first_scale
    short_by = full * (1 - first) * max(1 - progress / _FULL_SIZE_FROM, 0)
    return max(full - _SIZE_STEP * round(short_by / _SIZE_STEP), min(full, _SMALLEST_SIZE))


class Batches:
    """Read straight from the mapped cache, so there are no workers and no shared memory.

    Every process draws the same batch and keeps its own share, so their number changes nothing.
    """

    def __init__(self, dataset: Dataset, settings: Settings, hardware: Hardware) -> None:
        if settings.sampling.batch_size % distributed.size():
            raise InputError(
                f"A batch of {settings.sampling.batch_size} cannot be shared by "
                f"{distributed.size()} processes. Make sampling.batch_size a multiple of their "
                "number."
            )
        self._settings, self._hardware = settings, hardware
        self.pixels = cached_pixels(dataset, settings.model.input_size)
        self.per_epoch = math.ceil(len(dataset) / settings.sampling.batch_size)
        self._labels, self._groups = dataset.labels, dataset.groups
        self.class_sizes = np.bincount(self._labels)
        self._sampler = Sampler(self._labels, self._groups, settings.sampling)
        self._random = np.random.default_rng(settings.seed)

    def seed(self, epoch: int) -> None:
        """Seed sampling and dropout afresh, so that a resumed run repeats an unbroken one."""
        self._random = np.random.default_rng([self._settings.seed, epoch])
        torch.manual_seed(self._random.integers(2**62) + distributed.rank())

    def draw(self, similarity: Floats, size: int | None = None) -> Batch:
        chosen = self._sampler.draw(similarity, self._random)
        changes = draw_changes(len(chosen), self._settings.augmentation, self._random)
        chosen, changes = chosen[distributed.my_share()], changes[distributed.my_share()]
        send = self._hardware.send
        pixels = augment(self._hardware.batch(self.pixels[chosen]), send(changes), size)
        return Batch(pixels, send(self._labels[chosen]), send(self._groups[chosen]))
