"""Batches that hold several lesions of each class drawn, and confused classes side by side."""

import numpy as np

from skinedge.metrics.scores import Floats, Indices
from skinedge.settings import SamplingSettings


class Sampler:
    def __init__(self, labels: Indices, groups: Indices, settings: SamplingSettings) -> None:
        self._settings = settings
        self._lesions = [
            _images_by_lesion(np.flatnonzero(labels == label), groups)
            for label in range(labels.max() + 1)
        ]
        sizes = np.bincount(labels)
        shares = (sizes > 0) * sizes ** (1 - settings.balance)
        self._class_shares = shares / shares.sum()

    def draw(self, similarity: Floats, random: np.random.Generator, size: int = 0) -> Indices:
        """One batch of image indices, of the settings' size unless another is given."""
        size, per_class = size or self._settings.batch_size, self._settings.images_per_class
        classes = self._draw_classes(-(-size // per_class), similarity, random)
        counts = np.bincount(np.repeat(classes, per_class)[:size])
        batch = []
        for class_lesions, count in zip(self._lesions, counts, strict=False):
            distinct = random.choice(len(class_lesions), min(count, len(class_lesions)), False)
            batch += [random.choice(class_lesions[lesion]) for lesion in np.resize(distinct, count)]
        return np.array(batch)

    def _draw_classes(self, count: int, similarity: Floats, random: np.random.Generator) -> Indices:
        """Draw classes in pairs. The second may be one that the first is mistaken for."""
        # An adapted run may lack some classes, and have coarse labels beyond the last.
        labels = len(self._class_shares)
        confusion = np.pad(similarity + similarity.T, (0, 2))[:labels, :labels].astype(np.float64)
        confusion = (confusion + 1e-9) * (self._class_shares > 0)
        np.fill_diagonal(confusion, 0)
        classes = random.choice(len(confusion), count, p=self._class_shares)
        for second in range(1, count, 2):
            confused = confusion[classes[second - 1]]
            if random.random() < self._settings.similarity and confused.any():
                classes[second] = random.choice(len(confused), p=confused / confused.sum())
        return classes


def _images_by_lesion(images: Indices, groups: Indices) -> list[Indices]:
    ordered = images[np.argsort(groups[images], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(groups[ordered])) + 1)
