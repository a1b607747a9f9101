"""The test images that some bundle answers otherwise than the FP32 model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from skinedge.report.exports import Trial
from skinedge.run import Case, Run


class Effect(Enum):
    """From the gravest down."""

    CRITICAL_LOST = "Critical case lost"
    LOST = "Right answer lost"
    STILL_WRONG = "Wrong either way"
    GAINED = "Right answer gained"


@dataclass(frozen=True)
class Change:
    case: Case
    reference: str
    answers: dict[str, list[str]]  # the trials that gave each other answer
    effect: Effect


def changed_predictions(run: Run, trials: Sequence[Trial]) -> list[Change]:
    """One for each image, gravest first."""
    answers: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        for each in trial.parity.changed:
            answers[each.image, each.reference][each.answer].append(trial.title)
    classes = run.info.classes
    critical = {classes[index].code for index in run.settings.parity.critical_indices(classes)}
    cases = {case.image: case for case in run.cases("test")}

    changes = []
    for (image, reference), given in answers.items():
        case = cases[image]
        if reference == case.label:
            effect = Effect.CRITICAL_LOST if case.label in critical else Effect.LOST
        else:
            effect = Effect.GAINED if case.label in given else Effect.STILL_WRONG
        changes.append(Change(case, reference, dict(given), effect))
    return sorted(changes, key=lambda each: (list(Effect).index(each.effect), each.case.image))
