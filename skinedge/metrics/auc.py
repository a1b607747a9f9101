"""An interval for the area under the ROC curve, with the lesion as the sampling unit.

It is a score interval, so it has a width even where the AUC is 1: it holds each AUC within 1.96
of its own standard errors of the one that was seen. That error is Hanley and McNeil's in
Newcombe's symmetric form, for the number of lesions on each side. Where DeLong's variance, summed
by lesion as Obuchowski does, is the larger, the error grows by their ratio.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from skinedge.metrics.figures import Estimate
from skinedge.metrics.scores import Floats, Indices, placements

# The images that count, those that should score high, and the scores.
Ranking = tuple[NDArray[np.bool_], NDArray[np.bool_], Floats]

_Z = NormalDist().inv_cdf(0.975)
_CANDIDATES = np.linspace(0, 1, 10_001)


def auc_estimate(positive: NDArray[np.bool_], scores: Floats, groups: Indices) -> Estimate | None:
    """None unless there are images of both kinds."""
    if positive.all() or not positive.any():
        return None
    value, influence = _with_influence(positive, scores)
    seen = np.square(np.bincount(groups, influence)).sum()

    aucs = np.r_[_CANDIDATES, value]
    variances = _variance(aucs, len(set(groups[positive])), len(set(groups[~positive])))
    if seen > variances[-1] > 0:
        variances *= seen / variances[-1]
    inside = aucs[np.square(aucs - value) <= _Z**2 * variances]
    return Estimate(value=value, low=float(inside.min()), high=float(inside.max()))


def auc_gain(
    before: Sequence[Ranking], after: Sequence[Ranking], groups: Indices
) -> tuple[float, float, Estimate, float] | None:
    """Two models' mean AUCs, the second's gain and its p-value, by DeLong's paired test."""
    pairs = [
        (old, new)
        for old, new in zip(before, after, strict=True)
        if len(np.unique(old[1][old[0]])) == 2
    ]
    if not pairs:
        return None
    aucs, influences = np.zeros(2), np.zeros((2, len(groups)))
    for pair in pairs:
        for side, (counted, positive, scores) in enumerate(pair):
            value, influence = _with_influence(positive[counted], scores[counted])
            aucs[side] += value / len(pairs)
            influences[side, counted] += influence / len(pairs)
    gain = float(aucs[1] - aucs[0])
    error = math.sqrt(np.square(np.bincount(groups, influences[1] - influences[0])).sum())
    p_value = 2 * NormalDist().cdf(-abs(gain) / error) if error else float(gain == 0)
    interval = Estimate(value=gain, low=gain - _Z * error, high=gain + _Z * error)
    return float(aucs[0]), float(aucs[1]), interval, p_value


def mean_estimate(estimates: Sequence[Estimate]) -> Estimate | None:
    """The interval is that of figures which err together, and so errs on the wide side."""
    if not estimates:
        return None
    value, low, high = (
        math.fsum(getattr(each, key) for each in estimates) / len(estimates)
        for key in ("value", "low", "high")
    )
    return Estimate(value=value, low=low, high=high)


def _with_influence(positive: NDArray[np.bool_], scores: Floats) -> tuple[float, Floats]:
    """The AUC, and each image's part in its error."""
    of_positives = placements(scores[positive], scores[~positive])
    of_negatives = 1 - placements(scores[~positive], scores[positive])
    value, influence = float(of_positives.mean()), np.empty(len(scores))
    influence[positive] = (of_positives - value) / len(of_positives)
    influence[~positive] = (of_negatives - value) / len(of_negatives)
    return value, influence


def _variance(auc: Floats, positives: int, negatives: int) -> Floats:
    shared = ((positives + negatives) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return auc * (1 - auc) * (1 + shared) / (positives * negatives)
