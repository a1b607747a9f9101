"""How a model's answers hold up when the same lesions are pictured differently."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from skinedge import alterations
from skinedge.alterations import Picture
from skinedge.bench.refusals import share_of
from skinedge.bundle import Bundle
from skinedge.evaluation.predicted import Predicted
from skinedge.images import model_input, read_picture
from skinedge.metrics.figures import Estimate
from skinedge.outputs import Outputs, stacked
from skinedge.parallel import mapped, usable_cores
from skinedge.runtimes.runner import open_runner
from skinedge.storage import Record

UNALTERED, FULL_DECODING = "unaltered", "decoding at full size"

Alteration = Callable[[Picture], Picture]

# A model should answer as before under these.
_ORDINARY: dict[str, Alteration] = {
    "quarter turn": partial(Image.Image.transpose, method=Image.Transpose.ROTATE_90),
    "turn by any angle": lambda picture: alterations.turned(picture, _angle_for(picture)),
    "dark rim": alterations.with_dark_rim,
    "mild blur": partial(alterations.blurred, sigma=0.005),
    "sharpening": partial(alterations.sharpened, amount=1),
    "0.7 times the exposure": partial(alterations.exposed, gain=0.7),
    "1.3 times the exposure": partial(alterations.exposed, gain=1.3),
    "warmer light": partial(alterations.exposed, gain=1, warmth=0.05),
    "JPEG quality 50": partial(alterations.compressed, quality=50),
}
# Under these it may refuse instead, but it must not reassure.
_FAULTS: dict[str, Alteration] = {
    "BGR order": alterations.in_bgr_order,
    "bad blur": partial(alterations.blurred, sigma=0.02),
    "0.3 times the exposure": partial(alterations.exposed, gain=0.3),
    "1.6 times the exposure": partial(alterations.exposed, gain=1.6),
}


class Altered(Record):
    alteration: str
    is_fault: bool
    changed: float  # the share of images whose top class is not that of the unaltered one
    refused: float
    flag_sensitivity: Estimate | None
    flag_specificity: Estimate | None
    critical_missed: Estimate | None  # images of a critical class, neither flagged nor refused


def robustness(bundle: Bundle, plain: Predicted, critical: Sequence[int]) -> list[Altered]:
    data = plain.dataset
    found = {UNALTERED: plain} | {
        name: Predicted.of(bundle.manifest, data, outputs)
        for name, outputs in _altered_outputs(bundle, data.paths).items()
    }
    is_critical, figures = np.isin(data.strata, critical), plain.flag_figures

    def scored(name: str, altered: Predicted) -> Altered:
        flags, has_flag = altered.flags(), plain.threshold is not None
        return Altered(
            alteration=name,
            is_fault=name in _FAULTS,
            changed=(altered.top != plain.top).mean(),
            refused=altered.refused.mean(),
            flag_sensitivity=figures.sensitivity.estimate(flags) if has_flag else None,
            flag_specificity=figures.specificity.estimate(flags) if has_flag else None,
            critical_missed=share_of(flags == 0, data.groups, is_critical) if has_flag else None,
        )

    return [scored(name, altered) for name, altered in found.items()]


def _altered_outputs(bundle: Bundle, paths: Sequence[Path]) -> dict[str, Outputs]:
    rule = bundle.manifest.input_rule
    changes = {"resizing without antialiasing": partial(alterations.resampled, size=rule.size)}

    with open_runner(bundle, 1, usable_cores()) as runner:

        def of_file(path: Path) -> dict[str, Outputs]:
            # Decoded as in deployment, so that each row shows one change alone.
            picture = read_picture(path, rule.least_decoded_side)
            inputs = {FULL_DECODING: model_input(read_picture(path), rule.size)}
            for name, alter in (changes | _ORDINARY | _FAULTS).items():
                inputs[name] = model_input(alter(picture), rule.size)
            return {name: runner(pixels) for name, pixels in inputs.items()}

        rows = list(mapped(of_file, paths, "Altering images"))
    return {name: stacked(row[name] for row in rows) for name in rows[0]}


def _angle_for(picture: Picture) -> float:
    """Drawn from the pixels, so that every run turns a picture by the same angle."""
    return random.Random(picture.resize((4, 4)).tobytes()).uniform(0, 360)
