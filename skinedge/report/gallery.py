"""Every part of a report that shows, or is drawn from, a patient's picture.

A fixed rule picks the images that are explained, so none is cherry-picked.
"""

from dataclasses import dataclass

import numpy as np

from skinedge.artifacts.run import Case, Run
from skinedge.data.dataset import Dataset
from skinedge.pictures.images import Pixels, read_image
from skinedge.report.changes import Change
from skinedge.report.explainer import Explainer, Explanation, Originals
from skinedge.report.findings import Findings
from skinedge.report.sharing import LEFT_OUT
from skinedge.report.wording import Gap, or_gap
from skinedge.statistics.classification import Floats
from skinedge.support.console import warn
from skinedge.support.errors import InputError
from skinedge.training.review import CONTRADICTED, MISSED, Suspect, read_review

_MOST_CHANGES = 18
_THUMBNAIL_SIZE = 224

_NOT_FOUND = Gap(
    "The run's images are not where it last saw them, or have changed. "
    "Say where they are with `skinedge report RUN --data DATA`."
)

_MOST_CLASSES = 10
_NEIGHBOURS = 4
_MOST_SUSPECTS, _NEIGHBOUR_SIZE = {CONTRADICTED: 9, MISSED: 6}, 112

Pictured = list[tuple[Case, Pixels]]


@dataclass(frozen=True)
class Example:
    case: Case
    explanation: Explanation

    @property
    def nearest(self) -> Pictured:
        return [(each.case, picture) for each, picture in self.explanation.neighbours]

    @property
    def distances(self) -> list[float]:
        return [each.distance for each, _ in self.explanation.neighbours]


@dataclass(frozen=True)
class Gallery:
    changes: list[tuple[Change, Pixels]] | Gap = LEFT_OUT
    examples: list[Example] | Gap = LEFT_OUT
    suspects: list[tuple[Suspect, Pixels, Pictured]] | Gap = LEFT_OUT

    @classmethod
    def of(cls, run: Run, findings: Findings, originals: Originals) -> "Gallery":
        changes = [
            (change, read_image(path, _THUMBNAIL_SIZE))
            for change in findings.changes[:_MOST_CHANGES]
            if (path := originals.find(change.case))
        ]
        examples = _examples(run, findings, originals)
        return cls(changes or _NOT_FOUND, examples, _suspects(run, originals))


def _suspects(run: Run, originals: Originals) -> list[tuple[Suspect, Pixels, Pictured]] | Gap:
    if isinstance(ranked := or_gap(run, read_review), Gap):
        return ranked
    try:
        return [
            (
                each,
                originals.read(each.case, _THUMBNAIL_SIZE),
                [(case, originals.read(case, _NEIGHBOUR_SIZE)) for case in each.nearest],
            )
            for reason, most in _MOST_SUSPECTS.items()
            for each in [suspect for suspect in ranked if suspect.reason == reason][:most]
        ]
    except InputError:
        return _NOT_FOUND


def _examples(run: Run, findings: Findings, originals: Originals) -> list[Example] | Gap:
    if isinstance(findings.reference, Gap):
        return findings.reference
    if isinstance(findings.kept, Gap):
        return findings.kept
    answers = findings.reference.answers
    classed = answers.where(~answers.refused).with_class
    cases = chosen_cases(classed.dataset, classed.probabilities, findings.critical)
    if not cases:
        return Gap("No test image has a class to explain.")
    return explained_examples(run, cases, originals) or _NOT_FOUND


def chosen_cases(test: Dataset, probabilities: Floats, critical: list[int]) -> list[Case]:
    """The worst miss of each critical class, then a typical right answer for each class."""
    labels = test.labels
    right = probabilities.argmax(axis=1) == labels
    weakest_first = np.argsort(probabilities[np.arange(len(labels)), labels], kind="stable")
    classes = list(dict.fromkeys([*critical, *range(len(test.classes))]))[:_MOST_CLASSES]
    misses, typical = [], []
    for index in classes:
        members = weakest_first[labels[weakest_first] == index]
        if index in critical:
            misses += members[~right[members]][:1].tolist()
        found = members[right[members]]
        typical += found[len(found) // 2 :][:1].tolist()
    return [test.cases[each] for each in misses + typical]


def explained_examples(run: Run, cases: list[Case], originals: Originals) -> list[Example]:
    """Of those of `cases` whose image is here."""
    paths = [(case, path) for case in cases if (path := originals.find(case))]
    if not paths:
        return []

    def examples(neighbours: int) -> list[Example]:
        explainer = Explainer(run, originals, neighbours)
        return [Example(case, explainer.explain(path)) for case, path in paths]

    try:
        return examples(_NEIGHBOURS)
    except InputError as error:  # a run that was packed for a device has only its test images
        warn(f"Leaving out the nearest training cases. {error}")
        return examples(0)
