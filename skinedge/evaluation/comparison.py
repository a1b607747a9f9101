"""Two models' predictions for the same images, side by side, with paired intervals by lesion."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from skinedge.bench.testset import DataInfo, JudgingSet
from skinedge.bundle import Bundle
from skinedge.evaluation.predicted import Predicted
from skinedge.metrics.auc import Ranking, auc_gain
from skinedge.metrics.figures import Estimate, Figure, Figures
from skinedge.metrics.parity import holm
from skinedge.metrics.scores import Indices
from skinedge.outputs import Outputs
from skinedge.storage import Record

_LEVEL = 0.05
_TRADED = ("flag sensitivity", "flag specificity")


class Difference(Record):
    name: str
    first: float
    second: float
    gain: Estimate  # the second less the first, so it may be negative
    p_value: float  # two-sided
    lead: Literal["first", "second"] | None  # set if beyond chance, after Holm's correction


class SideBySide(Record):
    data: DataInfo
    figures: list[Difference]
    refused: tuple[float, float]  # the share of images that each cannot assess

    def conclusion(self, first: str, second: str) -> str:
        ours, theirs = (
            ", ".join(each.name for each in self.figures if each.lead == side)
            for side in ("first", "second")
        )
        if ours and theirs:
            return (
                f"Neither is better throughout: {first} leads in {ours}, and {second} in {theirs}."
            )
        if not (ours or theirs):
            lesions = f"{self.data.lesions:,} lesions"
            return f"Neither is shown to be better: on {lesions}, no difference is beyond chance."
        leader, leads, sign = (first, ours, -1) if ours else (second, theirs, 1)
        if behind := ", ".join(self._behind(sign)):
            return (
                f"Neither is shown to be better: {leader} leads in {leads}, but is behind in "
                f"{behind}."
            )
        return f"{leader} is better: it leads in {leads}, and is not shown to trail in any."

    def _behind(self, sign: int) -> Iterator[str]:
        """Without Holm's correction, which guards against a false lead but would hide harm.

        `sign` is that of a gain in the leader's favour.
        """
        # Any model can gain in one of the flag's figures, by moving its threshold.
        by_threshold = all(each.name in _TRADED for each in self.figures if each.lead)
        for each in self.figures:
            traded = by_threshold and each.name in _TRADED and sign * each.gain.value < 0
            if traded or max(sign * each.gain.low, sign * each.gain.high) < 0:
                yield each.name


class _Gain(NamedTuple):
    first: float
    second: float
    gain: Estimate
    p_value: float


def side_by_side(
    judged: JudgingSet, models: Sequence[tuple[Bundle, Outputs]], critical: Sequence[int]
) -> SideBySide:
    """`judged` has the classes that the two models share, which `critical` counts in."""
    first, second = (_Side(judged, bundle, outputs) for bundle, outputs in models)
    gains = {name: gain for name, gain in _gains(judged, first, second, critical) if gain}
    beyond_chance = holm({name: each.p_value for name, each in gains.items()}, _LEVEL)
    # For few lesions the interval is the more cautious, and a lead must not contradict it.
    beyond_chance &= {name for name, each in gains.items() if each.gain.low * each.gain.high > 0}
    leads = {name: "second" if gains[name].gain.value > 0 else "first" for name in beyond_chance}
    figures = [
        Difference.model_validate({"name": name, "lead": leads.get(name), **each._asdict()})
        for name, each in gains.items()
    ]
    refused = first.own.refused.mean(), second.own.refused.mean()
    return SideBySide(data=judged.info, figures=figures, refused=refused)


class _Side:
    """One model's predictions, in the shared classes."""

    def __init__(self, judged: JudgingSet, bundle: Bundle, outputs: Outputs) -> None:
        codes = [entry.code for entry in bundle.manifest.classes]
        shared = [entry.code for entry in judged.dataset.classes]
        self.own = Predicted.of(
            bundle.manifest, judged.dataset.for_classes(bundle.manifest.classes), outputs
        )
        self._columns = [codes.index(code) for code in shared]
        # A class that only this model has gets the number after the shared ones.
        numbers = np.array([[*shared, code].index(code) for code in codes])
        self.top = numbers[self.own.with_class.top]

    def ranking(self, index: int) -> Ranking:
        return self.own.class_ranking(self._columns[index])


def _gains(
    judged: JudgingSet, first: _Side, second: _Side, critical: Sequence[int]
) -> Iterator[tuple[str, _Gain | None]]:
    data, sides = judged.dataset, (first, second)
    classed = data.where(~data.coarse)
    figures = Figures(classed.labels, classed.groups, len(data.classes) + 1)
    yield "balanced accuracy", _of_share(figures.mean_sensitivity, first.top, second.top)
    yield "accuracy", _of_share(figures.accuracy, first.top, second.top)

    def of_auc(before: list[Ranking], after: list[Ranking]) -> _Gain | None:
        found = auc_gain(before, after, data.groups)
        return _Gain(*found) if found else None

    indices = range(len(data.classes))
    yield "mean AUC", of_auc(*([side.ranking(index) for index in indices] for side in sides))
    for index in critical:
        yield f"{data.classes[index].code} AUC", of_auc(*([side.ranking(index)] for side in sides))
    if None not in (first.own.threshold, second.own.threshold):
        of_flag, flags = first.own.flag_figures, [side.own.flags() for side in sides]
        yield "flag AUC", of_auc(*([side.own.flag_ranking()] for side in sides))
        yield "flag sensitivity", _of_share(of_flag.sensitivity, *flags)
        yield "flag specificity", _of_share(of_flag.specificity, *flags)


def _of_share(figure: Figure, first: Indices, second: Indices) -> _Gain | None:
    if not figure.measurable:
        return None
    loss, gain = figure.drop(first, second), figure.drop(second, first)
    interval = Estimate(
        value=gain.total, low=-loss.upper_bound(0.975), high=gain.upper_bound(0.975)
    )
    p_value = min(2 * loss.p_value(), 2 * gain.p_value(), 1)
    return _Gain(figure.value(first), figure.value(second), interval, p_value)
