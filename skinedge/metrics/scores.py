"""Classification scores. A score that the data cannot give is NaN."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]


def confusion_matrix(labels: Indices, probabilities: Floats) -> Indices:
    """Rows are true classes, columns the likeliest ones."""
    class_count = probabilities.shape[1]
    cells = np.bincount(
        labels * class_count + probabilities.argmax(axis=1), minlength=class_count**2
    )
    return cells.reshape(class_count, class_count)


def accuracy(confusion: Indices) -> float:
    return float(confusion.trace() / confusion.sum())


def balanced_accuracy(confusion: Indices) -> float:
    """Mean sensitivity over the classes that have images."""
    totals = confusion.sum(axis=1)
    return float((confusion.diagonal()[totals > 0] / totals[totals > 0]).mean())


def roc_auc(positive: NDArray[np.bool_], scores: Floats) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    if positive.all() or not positive.any():
        return float("nan")
    return float(placements(scores[positive], scores[~positive]).mean())


def placements(scores: Floats, others: Floats) -> Floats:
    """The share of `others` that each score is above, with ties counting half."""
    others = np.sort(others)
    below = np.searchsorted(others, scores, side="left")
    not_above = np.searchsorted(others, scores, side="right")
    return (below + not_above) / (2 * len(others))


def class_aucs(labels: Indices, probabilities: Floats) -> list[float]:
    """Each class against the rest."""
    return [roc_auc(labels == index, column) for index, column in enumerate(probabilities.T)]


def mean_auc(labels: Indices, probabilities: Floats) -> float:
    return _mean_of_known(class_aucs(labels, probabilities))


def average_precision(positive: NDArray[np.bool_], scores: Floats) -> float:
    """The mean, over the positives, of the precision with the threshold at that one's score."""
    if positive.all() or not positive.any():
        return float("nan")
    hits, flagged = (
        len(side) - np.searchsorted(np.sort(side), scores[positive])
        for side in (scores[positive], scores)
    )
    return float((hits / flagged).mean())


def mean_average_precision(labels: Indices, probabilities: Floats) -> float:
    """Of each class against the rest."""
    columns = enumerate(probabilities.T)
    return _mean_of_known([average_precision(labels == index, each) for index, each in columns])


def log_of(probabilities: Floats) -> Floats:
    """Finite even where a probability has rounded to zero."""
    logs: Floats = np.log(probabilities.astype(np.float64).clip(min=1e-30))
    return logs


def log_loss(labels: Indices, probabilities: Floats) -> float:
    return -float(log_of(probabilities)[np.arange(len(labels)), labels].mean())


def agreement(first: Floats, second: Floats) -> float:
    """The share of images for which two sets of probabilities have the same top class."""
    return float((first.argmax(axis=1) == second.argmax(axis=1)).mean())


def divergence(reference: Floats, candidate: Floats) -> float:
    """Mean Kullback-Leibler divergence of `candidate` from `reference`, in nats."""
    terms = reference * (log_of(reference) - log_of(candidate))
    return max(float(terms.sum(axis=1).mean()), 0)


def _mean_of_known(scores: list[float]) -> float:
    known = [score for score in scores if not np.isnan(score)]
    return float(np.mean(known)) if known else float("nan")
