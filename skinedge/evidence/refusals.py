"""How often a model says "cannot assess", and of whom."""

import re

import numpy as np

from skinedge.artifacts.run import Case
from skinedge.evidence.predicted import Predicted
from skinedge.statistics.classification import Mask
from skinedge.statistics.shares import Estimate, share_of
from skinedge.support.records import Record

# About 2% of familiar images are refused. Too many is a share whose interval lies above this.
_TOO_MANY = 0.1
_DARK_SKIN = {
    "skin_type": r"(?:\b|_|fst|type)(vi?|5|6|56)(?![a-z\d])|dark|black",
    "skin_tone_class": "^[01]$",
    "skin_tone": "^56$|dark|black",  # DDI joins V and VI. Other numbers could run either way
}


class Refused(Record):
    images: int
    refused: int
    share: Estimate

    @property
    def too_many(self) -> bool:
        return self.share.low > _TOO_MANY

    def __str__(self) -> str:
        return f"{self.refused:,} of {self.images:,} images ({self.share.value:.1%})"


class Refusals(Refused):
    limit: float
    unfamiliar: bool  # the data set as a whole
    by_class: dict[str, Refused]
    by_hospital: dict[str, Refused]
    by_skin_type: dict[str, Refused]
    dark_skin: Refused | None  # Fitzpatrick types V and VI, and MILK10k's tones 0 and 1

    @property
    def dark_skin_warning(self) -> str:
        """A sentence if the guard refuses dark skin, or else nothing."""
        if not (self.dark_skin and self.dark_skin.too_many):
            return ""
        return f"This model refuses dark skin: it cannot assess {self.dark_skin} of it."


def count_refusals(predicted: Predicted) -> Refusals | None:
    """None for a model that has no guard."""
    if (limit := predicted.rule.unfamiliarity_limit) is None:
        return None
    dataset, refused = predicted.dataset, predicted.refused

    def among(chosen: Mask) -> Refused:
        share = share_of(refused, chosen, predicted.groups)
        assert share is not None
        return Refused(images=chosen.sum(), refused=refused[chosen].sum(), share=share.estimate())

    def by(values: list[str]) -> dict[str, Refused]:
        return {value: among(np.array(values) == value) for value in sorted(set(values)) if value}

    hospitals, skin_types = (
        [case.columns.get(column, "") for case in dataset.cases]
        for column in ("hospital", "skin_type")
    )
    dark = np.array(list(map(_is_dark, dataset.cases)))
    everything = among(np.ones_like(refused))
    return Refusals(
        **dict(everything),
        limit=limit,
        unfamiliar=everything.too_many,
        by_class=by([case.label for case in dataset.cases]),
        by_hospital=by(hospitals),
        by_skin_type=by(skin_types),
        dark_skin=among(dark) if dark.any() else None,
    )


def _is_dark(case: Case) -> bool:
    cells = ((dark, case.columns.get(column, "")) for column, dark in _DARK_SKIN.items())
    return any(re.search(dark, cell, re.IGNORECASE) for dark, cell in cells)
