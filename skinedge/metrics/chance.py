"""Whether a model has learned anything. Parity cannot tell: a constant answer exports perfectly."""

import numpy as np

from skinedge.metrics.figures import Figures
from skinedge.metrics.scores import Floats, Indices


def chance_warning(
    labels: Indices, groups: Indices, probabilities: Floats, source: str, near: float = 0
) -> str:
    """A sentence if guessing is inside the 95% interval of balanced accuracy, or else nothing.

    Also if that is less than the share `near` of the way from guessing to no mistakes.
    """
    predicted, present = probabilities.argmax(axis=1), len(np.unique(labels))
    figure = Figures(labels, groups, probabilities.shape[1]).mean_sensitivity
    estimate = figure.estimate(predicted) if present > 1 else None
    guessing = 1 / max(present, 1)
    if estimate is None or (
        estimate.low > guessing and estimate.value - guessing > near * (1 - guessing)
    ):
        return ""
    how = "no" if estimate.low <= guessing else "hardly"
    constant = " It gives every image the same class." if len(np.unique(predicted)) == 1 else ""
    return (
        f"The model is {how} better than chance on {source}: its balanced accuracy is "
        f"{estimate.value:.0%} (95% interval {estimate.low:.0%} to {estimate.high:.0%}), "
        f"and guessing gives {guessing:.0%}.{constant}"
    )
