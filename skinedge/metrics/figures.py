"""Accuracy, sensitivity and specificity, each written as one minus a cost for every image.

In that form one method gives both an interval for a model and a bound on a drop between two.
"""

from dataclasses import dataclass

import numpy as np

from skinedge.metrics.bounds import LesionSum
from skinedge.metrics.scores import Floats, Indices
from skinedge.storage import Record

_ROUNDING = 1e-12


class Estimate(Record):
    """A share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Figure:
    costs: Floats  # of each true class (row) being given each prediction (column)
    labels: Indices
    groups: Indices

    @property
    def measurable(self) -> bool:
        return bool(self._reach.any())

    def value(self, predicted: Indices) -> float:
        return max(1 - float(self._costs_of(predicted).sum()), 0)

    def estimate(self, predicted: Indices) -> Estimate | None:
        if not self.measurable:
            return None
        costs, value = self._costs_of(predicted), self.value(predicted)
        errors, successes = self._sum(costs), self._sum(self._reach - costs)
        low = value - (errors.upper_bound(0.975) - errors.total)
        high = value + (successes.upper_bound(0.975) - successes.total)
        return Estimate(value=value, low=max(min(low, value), 0), high=min(max(high, value), 1))

    def drop(self, reference: Indices, candidate: Indices) -> LesionSum:
        return self._sum(self._costs_of(candidate) - self._costs_of(reference))

    @property
    def _reach(self) -> Floats:
        return np.asarray(self.costs.max(axis=1)[self.labels])

    def _costs_of(self, predicted: Indices) -> Floats:
        return self.costs[self.labels, predicted]

    def _sum(self, terms: Floats) -> LesionSum:
        return LesionSum(terms, self._reach, self.labels, self.groups)


class Figures:
    """The figures of one labelled set. Means are over the classes that it can judge."""

    def __init__(self, labels: Indices, groups: Indices, class_count: int) -> None:
        positives = np.bincount(labels, minlength=class_count)
        negatives = len(labels) - positives
        wrong, one_class = 1 - np.eye(class_count), np.eye(class_count)
        misses = wrong / np.maximum(positives, 1)[:, None]
        false_alarms = wrong / np.maximum(negatives, 1)

        def figure(costs: Floats) -> Figure:
            return Figure(costs, labels, groups)

        self.accuracy = figure(wrong / max(len(labels), 1))
        self.mean_sensitivity = figure(misses / (np.count_nonzero(positives) or 1))
        self.mean_specificity = figure(false_alarms / (np.count_nonzero(negatives) or 1))
        self.sensitivities = [figure(misses * only[:, None]) for only in one_class]
        self.specificities = [figure(false_alarms * only) for only in one_class]


class FlagFigures:
    """The figures of the flag, which predicts 1 for flagged and 0 for not.

    An image whose `malignancy` is unknown counts towards neither.
    """

    def __init__(self, malignancy: Indices, groups: Indices) -> None:
        self.specificity, self.sensitivity, _ = Figures(malignancy, groups, 3).sensitivities


def predictive_values(
    sensitivity: Estimate | None, specificity: Estimate | None, prevalence: float
) -> tuple[Estimate | None, Estimate | None]:
    """The positive and the negative one, by Bayes' rule. None for an answer that is never given.

    Each limit takes both figures at their own limits, so the intervals err on the wide side.
    """
    if sensitivity is None or specificity is None:
        return None, None

    def worth(right: Estimate, of_others: Estimate, share: float) -> Estimate | None:
        def at(key: str) -> float:
            true, false = share * getattr(right, key), (1 - share) * (1 - getattr(of_others, key))
            return float(true / (true + false)) if true else 0.0

        never_given = right.value < _ROUNDING and of_others.value > 1 - _ROUNDING
        return None if never_given else Estimate(value=at("value"), low=at("low"), high=at("high"))

    positive = worth(sensitivity, specificity, prevalence)
    return positive, worth(specificity, sensitivity, 1 - prevalence)
