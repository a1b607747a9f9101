"""How often a model says "cannot assess", of whom, and whether a device says it too."""

import re

import numpy as np
from numpy.typing import NDArray

from skinedge.assessment import refused
from skinedge.data.dataset import Dataset
from skinedge.flag import UNKNOWN
from skinedge.metrics.figures import Estimate, FlagFigures
from skinedge.metrics.parity import Gate, Rule
from skinedge.metrics.scores import Indices
from skinedge.outputs import Outputs
from skinedge.settings import ParitySettings
from skinedge.storage import Record

# About 2% of familiar images are refused. Too many is a share whose interval lies above this.
_TOO_MANY = 0.1
# Within this share of the limit, another JPEG decoder is enough to tip a picture either way.
_BORDERLINE = 0.03
# Fitzpatrick V and VI. The DDI data set writes the two together as 56.
_DARK_SKIN = re.compile(r"(?:\b|_|fst|type)(vi?|5|6|56)(?![a-z\d])|dark|black", re.IGNORECASE)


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
    dark_skin: Refused | None  # Fitzpatrick types V and VI together

    @property
    def dark_skin_warning(self) -> str:
        """A sentence if the guard refuses dark skin, or else nothing."""
        if not (self.dark_skin and self.dark_skin.too_many):
            return ""
        return f"This model refuses dark skin: it cannot assess {self.dark_skin} of types V and VI."


def count_refusals(dataset: Dataset, outputs: Outputs, limit: float | None) -> Refusals | None:
    """None for a model that has no guard."""
    if limit is None:
        return None
    are_refused, groups = refused(outputs, limit), dataset.groups

    def among(chosen: NDArray[np.bool_]) -> Refused:
        share = share_of(are_refused, groups, chosen)
        assert share is not None
        return Refused(images=chosen.sum(), refused=are_refused[chosen].sum(), share=share)

    def by(values: list[str]) -> dict[str, Refused]:
        return {value: among(np.array(values) == value) for value in sorted(set(values)) if value}

    hospitals, skin_types = (
        [case.columns.get(column, "") for case in dataset.cases]
        for column in ("hospital", "skin_type")
    )
    dark = np.array([bool(_DARK_SKIN.search(each)) for each in skin_types])
    everything = among(np.ones_like(are_refused))
    return Refusals(
        **dict(everything),
        limit=limit,
        unfamiliar=everything.too_many,
        by_class=by([case.label for case in dataset.cases]),
        by_hospital=by(hospitals),
        by_skin_type=by(skin_types),
        dark_skin=among(dark) if dark.any() else None,
    )


def share_of(
    marked: NDArray[np.bool_], groups: Indices, chosen: NDArray[np.bool_]
) -> Estimate | None:
    """The share of the `chosen` images that are `marked`, with its interval by lesion."""
    counted = np.where(chosen, 1, UNKNOWN)
    return FlagFigures(counted, groups).sensitivity.estimate(marked.astype(np.intp))


def refusal_rules(
    reference: Outputs, candidate: Outputs, limit: float, groups: Indices, margins: ParitySettings
) -> dict[str, Rule]:
    """The share of the reference's refusals that the candidate keeps.

    A familiar set has too few refusals to prove a margin. So the figure must be proven only once
    the candidate has lost one, and then it stands in the way of a pass.
    """
    clear = refused(reference, limit * (1 + _BORDERLINE))
    if not clear.any():
        return {}
    theirs = refused(candidate, limit)
    figure = FlagFigures(np.where(clear, 1, UNKNOWN), groups).sensitivity
    gate = Gate(margins.flag_sensitivity, gated=not theirs[clear].all())
    return {"refusals kept": Rule(figure, clear.astype(np.intp), theirs.astype(np.intp), gate)}
