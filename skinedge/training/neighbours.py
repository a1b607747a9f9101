"""A trained model's outputs for its own training images, and the nearest of those to another."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from skinedge.artifacts.bundle import reference_bundle
from skinedge.artifacts.outputs import Outputs
from skinedge.artifacts.run import Case, Folders, Run
from skinedge.data.dataset import Dataset
from skinedge.hardware import Hardware
from skinedge.model.checkpoints import trained_network
from skinedge.model.inference import predict_each
from skinedge.pictures.images import read_image
from skinedge.statistics.classification import Floats
from skinedge.support.console import note
from skinedge.support.errors import InputError
from skinedge.support.parallel import mapped
from skinedge.support.storage import cache_folder, sha256_of_lines, stored_arrays, write_arrays


@dataclass(frozen=True)
class Neighbour:
    case: Case
    distance: float  # squared, as in the triplet loss: from 0 to 4


class TrainingIndex:
    def __init__(self, run: Run, moved_to: Folders | None = None) -> None:
        self._cases, self.outputs = run.cases("train"), _cached_outputs(run, moved_to)

    def nearest(self, embedding: Floats, count: int, apart_from: str = "") -> list[Neighbour]:
        """One picture of each of the nearest lesions, or a single lesion could fill the list."""
        distances = np.square(self.outputs["embedding"] - embedding).sum(axis=1)
        by_lesion: dict[str, Neighbour] = {}
        for index in np.argsort(distances, kind="stable"):
            if len(by_lesion) == count:
                break
            if (case := self._cases[index]).group != apart_from:
                by_lesion.setdefault(case.group, Neighbour(case, float(distances[index])))
        return list(by_lesion.values())


def _cached_outputs(run: Run, moved_to: Folders | None) -> Outputs:
    files = [case.sha256 for case in run.cases("train")]
    key = sha256_of_lines([reference_bundle(run).sha256, *files])
    path = cache_folder() / f"{key[:32]}.outputs.npz"
    with suppress(InputError), stored_arrays(path) as stored:  # not made yet, or damaged
        return stored
    training = Dataset.of_run(run, "train", moved_to=moved_to)
    note(f"Embedding {len(training):,} training images, once for this checkpoint")
    hardware = Hardware.in_fp32(run.settings.training)
    network = hardware.place(trained_network(run))
    images = mapped(partial(read_image, size=network.input_rule), training.paths, "Embedding")
    outputs = predict_each(network, images, hardware)
    write_arrays(path, outputs)
    return outputs
