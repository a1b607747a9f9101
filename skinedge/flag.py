"""The flag: one yes or no for each image, from the summed probability of the malignant classes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from skinedge.classes import ClassTable, suggests_cancer
from skinedge.console import some_of, warn
from skinedge.errors import InputError
from skinedge.storage import Record

DEFAULT_SENSITIVITY = 0.95
# The malignancy of an image that is neither a hit nor a false alarm, whatever the flag says.
UNKNOWN = 2
# A part with fewer malignant lesions would let a single odd one set everyone's threshold.
_FEWEST_LESIONS_OF_A_PART = 20


class FlagRule(Record):
    threshold: float = Field(ge=0, le=1)  # an image is flagged at this or above
    sensitivity: float = Field(gt=0, le=1)  # which it was chosen to reach on validation
    confidence: float | None = Field(default=None, gt=0, lt=1)  # of reaching that on new lesions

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


class FlagValidation(NamedTuple):
    """Validation images, from which a threshold is chosen."""

    malignant: NDArray[np.float64]  # each one's malignant probability
    truth: NDArray[np.intp]  # its malignancy
    groups: NDArray[np.intp]
    parts: Sequence[NDArray[np.bool_]] = ()  # sets of them that must each reach the sensitivity

    @property
    def malignant_lesions(self) -> int:
        return len(np.unique(self.groups[self.truth == 1]))

    def choose(
        self, sensitivity: float = DEFAULT_SENSITIVITY, confidence: float | None = None
    ) -> FlagRule | None:
        """The rule with the fewest false alarms that reaches `sensitivity`, in all and in parts.

        None unless the images are of both kinds.
        """
        benign, malignant = (self.malignant[self.truth == side] for side in (0, 1))
        if not (len(benign) and len(malignant)):
            return None
        highest = self._highest_threshold(sensitivity, confidence)
        for part in self._large_parts():
            try:
                own = part._highest_threshold(sensitivity, confidence)
            except InputError:  # it is too small for that confidence, so it must miss none
                own = part._highest_threshold(1, None)
            highest = min(highest, own)
        # Going halfway to the next benign image costs nothing, and leaves room for rounding.
        threshold = min((highest + benign[benign < highest].max(initial=0)) / 2, 1)
        return FlagRule(threshold=threshold, sensitivity=sensitivity, confidence=confidence)

    def _large_parts(self) -> list["FlagValidation"]:
        parts = (
            FlagValidation(self.malignant[m], self.truth[m], self.groups[m]) for m in self.parts
        )
        return [each for each in parts if each.malignant_lesions >= _FEWEST_LESIONS_OF_A_PART]

    def _highest_threshold(self, sensitivity: float, confidence: float | None) -> float:
        share = sensitivity if confidence is None else self._share_to_find(sensitivity, confidence)
        scores = np.sort(self.malignant[self.truth == 1])
        return float(scores[-max(math.ceil(round(share * len(scores), 9)), 1)])

    def _share_to_find(self, sensitivity: float, confidence: float) -> float:
        """Wilks's tolerance limit, for Kish's effective number of lesions.

        A threshold that misses k of n lesions is too high only if at most k of them fell among
        the lowest 1 - `sensitivity` of all scores, and that chance is binomial.
        """
        if sensitivity == 1:
            raise InputError("No threshold is sure to find every cancer. Ask for less than 1.")
        sizes = np.bincount(self.groups[self.truth == 1])
        count = int(sizes.sum() ** 2 // np.square(sizes).sum())
        misses = np.arange(count)
        steps = np.log((count - misses) / (misses + 1) * (1 - sensitivity) / sensitivity)
        chances = np.exp(count * math.log(sensitivity) + np.r_[0, steps].cumsum())
        allowed = int((chances.cumsum() <= 1 - confidence).sum()) - 1
        if allowed < 0:
            needed = math.ceil(math.log(1 - confidence, sensitivity))
            raise InputError(
                f"Validation has too few malignant lesions to reach {sensitivity:.0%} with "
                f"{confidence:.0%} confidence. That takes {needed} independent ones, and its "
                f"{self.malignant_lesions} are worth {count}. Add data, raise split.validation, "
                "or ask for less."
            )
        return 1 - allowed / count
