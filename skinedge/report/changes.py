"""The images whose answer changed, and how much each change matters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from skinedge.data.dataset import Dataset
from skinedge.report.exports import Trial
from skinedge.run import Case
from skinedge.settings import ParitySettings


class Effect(Enum):
    """From the gravest down."""

    CRITICAL_LOST = "Critical case lost"
    LOST = "Right answer lost"
    STILL_WRONG = "Wrong either way"
    GAINED = "Right answer gained"


@dataclass(frozen=True)
class Change:
    """A test image for which some bundle predicts another class than the FP32 model."""

    case: Case
    reference: str
    predictions: dict[str, list[str]]  # the trials that predicted each other class
    effect: Effect


def changed_predictions(
    test: Dataset, margins: ParitySettings, trials: Sequence[Trial]
) -> list[Change]:
    """One for each image, gravest first."""
    found: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        for each in trial.parity.changed:
            found[each.image, each.reference][each.answer].append(trial.title)
    critical = {test.classes[index].code for index in margins.critical_indices(test.classes)}
    cases = {case.image: case for case in test.cases}

    changes = []
    for (image, reference), given in found.items():
        case = cases[image]
        if reference == case.label:
            effect = Effect.CRITICAL_LOST if case.label in critical else Effect.LOST
        else:
            effect = Effect.GAINED if case.label in given else Effect.STILL_WRONG
        changes.append(Change(case, reference, dict(given), effect))
    return sorted(changes, key=lambda each: (list(Effect).index(each.effect), each.case.image))
