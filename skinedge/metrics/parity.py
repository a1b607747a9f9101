"""The parity rule: does a bundle still find what the FP32 model finds?"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from skinedge.classes import ClassTable
from skinedge.metrics.bounds import LesionSum
from skinedge.metrics.figures import Figure, Figures, FlagFigures
from skinedge.metrics.scores import Indices
from skinedge.settings import ParitySettings
from skinedge.storage import Record

Verdict = Literal["PASS", "FAIL", "INCONCLUSIVE"]

_CONFIDENCE = 0.95
_GROWTHS = np.geomspace(1.02, 100, 256).tolist()


class Comparison(Record):
    """One figure of a bundle beside FP32's. All are shares from 0 to 1."""

    name: str
    gated: bool  # must pass for the bundle to pass; any figure can fail it
    margin: float
    verdict: Verdict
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
    """One figure to judge, and what the two models predict for its images."""

    figure: Figure
    reference: Indices
    candidate: Indices
    gate: Gate
    group: str | None = None


def gates(classes: ClassTable, settings: ParitySettings) -> dict[str, Gate]:
    """The margin of each figure that follows from a class table, by the figure's name."""
    return _class_gates(classes, settings) | _flag_gates(settings)


def class_rules(
    reference: Indices,
    candidate: Indices,
    labels: Indices,
    groups: Indices,
    classes: ClassTable,
    settings: ParitySettings,
) -> dict[str, Rule]:
    """From two models' top classes for the same images."""
    of = Figures(labels, groups, len(classes))
    figures = of.accuracy, of.mean_sensitivity, of.mean_specificity, *of.sensitivities
    return _rules(figures, reference, candidate, _class_gates(classes, settings))


def flag_rules(
    reference: Indices,
    candidate: Indices,
    malignancy: Indices,
    groups: Indices,
    settings: ParitySettings,
) -> dict[str, Rule]:
    """From two models' flags for the same images."""
    of = FlagFigures(malignancy, groups)
    return _rules((of.sensitivity, of.specificity), reference, candidate, _flag_gates(settings))


def compare(rules: Mapping[str, Rule]) -> list[Comparison]:
    """Judge the figures together, since each is one more chance to fail by luck."""
    drops = {
        name: rule.figure.drop(rule.reference, rule.candidate)
        for name, rule in rules.items()
        if rule.figure.measurable
    }
    p_values = {name: drop.p_value() for name, drop in drops.items()}
    beyond_chance = _beyond_chance(p_values, {name for name in rules if rules[name].group})
    whole_set = sum(not rules[name].group for name in drops)

    comparisons = []
    for name, (figure, reference, candidate, (points, gated), group) in rules.items():
        margin = points / 100
        if name not in drops:
            comparisons.append(_without_images(name, gated, margin))
            continue
        drop, bound = drops[name], drops[name].upper_bound(_CONFIDENCE)
        verdict = _verdict(drop.total, bound, margin, name in beyond_chance)
        unsettled = gated and verdict == "INCONCLUSIVE"
        comparisons.append(
            Comparison(
                name=name,
                gated=gated,
                margin=margin,
                verdict=verdict,
                reference=figure.value(reference),
                value=figure.value(candidate),
                drop=drop.total,
                bound=bound,
                p_value=p_values[name],
                more_lesions=_more_lesions(drop, margin, whole_set) if unsettled else None,
                group=group,
            )
        )
    return comparisons


def regated(comparisons: Sequence[Comparison], gates: Mapping[str, Gate]) -> list[Comparison]:
    """The same evidence under other margins. A drop and its bound do not depend on the margin."""
    p_values = {each.name: each.p_value for each in comparisons if each.p_value is not None}
    beyond_chance = _beyond_chance(p_values, {each.name for each in comparisons if each.group})

    def decided(old: Comparison) -> Comparison:
        gate = gates.get(old.name)
        margin, gated = (gate.points / 100, gate.gated) if gate else (old.margin, old.gated)
        if old.drop is None or old.bound is None:
            return _without_images(old.name, gated, margin)
        verdict = _verdict(old.drop, old.bound, margin, old.name in beyond_chance)
        new = old.model_copy(update={"margin": margin, "gated": gated, "verdict": verdict})
        return old if new == old else new.model_copy(update={"more_lesions": None})

    return list(map(decided, comparisons))


def overall_verdict(comparisons: Sequence[Comparison]) -> Verdict:
    if any(each.verdict == "FAIL" for each in comparisons):
        return "FAIL"
    proven = all(each.verdict == "PASS" for each in comparisons if each.gated)
    return "PASS" if proven else "INCONCLUSIVE"


def holm(p_values: dict[str, float], level: float) -> set[str]:
    """The names that stay significant after Holm's correction for their number."""
    significant: set[str] = set()
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > level / (len(p_values) - len(significant)):
            break
        significant.add(name)
    return significant


def _beyond_chance(p_values: dict[str, float], of_groups: set[str]) -> set[str]:
    """Groups are corrected apart, so that having many cannot hide a drop in the whole set."""
    families = (p_values.keys() - of_groups, p_values.keys() & of_groups)
    found = (holm({name: p_values[name] for name in each}, 1 - _CONFIDENCE) for each in families)
    return set().union(*found)


def _verdict(drop: float, bound: float, margin: float, beyond_chance: bool) -> Verdict:
    if drop > margin and beyond_chance:
        return "FAIL"
    return "PASS" if bound < margin else "INCONCLUSIVE"


def _rules(
    figures: Sequence[Figure], reference: Indices, candidate: Indices, gates: Mapping[str, Gate]
) -> dict[str, Rule]:
    named = zip(gates.items(), figures, strict=True)
    return {name: Rule(figure, reference, candidate, gate) for (name, gate), figure in named}


def _class_gates(classes: ClassTable, settings: ParitySettings) -> dict[str, Gate]:
    found = {
        "accuracy": Gate(settings.accuracy),
        "mean sensitivity": Gate(settings.mean_sensitivity),
        "mean specificity": Gate(_mean_specificity_points(classes, settings)),
    }
    critical = settings.critical_indices(classes)
    for index, entry in enumerate(classes):
        name = f"{entry.code} sensitivity"
        # A class called "flag" or "mean" must not take another figure's place.
        name = f"class {name}" if entry.code in ("flag", "mean") else name
        found[name] = Gate(settings.class_sensitivity, gated=index in critical)
    return found


def _flag_gates(settings: ParitySettings) -> dict[str, Gate]:
    return {
        "flag sensitivity": Gate(settings.flag_sensitivity),
        "flag specificity": Gate(settings.flag_specificity),
    }


def _mean_specificity_points(classes: ClassTable, settings: ParitySettings) -> float:
    """The built-in margins are a quarter of mean sensitivity's, which suits many classes.

    With two, the two means are one number, so they get one margin unless the user set another.
    """
    built_in = ParitySettings().mean_specificity, settings.mean_sensitivity / 4
    one_figure = len(classes) == 2 and settings.mean_specificity in built_in
    return settings.mean_sensitivity if one_figure else settings.mean_specificity


def _more_lesions(drop: LesionSum, margin: float, figure_count: int) -> int | None:
    """If further lesions behave like these. None when the drop is too near its margin to settle."""

    def settled(growth: float) -> bool:
        if drop.total > margin:
            return drop.p_value(growth=growth) <= (1 - _CONFIDENCE) / figure_count
        return drop.upper_bound(_CONFIDENCE, growth=growth) < margin

    first = bisect_left(_GROWTHS, True, key=settled)
    return math.ceil((_GROWTHS[first] - 1) * drop.lesions) if first < len(_GROWTHS) else None


def _without_images(name: str, gated: bool, margin: float) -> Comparison:
    if_none_differ = math.ceil(NormalDist().inv_cdf(_CONFIDENCE) ** 2 * (1 / margin - 1))
    return Comparison(
        name=name,
        gated=gated,
        margin=margin,
        verdict="INCONCLUSIVE",
        more_lesions=if_none_differ if gated else None,
    )
