"""The fitness rule: is a model good enough on this data, whatever it was exported from?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skinedge.artifacts.classes import ClassTable, class_indices
from skinedge.artifacts.settings import Standards
from skinedge.data.dataset import Dataset
from skinedge.data.subgroups import column_called, large_subgroups, subgroups
from skinedge.evidence.figures import CLASS_FIGURES, FIGURES, Figure, Statistic
from skinedge.evidence.parity import Verdict, overall_verdict
from skinedge.evidence.predicted import Predicted
from skinedge.evidence.testset import JudgingSet
from skinedge.statistics.classification import Mask
from skinedge.statistics.significance import clearly_above_chance
from skinedge.support.errors import InputError
from skinedge.support.records import Record

_CONFIDENCE = 0.95
_USELESS = (("flag_specificity", 0), ("cannot_assess", 1))
# In percent. A user's own are laid over these, and 0 switches one off.
_DEFAULTS = {
    "flag_sensitivity": 90,
    "class_flag_sensitivity": 85,
    "flag_specificity": 20,
    "cannot_assess": 10,
}


class Requirement(Record):
    """One figure against its limit. All are shares from 0 to 1."""

    name: str
    gated: bool  # must pass for the model to pass; any figure can fail it
    limit: float
    at_most: bool  # or else the limit is a minimum
    verdict: Verdict
    value: float | None = None
    bound: float | None = None  # one-sided, towards the limit

    @property
    def missed(self) -> bool:
        if self.value is None:
            return False
        return self.value > self.limit if self.at_most else self.value < self.limit


class Fitness(Record):
    verdict: Verdict
    figures: list[Requirement]


class _Wanted(NamedTuple):
    figure: Figure
    answers: Predicted
    percent: float
    gated: bool = True


def judge_fitness(answers: Predicted, judged: JudgingSet, standards: Standards) -> Fitness:
    """`answers` are for the images of `judged` that the model has not seen."""
    wanted = {}
    for part, each in (*_by_default(answers, judged, standards), *_own(answers, judged, standards)):
        wanted[each.figure.title + f" for {part}" * bool(part)] = each
    found = {
        name: each.figure.compute(each.answers) for name, each in wanted.items() if each.percent
    }
    # Each figure is one more chance to fail by luck. Subgroups are corrected apart, as in parity.
    counts = Counter(wanted[name].answers is answers for name in found if found[name] is not None)
    figures = [
        _held_to(name, statistic, wanted[name], counts[wanted[name].answers is answers])
        for name, statistic in found.items()
        if statistic is not None or wanted[name].gated
    ]
    return Fitness(verdict=overall_verdict(figures) if figures else "INCONCLUSIVE", figures=figures)


def require_known_figures(minimums: Mapping[str, Any], place: str = "fitness") -> None:
    known = [*FIGURES, *(f"class_{key}" for key in CLASS_FIGURES)]
    for key, value in minimums.items():
        if isinstance(value, Mapping):
            require_known_figures(value, f"{place}.{key}")
        elif key not in (CLASS_FIGURES if place.startswith("fitness.class") else known):
            choices = CLASS_FIGURES if place.startswith("fitness.class") else known
            raise InputError(f"{place}.{key} is no figure. Choose from {', '.join(choices)}.")
        elif 0 < value < 1:
            raise InputError(f"{place}.{key} is in percent. Give {100 * value:g}, not {value:g}.")


def _by_default(
    answers: Predicted, judged: JudgingSet, standards: Standards
) -> Iterator[tuple[str, _Wanted]]:
    """Only the whole set and the critical classes must be proven, since few parts are large."""
    data = answers.dataset
    given = _DEFAULTS | {k: v for k, v in standards.fitness.items() if not isinstance(v, Mapping)}
    cancers = [index for index, entry in enumerate(data.classes) if entry.malignant is not False]
    critical = standards.parity.critical_indices(data.classes)
    if (present := len(set(answers.with_class.labels))) > 1:
        given.setdefault("balanced_accuracy", 100 * clearly_above_chance(present))
    for key, percent in given.items():
        pointless = not cancers if "flag" in key else not answers.rule.unfamiliarity_limit
        if key in _DEFAULTS and key not in standards.fitness and pointless:
            continue
        for figure, index in _figures(key, data.classes, cancers):
            yield "", _Wanted(figure, answers, percent, gated=index in (None, *critical))
    sources = _members(data, judged, "source")
    parts = {f"source {name}": each for name, each in sources.items() if len(sources) > 1}
    for name, members in (parts | large_subgroups(data)).items():
        part = answers.where(members)
        for key in ("flag_sensitivity", "class_flag_sensitivity"):
            for figure, _ in _figures(key, data.classes, critical):
                yield name, _Wanted(figure, part, given[key], gated=False)


def _own(
    answers: Predicted, judged: JudgingSet, standards: Standards
) -> Iterator[tuple[str, _Wanted]]:
    """A user's minimums for a class or a subgroup. Each must be proven, so none goes unnoticed."""
    data = answers.dataset
    critical = standards.parity.critical_indices(data.classes)
    for column, tables in standards.fitness.items():
        if not isinstance(tables, Mapping):
            continue
        found = {} if column == "class" else _members(data, judged, column)
        for value, minimums in tables.items():
            if column == "class":
                (index,) = class_indices(data.classes, [value])
                for key, percent in minimums.items():
                    figure = CLASS_FIGURES[key].of_class(data.classes, index)
                    yield "", _Wanted(figure, answers, percent)
                continue
            name = next((each for each in found if each.casefold() == value.casefold()), value)
            part = answers.where(found.get(name, np.zeros(len(data), np.bool_)))
            for key, percent in minimums.items():
                for figure, _ in _figures(key, data.classes, critical):
                    yield f"{column} {name}", _Wanted(figure, part, percent)


def _figures(
    key: str, classes: ClassTable, indices: Sequence[int]
) -> list[tuple[Figure, int | None]]:
    """A key that begins with class_ stands for a figure of each of the classes at `indices`."""
    if key in FIGURES:
        return [(FIGURES[key], None)]
    return [(CLASS_FIGURES[key.removeprefix("class_")].of_class(classes, i), i) for i in indices]


def _members(data: Dataset, judged: JudgingSet, column: str) -> dict[str, Mask]:
    if column == "source":
        names = np.array([judged.source_of[case.image] for case in data.cases], object)
        return {name: names == name for name in dict.fromkeys(names)}
    try:
        return subgroups(data.cases, column_called(column, data.cases))
    except InputError:  # the minimum is then unproven, which the verdict says
        return {}


def _held_to(name: str, found: Statistic | None, wanted: _Wanted, among: int) -> Requirement:
    limit, at_most = wanted.percent / 100, wanted.figure.less_is_better
    held = Requirement(
        name=name, gated=wanted.gated, limit=limit, at_most=at_most, verdict="INCONCLUSIVE"
    )
    if found is None:
        return held
    held = held.model_copy(update={"value": found if isinstance(found, float) else found.value})
    assert held.value is not None
    confidence = 1 - (1 - _CONFIDENCE) / (among if held.missed else 1)
    upper = held.value < limit or (at_most and held.value == limit)
    bound = found if isinstance(found, float) else found.bound(confidence, upper=upper)
    settled = bound <= limit if upper else bound >= limit
    # However few the images are, a model that flags or refuses them all is of no use.
    useless = (wanted.figure.key, round(held.value, 9)) in _USELESS
    verdict = ("FAIL" if held.missed else "PASS") if settled else "INCONCLUSIVE"
    return held.model_copy(
        update={"bound": bound, "verdict": "FAIL" if held.missed and useless else verdict}
    )
