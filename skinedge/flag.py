"""The flag: one yes or no for each image, from the summed probability of the malignant classes."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from skinedge.classes import ClassTable, suggests_cancer
from skinedge.console import some_of, warn
from skinedge.storage import Record

DEFAULT_SENSITIVITY = 0.95
# The malignancy of an image that is neither a hit nor a false alarm, whatever the flag says.
UNKNOWN = 2


class FlagRule(Record):
    threshold: float = Field(ge=0, le=1)  # an image is flagged at this or above
    sensitivity: float = Field(gt=0, le=1)  # which it was chosen to reach on validation

    def flags(self, probabilities: NDArray[np.floating], classes: ClassTable) -> NDArray[np.intp]:
        """1 for each image that is flagged, and 0 for the others."""
        return (malignant_probability(probabilities, classes) >= self.threshold).astype(np.intp)


def malignancy(classes: ClassTable) -> NDArray[np.intp]:
    """For each class, 0 if it is benign, 1 if it is malignant, and otherwise `UNKNOWN`."""
    return np.array([UNKNOWN if c.malignant is None else c.malignant for c in classes], np.intp)


def malignant_probability(
    probabilities: NDArray[np.floating], classes: ClassTable
) -> NDArray[np.float64]:
    """Doubt is not benign, so a class of unknown malignancy counts too."""
    counted = [entry.malignant is not False for entry in classes]
    return np.asarray(probabilities[..., counted].sum(axis=-1, dtype=np.float64))


def warn_of_blind_spots(classes: ClassTable) -> None:
    """Say where a model's malignant probability cannot be taken at its word."""
    if not any(entry.malignant for entry in classes):
        warn(
            "No class of this model is known to be malignant, so the malignant probability is "
            "empty and nothing is flagged. Train with --map, or with a class table in --config."
        )
    if missed := [c.code for c in classes if c.malignant is False and suggests_cancer(c.code)]:
        warn(
            f"This model counts {some_of(map(repr, missed))} as benign, though the name suggests "
            "a cancer. Unless that was meant, train it again."
        )


def choose_flag(
    labels: NDArray[np.intp],
    probabilities: NDArray[np.floating],
    classes: ClassTable,
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> FlagRule | None:
    """The rule with the fewest false alarms that reaches `sensitivity`.

    None unless the images are of both kinds.
    """
    scores = malignant_probability(probabilities, classes)
    truth = malignancy(classes)[labels]
    benign, malignant = truth == 0, truth == 1
    if not (benign.any() and malignant.any()):
        return None
    needed = max(math.ceil(round(sensitivity * malignant.sum(), 9)), 1)
    highest = np.sort(scores[malignant])[-needed]
    # Going halfway to the next benign image costs nothing, and leaves room for rounding.
    next_benign = scores[benign & (scores < highest)].max(initial=0)
    return FlagRule(threshold=min((highest + next_benign) / 2, 1), sensitivity=sensitivity)
