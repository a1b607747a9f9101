"""A loaded model that answers for image files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skinedge.bundle import Bundle, open_model
from skinedge.errors import InputError, WorkError
from skinedge.flag import malignant_probability, warn_of_blind_spots
from skinedge.images import read_image
from skinedge.metrics.scores import Floats
from skinedge.outputs import Outputs, stacked
from skinedge.parallel import mapped, usable_cores
from skinedge.runtimes.runner import Runner, open_runner
from skinedge.storage import StrPath


@dataclass(frozen=True)
class Prediction:
    label: str  # the code of the likeliest class
    probabilities: dict[str, float]  # by code, in the model's class order
    malignant: float | None  # summed over the classes that may be; None if none is known to be
    flagged: bool | None  # whether that reaches the bundle's threshold, if it has one
    embedding: Floats = field(repr=False, compare=False)


class Classifier:
    """Made by `load`. `classes` is the class table, in output order. Threads may share one."""

    def __init__(self, bundle: Bundle, threads: int, callers: int = 1) -> None:
        self.classes = bundle.manifest.classes
        warn_of_blind_spots(self.classes)
        self._knows_cancer = any(entry.malignant for entry in self.classes)
        self._input_rule = bundle.manifest.input_rule
        self._flag = bundle.manifest.flag
        self._runner = open_runner(bundle, threads, callers)

    def __enter__(self) -> "Classifier":
        return self

    def __exit__(self, *_: object) -> None:
        """Free the runtime's memory now, and not whenever the classifier is collected."""
        self._runner.close()

    def predict(self, path: StrPath) -> Prediction:
        outputs = self._runner(read_image(path, self._input_rule))
        probabilities, embedding = outputs["probabilities"], outputs["embedding"]
        codes = [entry.code for entry in self.classes]
        by_code = dict(zip(codes, probabilities.tolist(), strict=True))
        malignant = float(malignant_probability(probabilities, self.classes))
        if math.isnan(probabilities[0]):  # which would pass for the first class, and as benign
            raise WorkError(f"The model answers NaN for {path}. Use another precision.")
        flagged = malignant >= self._flag.threshold if self._flag else None
        known = malignant if self._knows_cancer else None
        return Prediction(codes[probabilities.argmax()], by_code, known, flagged, embedding)


def load(model: StrPath, *, threads: int = 1) -> Classifier:
    """Load a bundle, or a run's FP32 reference."""
    require_threads(threads)
    return Classifier(open_model(Path(model)), threads)


def require_threads(threads: int) -> None:
    if threads < 1:
        raise InputError(f"Cannot run on {threads} threads. Give 1 or more.")


def predict_files(bundle: Bundle, paths: Sequence[Path], runner: Runner | None = None) -> Outputs:
    """Every output for each file, with an image on each core. It closes `runner`."""
    rule = bundle.manifest.input_rule
    with runner or open_runner(bundle, 1, usable_cores()) as model:
        return stacked(mapped(lambda path: model(read_image(path, rule)), paths, bundle.name))
