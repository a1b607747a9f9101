"""Labelled images with one model's predictions. Every score of eval and compare starts here."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skinedge.assessment import refused
from skinedge.bundle import Manifest
from skinedge.data.dataset import Dataset
from skinedge.errors import WorkError
from skinedge.flag import UNKNOWN, malignant_probability
from skinedge.metrics.auc import Ranking, auc_estimate
from skinedge.metrics.figures import Estimate, Figures, FlagFigures
from skinedge.metrics.scores import Floats, Indices
from skinedge.outputs import Outputs
from skinedge.run import Case
from skinedge.storage import as_text, write_csv


@dataclass(frozen=True)
class Predicted:
    dataset: Dataset
    probabilities: Floats
    refused: NDArray[np.bool_]  # these count as flagged at any threshold
    threshold: float | None  # of the model's flag, if it has one

    @classmethod
    def of(cls, manifest: Manifest, dataset: Dataset, outputs: Outputs) -> "Predicted":
        if not np.isfinite(outputs["probabilities"]).all():  # it would pass for the first class
            raise WorkError(
                f"{manifest.target}-{manifest.precision} answers NaN. Use another precision."
            )
        are_refused = refused(outputs, manifest.unfamiliarity_limit)
        threshold = manifest.flag.threshold if manifest.flag else None
        return cls(dataset, outputs["probabilities"], are_refused, threshold)

    def where(self, chosen: NDArray[np.bool_]) -> "Predicted":
        data = self.dataset.where(chosen)
        return Predicted(data, self.probabilities[chosen], self.refused[chosen], self.threshold)

    def by_lesion(self) -> "Predicted":
        """One case for each lesion, whose photos are joined as `predict --by-folder` does it."""
        photos: dict[tuple[str, ...], list[int]] = {}
        for index, case in enumerate(self.dataset.cases):
            photos.setdefault(_lesion_of(case), []).append(index)
        lesions = list(photos.values())
        averaged = ([i for i in each if not self.refused[i]] or each[:1] for each in lesions)
        return Predicted(
            replace(self.dataset, cases=[self.dataset.cases[each[0]] for each in lesions]),
            np.array([self.probabilities[each].mean(axis=0) for each in averaged]),
            np.array([self.refused[each].any() for each in lesions]),
            self.threshold,
        )

    @cached_property
    def with_class(self) -> "Predicted":
        return self.where(~self.dataset.coarse)

    @property
    def top(self) -> Indices:
        """Each image's likeliest class."""
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def malignant(self) -> Floats:
        return malignant_probability(self.probabilities, self.dataset.classes)

    def flags(self, threshold: float | None = None) -> Indices:
        """At the model's own threshold, unless another is given."""
        threshold = self.threshold if threshold is None else threshold
        reached = False if threshold is None else self.malignant >= threshold
        return (self.refused | reached).astype(np.intp)

    @cached_property
    def figures(self) -> Figures:
        """Of the cases that have a class, so give them `with_class.top`."""
        data = self.with_class.dataset
        return Figures(data.labels, data.groups, len(data.classes))

    @cached_property
    def flag_figures(self) -> FlagFigures:
        return FlagFigures(self.dataset.malignancy, self.dataset.groups)

    def flag_ranking(self) -> Ranking:
        return self.dataset.malignancy != UNKNOWN, self.dataset.malignancy == 1, self.malignant

    def class_ranking(self, index: int) -> Ranking:
        """One class against the rest. A case marked only benign is no melanoma."""
        possible, coarse = self.dataset.possible_classes[:, index], self.dataset.coarse
        return ~(possible & coarse), possible, self.probabilities[:, index]

    def auc(self, class_index: int | None = None) -> Estimate | None:
        """Of a class, or else of the malignant probability."""
        ranking = self.flag_ranking() if class_index is None else self.class_ranking(class_index)
        counted, positive, scores = ranking
        return auc_estimate(positive[counted], scores[counted], self.dataset.groups[counted])

    def lesions(self, chosen: NDArray[np.bool_]) -> int:
        return len(np.unique(self.dataset.groups[chosen]))

    def write_csv(self, path: Path) -> None:
        """The columns of `predict`, then the truth, then the cells of the label table."""
        cases, codes = self.dataset.cases, [entry.code for entry in self.dataset.classes]
        blank, has_flag = [""] * len(cases), self.threshold is not None
        own: list[tuple[str, list[object] | list[str]]] = [
            ("image", [case.image for case in cases]),
            # A float32 prints in the fewest digits that give it back, so ties stay as they were.
            *zip(codes, map(list, self.probabilities.T), strict=True),
            ("prediction", [codes[index] for index in self.top]),
            ("malignant_probability", self.malignant.tolist() if has_flag else blank),
            ("flagged", [flag if has_flag or flag else "" for flag in self.flags().tolist()]),
            ("assessable", (~self.refused).astype(int).tolist()),
            ("label", [case.label for case in cases]),
            ("is_malignant", ["" if m == UNKNOWN else m for m in self.dataset.malignancy]),
            ("group", [case.group for case in cases]),
        ]
        taken = {title for title, _ in own}
        titles = dict.fromkeys(title for case in cases for title in case.columns)
        theirs = [
            (f"table_{t}" if t in taken else t, [case.columns.get(t, "") for case in cases])
            for t in titles
        ]
        header, columns = zip(*own, *theirs, strict=True)
        rows = (map(_cell, row) for row in zip(*columns, strict=True))
        write_csv(path, list(map(as_text, header)), rows)


def _lesion_of(case: Case) -> tuple[str, ...]:
    """A group may be a whole patient, whose pictures need not show one lesion."""
    alone = case.image if "patient" in case.columns else ""
    return case.group, case.label, case.columns.get("lesion", alone)


def _cell(value: object) -> str:
    return as_text(value) if isinstance(value, str) else str(value)
