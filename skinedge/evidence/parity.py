"""The parity rule: does a bundle still find what the FP32 model finds?"""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from skinedge.artifacts.classes import ClassTable
from skinedge.artifacts.settings import ParitySettings
from skinedge.evidence.figures import CLASS_FIGURES, FIGURES, Figure
from skinedge.statistics.bounds import LesionSum, lesions_to_prove
from skinedge.statistics.shares import Share
from skinedge.statistics.significance import holm
from skinedge.support.records import Record

Verdict = Literal["PASS", "FAIL", "INCONCLUSIVE"]

_CONFIDENCE = 0.95
_GROWTHS = np.geomspace(1.02, 100, 256).tolist()


class Comparison(Record):
    """One figure of a bundle beside FP32's. All are shares from 0 to 1."""

    name: str
    gated: bool  # must pass for the bundle to pass; any figure can fail it
    margin: float
    verdict: Verdict = "INCONCLUSIVE"
    reference: float | None = None
    value: float | None = None
    drop: float | None = None
    bound: float | None = None
    p_value: float | None = None
    more_lesions: int | None = None  # roughly, to settle an inconclusive gated figure
    group: str | None = None  # such as "sex female", for a figure of only those images


class Gate(NamedTuple):
    points: float  # the margin
    gated: bool = True


class Rule(NamedTuple):
    """One figure of two models, which is None where there are no images for it."""

    reference: Share | None
    candidate: Share | None
    gate: Gate
    group: str | None = None


def gates(classes: ClassTable, settings: ParitySettings) -> dict[Figure, Gate]:
    found, critical = {}, settings.critical_indices(classes)
    for key, points in settings.margins(classes).items():
        if key in FIGURES:
            found[FIGURES[key]] = Gate(points)
        for index in range(len(classes)) if key.startswith("class_") else ():
            figure = CLASS_FIGURES[key.removeprefix("class_")].of_class(classes, index)
            found[figure] = Gate(points, gated=index in critical)
    return found


def compare(rules: Mapping[str, Rule]) -> list[Comparison]:
    """Judge the figures together, since each is one more chance to fail by luck."""
    drops = {name: old.drop_to(new) for name, (old, new, *_) in rules.items() if old and new}
    comparisons = []
    for name, (reference, candidate, (points, gated), group) in rules.items():
        facts = {}
        if reference and candidate:
            facts = {"reference": reference.value, "value": candidate.value}
            facts |= {"drop": drops[name].total, "p_value": drops[name].p_value()}
            facts |= {"bound": drops[name].upper_bound(_CONFIDENCE)}
        found = Comparison(name=name, gated=gated, margin=points / 100, group=group)
        comparisons.append(found.model_copy(update=facts))
    count = sum(not rules[name].group for name in drops)
    return [
        c.model_copy(update={"more_lesions": _more_lesions(drops.get(c.name), c.margin, count)})
        if c.gated and c.verdict == "INCONCLUSIVE"
        else c
        for c in _decided(comparisons)
    ]


def regated(comparisons: Sequence[Comparison], gates: Mapping[Figure, Gate]) -> list[Comparison]:
    """The same evidence under other margins. A drop and its bound do not depend on the margin."""
    new = {f.title: {"margin": g.points / 100, "gated": g.gated} for f, g in gates.items()}
    decided = _decided([each.model_copy(update=new.get(each.name)) for each in comparisons])
    return [
        old if now == old else now.model_copy(update={"more_lesions": None})
        for old, now in zip(comparisons, decided, strict=True)
    ]


class _Judged(Protocol):
    @property
    def gated(self) -> bool: ...

    @property
    def verdict(self) -> Verdict: ...


def worst(verdicts: Collection[str]) -> Verdict:
    return "FAIL" if "FAIL" in verdicts else "PASS" if set(verdicts) <= {"PASS"} else "INCONCLUSIVE"


def overall_verdict(comparisons: Sequence[_Judged]) -> Verdict:
    return worst([each.verdict for each in comparisons if each.gated or each.verdict == "FAIL"])


def _decided(comparisons: Sequence[Comparison]) -> Iterator[Comparison]:
    # Subgroups are corrected apart, so that having many cannot hide a drop in the whole set.
    families: dict[bool, dict[str, float]] = {True: {}, False: {}}
    for each in comparisons:
        if each.p_value is not None:
            families[bool(each.group)][each.name] = each.p_value
    beyond_chance = holm(families[True]) | holm(families[False])
    for each in comparisons:
        verdict = "PASS" if each.bound is not None and each.bound < each.margin else "INCONCLUSIVE"
        fails = (each.drop or 0) > each.margin and each.name in beyond_chance
        yield each.model_copy(update={"verdict": "FAIL" if fails else verdict})


def _more_lesions(drop: LesionSum | None, margin: float, figure_count: int) -> int | None:
    """If further lesions behave like these. None when the drop is too near its margin to settle."""
    if drop is None:  # so suppose that no answer differs
        return lesions_to_prove(margin)

    def settled(growth: float) -> bool:
        if drop.total > margin:
            return drop.p_value(growth=growth) <= (1 - _CONFIDENCE) / figure_count
        return drop.upper_bound(_CONFIDENCE, growth=growth) < margin

    first = bisect_left(_GROWTHS, True, key=settled)
    return math.ceil((_GROWTHS[first] - 1) * drop.lesions) if first < len(_GROWTHS) else None
