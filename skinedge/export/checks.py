"""Comparing an exported model with the PyTorch network that it came from."""

from dataclasses import dataclass

import numpy as np

from skinedge.bundle import Bundle, Precision
from skinedge.errors import WorkError
from skinedge.images import Pixels
from skinedge.metrics.scores import Floats
from skinedge.model.hardware import CPU
from skinedge.model.inference import predict
from skinedge.model.network import Network
from skinedge.runtimes.runner import Runner

# These catch a broken conversion. Whether a sound one is close enough is for bench to say.
_TOLERANCES: dict[Precision, float] = {"fp32": 0.001, "fp16": 0.02, "int8": 0.1}


@dataclass(frozen=True)
class Expected:
    """What PyTorch answers for some validation images."""

    images: Pixels
    probabilities: Floats
    embeddings: Floats

    @classmethod
    def of(cls, network: Network, images: Pixels) -> "Expected":
        return cls(images, *predict(network, images, CPU))

    def check(self, bundle: Bundle, runner: Runner) -> float:
        """Run the bundle, and return the mean share of probability that it moves."""
        probabilities, embeddings = map(np.stack, zip(*map(runner, self.images), strict=True))
        moved = float(np.abs(probabilities - self.probabilities).sum(axis=1).mean() / 2)
        shifted = float(np.linalg.norm(embeddings - self.embeddings, axis=1).mean() / 2)
        tolerance = _TOLERANCES[bundle.manifest.precision]
        if not (moved <= tolerance and shifted <= tolerance):
            raise WorkError(
                f"{bundle.name} does not answer as PyTorch does, so it was not kept: probabilities "
                f"differ by {moved:.3g} and embeddings by {shifted:.3g}, and {tolerance} is "
                "allowed. Try another precision, recipe or backbone."
            )
        return moved
