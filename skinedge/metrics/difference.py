"""Whether one way of training beats another, given a few seeds of each on the same images."""

import numpy as np

from skinedge.metrics.figures import Estimate
from skinedge.metrics.scores import Floats, Indices

_DRAWS = 2000


def balanced_accuracy_gain(
    labels: Indices, groups: Indices, baseline: Indices, candidate: Indices
) -> Estimate:
    """`baseline` and `candidate` hold a row of predictions for each seed.

    The interval is a bootstrap over both the lesions, which the two share, and the seeds. It gives
    lesions random weights rather than drawing them, so that no rare class is ever left empty.
    """
    random = np.random.default_rng(0)
    members = (labels[:, None] == np.unique(labels)).astype(float)
    right = [predicted == labels for predicted in (baseline, candidate)]

    def gain(weights: Floats, seeds: list[Indices]) -> float:
        before, after = (each[rows].mean(axis=0) for each, rows in zip(right, seeds, strict=True))
        return float(((weights * (after - before)) @ members / (weights @ members)).mean())

    gains = [
        gain(
            random.exponential(size=groups.max() + 1)[groups],
            [random.integers(len(each), size=len(each)) for each in right],
        )
        for _ in range(_DRAWS)
    ]
    low, high = np.quantile(gains, [0.025, 0.975]).tolist()
    value = gain(np.ones(len(labels)), [np.arange(len(each)) for each in right])
    return Estimate(value=value, low=low, high=high)
