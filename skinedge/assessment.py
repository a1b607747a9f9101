"""Which pictures a model cannot assess, and the plain reason where there is one."""

import numpy as np
from numpy.typing import NDArray

from skinedge.classes import ClassTable
from skinedge.flag import FlagRule
from skinedge.images import Pixels
from skinedge.outputs import UNFAMILIARITY, Outputs

# In levels of 255. The Java library has the same rule.
_DARK, _BRIGHT = 65, 205
_FLAT, _SHARP = 16, 1.5


def refused(outputs: Outputs, limit: float | None) -> NDArray[np.bool_]:
    """For one image's outputs, or for each row of several. NaN is beyond any limit."""
    if limit is None:
        return np.zeros(outputs["probabilities"].shape[:-1], np.bool_)
    return ~(outputs[UNFAMILIARITY][..., 0].astype(np.float64) <= limit)


def flagged(
    outputs: Outputs, rule: FlagRule, classes: ClassTable, limit: float | None
) -> NDArray[np.intp]:
    """The flag as users get it: a refused picture counts, so that doubt never reassures."""
    return rule.flags(outputs["probabilities"], classes) | refused(outputs, limit)


def reason_for(pixels: Pixels) -> str:
    """What to tell the user of a model input that was refused. It takes no part in the decision."""
    brightness = pixels.mean()
    if brightness < _DARK:
        return "too dark"
    if brightness > _BRIGHT:
        return "overexposed"
    sums = pixels.sum(axis=2, dtype=np.int32)
    neighbours = sums[:-2, 1:-1] + sums[2:, 1:-1] + sums[1:-1, :-2] + sums[1:-1, 2:]
    laplacian = np.abs(4 * sums[1:-1, 1:-1] - neighbours).mean()
    if np.ptp(sums) > 3 * _FLAT and laplacian < 3 * _SHARP:
        return "blurred"
    return "unlike the training images"
