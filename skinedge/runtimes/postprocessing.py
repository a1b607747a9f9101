"""What a model's outputs mean: for one image, for recent frames, and for a lesion's photos."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skinedge.assessment import reason_for, refused
from skinedge.bundle import Manifest
from skinedge.flag import malignant_probability
from skinedge.images import Pixels
from skinedge.metrics.scores import Floats
from skinedge.outputs import Outputs


@dataclass(frozen=True)
class Prediction:
    label: str  # the code of the likeliest class
    probabilities: dict[str, float]  # by code, in the model's class order
    malignant: float | None  # summed over the classes that may be; None if none is known to be
    flagged: bool | None  # whether that reaches the bundle's threshold, if it has one
    embedding: Floats = field(repr=False, compare=False)
    assessable: bool = True  # if not, it is flagged, and the class means nothing
    reason: str | None = None  # why it is not assessable


@dataclass(frozen=True, kw_only=True)
class LesionPrediction(Prediction):
    photos: tuple[Prediction, ...]  # each one's own answer, in the order given


class Postprocessor:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._codes = [entry.code for entry in manifest.classes]
        self._knows_cancer = any(entry.malignant for entry in manifest.classes)

    def of_image(self, outputs: Outputs, pixels: Pixels) -> Prediction:
        prediction = self._of(outputs["probabilities"], outputs["embedding"])
        if refused(outputs, self._manifest.unfamiliarity_limit):
            return replace(prediction, flagged=True, assessable=False, reason=reason_for(pixels))
        return prediction

    def mean(self, assessable: Sequence[Prediction]) -> Prediction:
        probabilities = np.mean([[*each.probabilities.values()] for each in assessable], axis=0)
        embedding = np.mean([each.embedding for each in assessable], axis=0)
        return self._of(probabilities, embedding / (np.linalg.norm(embedding) or 1))

    def of_lesion(self, photos: Sequence[Prediction], unreadable: int = 0) -> LesionPrediction:
        """The mean of the photos that can be assessed.

        Any other photo flags the lesion, since it may be the one that shows the cancer.
        """
        assessable = [photo for photo in photos if photo.assessable]
        answer = self.mean(assessable) if assessable else photos[0]
        if unreadable or len(assessable) < len(photos):
            answer = replace(answer, flagged=True)
        return LesionPrediction(**vars(answer), photos=tuple(photos))

    def _of(self, probabilities: Floats, embedding: Floats) -> Prediction:
        flag = self._manifest.flag
        malignant = float(malignant_probability(probabilities, self._manifest.classes))
        return Prediction(
            label=self._codes[probabilities.argmax()],
            probabilities=dict(zip(self._codes, probabilities.tolist(), strict=True)),
            malignant=malignant if self._knows_cancer else None,
            flagged=malignant >= flag.threshold if flag else None,
            embedding=embedding,
        )
