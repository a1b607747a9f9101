"""Batches that hold several lesions of each class drawn, and confused classes side by side.

Every class is drawn from the same mix of sources. Otherwise the camera would give the class away,
as one hospital's pictures are mostly nevi and another's mostly carcinomas.
"""

import numpy as np

from skinedge.artifacts.settings import SamplingSettings
from skinedge.statistics.classification import Floats, Indices

# How many times its natural share of a class a source may fill. More would repeat a few lesions
# until they were memorised.
_MOST_OVERSAMPLING = 5


class Sampler:
    def __init__(
        self, labels: Indices, groups: Indices, sources: Indices, settings: SamplingSettings
    ) -> None:
        self._settings = settings
        classes = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        self._lesions = [_images_by_lesion(images, groups) for images in classes]
        mix = np.sqrt(np.bincount(sources))
        self._cumulative_shares = [
            _cumulative_shares(sources[[each[0] for each in lesions]], mix)
            for lesions in self._lesions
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
        for label in np.flatnonzero(counts).tolist():
            lesions, count = self._lesions[label], counts[label]
            distinct = self._draw_lesions(label, min(count, len(lesions)), random)
            drawn = (lesions[distinct[turn % len(distinct)]] for turn in range(count))
            batch += [images[random.integers(len(images))] for images in drawn]
        return np.array(batch)

    def _draw_lesions(self, label: int, count: int, random: np.random.Generator) -> list[int]:
        """Without replacement. NumPy would sum every lesion's share again for each batch."""
        if (cumulative := self._cumulative_shares[label]) is None:
            return list(random.choice(len(self._lesions[label]), count, replace=False))
        drawn: dict[int, None] = {}
        while lacking := count - len(drawn):
            drawn |= dict.fromkeys(
                cumulative.searchsorted(random.random(lacking), "right").tolist()
            )
        return list(drawn)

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
    starts = np.flatnonzero(np.diff(groups[ordered])) + 1
    return np.split(ordered, starts) if len(images) else []


def _cumulative_shares(sources: Indices, mix: Floats) -> Floats | None:
    """Over the lesions of one class, whose chances make the sources come as in `mix`."""
    sizes = np.bincount(sources, minlength=len(mix))
    if np.count_nonzero(sizes) < 2:
        return None
    most = _MOST_OVERSAMPLING * sizes / len(sources)
    chances = np.minimum(mix / mix[sizes > 0].sum(), most)[sources] / sizes[sources]
    running: Floats = chances.cumsum()
    running /= running[-1]
    return running
