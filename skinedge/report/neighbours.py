"""The training cases nearest to an image, by embedding."""

import copy
from dataclasses import dataclass

import numpy as np

from skinedge.console import note, track
from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.metrics.scores import Floats
from skinedge.model.hardware import Hardware
from skinedge.model.inference import predict
from skinedge.model.network import Network
from skinedge.run import Case, Run
from skinedge.storage import StrPath, cache_folder, sha256_of, sha256_of_lines, staged

_IMAGES_A_STEP = 64


@dataclass(frozen=True)
class Neighbour:
    case: Case
    distance: float  # squared, as in the triplet loss: from 0 to 4


class TrainingIndex:
    def __init__(self, run: Run, network: Network, data: StrPath | None) -> None:
        self._cases = run.cases("train")
        self._embeddings = _cached_embeddings(run, network, data)

    def nearest(self, embedding: Floats, count: int) -> list[Neighbour]:
        """One picture of each of the nearest lesions, or a single lesion could fill the list."""
        distances = np.square(self._embeddings - embedding).sum(axis=1)
        by_lesion: dict[str, Neighbour] = {}
        for index in np.argsort(distances, kind="stable"):
            if len(by_lesion) == count:
                break
            case = self._cases[index]
            by_lesion.setdefault(case.group, Neighbour(case, float(distances[index])))
        return list(by_lesion.values())


def _cached_embeddings(run: Run, network: Network, data: StrPath | None) -> Floats:
    files = [case.sha256 for case in run.cases("train")]
    key = sha256_of_lines([sha256_of(run.best_checkpoint), *files])
    path = cache_folder() / f"{key[:32]}.embeddings.npy"
    try:
        return np.asarray(np.load(path))
    except (OSError, ValueError, EOFError):  # not made yet, or damaged
        training = Dataset.of_run(run, "train", moved_to=data)
        embeddings = _embeddings(network, training, Hardware.in_fp32(run.settings.training))
    with staged(path) as draft:
        np.save(draft, embeddings)
    return embeddings


def _embeddings(network: Network, training: Dataset, hardware: Hardware) -> Floats:
    note(f"Embedding {len(training):,} training images, once for this checkpoint")
    pixels = cached_pixels(training, network.input_size)
    placed = hardware.place(copy.deepcopy(network))  # the maps are drawn on the CPU
    starts = range(0, len(pixels), _IMAGES_A_STEP)
    return np.concatenate(
        [
            predict(placed, pixels[start : start + _IMAGES_A_STEP], hardware)["embedding"]
            for start in track(starts, "Embedding batches", len(starts))
        ]
    )
