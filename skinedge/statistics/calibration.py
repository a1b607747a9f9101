"""Whether 80% means right four times in five, and the temperature that makes it so."""

import numpy as np
from numpy.typing import NDArray

from skinedge.statistics.classification import Floats, Indices, log_of
from skinedge.support.records import Record

_BINS = 10
# Where validation has no mistakes, the best temperature would be zero.
_COLDEST, _HOTTEST = 0.25, 16.0


class Bin(Record):
    confidence: float
    accuracy: float
    images: int


class Reliability(Record):
    error: float  # the expected calibration error of the top class
    bins: list[Bin]  # those that hold an image


def reliability(labels: Indices, probabilities: Floats) -> Reliability:
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    places = np.digitize(confidence, np.linspace(0, 1, _BINS + 1)[1:-1], right=True)
    bins = [
        Bin(
            confidence=float(confidence[members].mean()),
            accuracy=float(right[members].mean()),
            images=int(members.sum()),
        )
        for members in (places == place for place in np.unique(places))
    ]
    error = sum(each.images * abs(each.confidence - each.accuracy) for each in bins) / len(labels)
    return Reliability(error=error, bins=bins)


def tempered(probabilities: Floats, temperature: float) -> Floats:
    """What the softmax would have given for logits divided by `temperature`."""
    return softmax(log_of(probabilities) / temperature)


def fit_temperature(labels: Indices | NDArray[np.bool_], probabilities: Floats) -> float:
    """The one with the least log loss, found by bisecting on that loss's slope.

    `labels` may also be a row for each image, which marks the classes that it may be of.
    """
    logits, low, high = log_of(probabilities), _COLDEST, _HOTTEST
    possible = labels if labels.ndim == 2 else labels[:, None] == np.arange(logits.shape[1])
    possible_logits = np.where(possible, logits, -np.inf)
    for _ in range(30):
        middle = (low + high) / 2
        excess = softmax(logits / middle) - softmax(possible_logits / middle)
        overconfident = (excess * logits).sum() > 0
        low, high = (middle, high) if overconfident else (low, middle)
    return middle


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
