"""The guard: a side branch that scores how unlike the training images a picture is.

It reads the pixels and not the trunk. So it suits every backbone, stays in FP32, and gives the same
score in every precision: an INT8 bundle refuses the very pictures that the FP32 model refuses.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from skinedge.ood.detector import BUILT_IN, TAUGHT, detect, side_by_side

_DETECTORS = (*BUILT_IN, TAUGHT)

_STEEPNESS = 5  # so that a picture which a detector names is beyond any limit
# The detectors learned at up to this side. Finer texture says more of the camera than of the skin.
_LARGEST_SIDE = 160
_PATCH = 8
_CENTRE = 0.55  # of the side. This square lies inside a dermatoscope's dark rim.
_BAND_ENDS = (1.5, 2.5, 4.5, 6.5, math.inf)  # of spatial frequency, in half waves across a patch
_FEATURES = 3 * (1 + len(_BAND_ENDS))  # of a patch
# Brightness, red against green and yellow against blue.
_OPPONENT_COLOURS = ((1.0, 1.0, 1.0), (1.0, -1.0, 0.0), (1.0, 1.0, -2.0))
# The patch features that are correlated in pairs: colour, coarsest texture, and two finer ones.
_CORRELATED = (0, 1, 2, 3, 4, 5, 9, 12)


class PictureStatistics(nn.Module):
    """N x H x W x 3 pixels to some ninety numbers about colour and texture. Nothing is learned.

    Each 8 x 8 patch of the centre has a colour, and an amplitude in each band of its discrete
    cosine transform. The numbers are the means, spreads and correlations of those over the patches.
    It is all matrix products, so no runtime takes it for a convolution that was left in float.
    """

    cosines: Tensor  # from the centre's rows, or its columns, to the waves of each patch
    bands: Tensor
    opponents: Tensor
    first: Tensor  # the features to multiply: each by itself, and then the correlated pairs
    second: Tensor

    def __init__(self, size: int, side: int | None = None) -> None:
        """It takes pictures of `size`, and reads their texture as if reduced to `side`."""
        super().__init__()
        self.side = side = side or min(size, _LARGEST_SIDE)
        self._patches = max(round(_CENTRE * side / _PATCH), 2)  # along a side
        start = (side - self._patches * _PATCH) // 2
        rows = slice(start, start + self._patches * _PATCH)
        self._centre, reduction = _reduction(size, side, rows)
        self._stride = max(size // 20, 1)
        waves = torch.arange(_PATCH)
        cosines = nn.functional.normalize((math.pi * waves[:, None] * (waves + 0.5) / _PATCH).cos())
        opponents = nn.functional.normalize(torch.tensor(_OPPONENT_COLOURS))
        correlated = torch.tensor(_CORRELATED)
        pairs = correlated[torch.triu_indices(len(correlated), len(correlated), 1)]
        first, second = torch.cat([torch.arange(_FEATURES).repeat(2, 1), pairs], 1)
        constants = {
            # Reducing is linear too, so one matrix does both.
            "cosines": (cosines @ reduction.unflatten(0, (-1, _PATCH))).flatten(0, 1),
            "bands": _band_means(),
            "opponents": opponents.T,
            "first": first,
            "second": second,
        }
        for name, tensor in constants.items():
            self.register_buffer(name, tensor.contiguous(), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.with_patches(pixels)[0]

    def with_patches(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        amplitudes = self._patch_amplitudes(pixels)
        features = self._features(amplitudes)
        means = features.mean(1, keepdim=True)
        centred, pairs = features - means, (self.first, self.second)
        first, second = (centred.index_select(2, each) for each in pairs)
        moments = (first * second).mean(1)
        variances = moments[:, :_FEATURES] + 1e-4
        first, second = (variances.index_select(1, each[_FEATURES:]) for each in pairs)
        correlations = moments[:, _FEATURES:] / (first * second).sqrt()
        # Beside the mean of logarithms, this tells a few hard edges from even texture.
        powers = amplitudes.square().mean(1)[:, 3:]
        # The brightest skin anywhere shows the exposure, even where a dark lesion fills the centre.
        samples = pixels[:, :: self._stride, :: self._stride].flatten(1, 2) / 255
        exposure = samples.amax(1), samples.square().square().square().mean(1)
        parts = means[:, 0], variances.log(), powers.log(), correlations, *exposure
        return torch.cat(parts, 1), features

    def patches(self, pixels: Tensor) -> Tensor:
        """N x patches x features, as logarithms."""
        return self._features(self._patch_amplitudes(pixels))

    def _features(self, amplitudes: Tensor) -> Tensor:
        logarithms = amplitudes.log()
        return torch.cat([logarithms[..., :3] @ self.opponents, logarithms[..., 3:]], 2)

    def _patch_amplitudes(self, pixels: Tensor) -> Tensor:
        """N x patches x features: red, green and blue, then each band of each opponent colour."""
        count, patches = len(pixels), self._patches
        centre = pixels[:, self._centre, self._centre].permute(0, 3, 1, 2)
        planes = (self.opponents.T @ centre.flatten(2)).reshape(centre.shape)
        spectra = self.cosines @ planes @ self.cosines.T
        spectra = spectra.reshape(count, 3, patches, _PATCH, patches, _PATCH)
        spectra = spectra.permute(0, 2, 4, 1, 3, 5).reshape(count, patches**2, -1)
        colours = spectra[..., :: _PATCH**2] @ self.opponents.T / _PATCH
        # The floors keep rounding noise, in black and in flat areas, out of the logarithms.
        return torch.cat([colours + 8, spectra.abs() @ self.bands + 0.2], 2)


class Guard(nn.Module):
    """N x H x W x 3 pixels to an N x 1 unfamiliarity, which is about 1 for a training image.

    It is the Mahalanobis distance to the nearest cluster of training pictures, plus the evidence
    for faults that change too few of the statistics to show in that distance, such as BGR order,
    and the evidence for another kind of picture.
    Its tensors are no part of a checkpoint, since they are fitted after training.
    """

    centre: Tensor  # of the statistics
    weights: Tensor  # statistics x (each cluster's whitened statistics, and then the faults)
    whitened_means: Tensor
    fault_biases: Tensor
    widths: Tensor  # each cluster's log determinant, above the narrowest one's

    def __init__(self, size: int, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.statistics = PictureStatistics(size, int(tensors.get("side", size)))
        self.tensors = own = {name: tensors[name].float().contiguous() for name in sorted(tensors)}
        kinds = ([own[name] for name in own if name.startswith(kind)] for kind in _DETECTORS)
        detector = side_by_side([each for each in kinds if each])
        # Matrices that share an input are joined. That is fewer kernels on a GPU, and TensorRT
        # 10.13 on Jetson Thor would join them wrongly by itself (NVIDIA/TensorRT-Edge-LLM#151).
        joined = {
            **{name: own[name] for name in ("centre", "whitened_means", "fault_biases", "widths")},
            "weights": torch.cat([own["whitening"], own["fault_weights"]], 1),
            **{f"detector_{number}": each for number, each in enumerate(detector)},
        }
        for name, tensor in joined.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        statistics, patches = self.statistics.with_patches(pixels)
        # A GPU sums these in the kernel before, where a matrix product would need its own.
        scores = ((statistics - self.centre)[..., None] * self.weights).sum(1)
        whitened, faults = scores.tensor_split([len(self.whitened_means)], 1)
        offsets = whitened - self.whitened_means
        squares = offsets.square().unflatten(1, (len(self.widths), -1)).sum(2) + self.widths
        distance = (squares.amin(1, keepdim=True) / len(self.centre)).sqrt()
        evidence = (faults + self.fault_biases).amax(1, keepdim=True).relu()
        if detector := [each for name, each in self.named_buffers() if "detector" in name]:
            evidence = evidence + _STEEPNESS * detect(detector, patches).relu().sum(1, keepdim=True)
        unfamiliarity: Tensor = distance + evidence
        return unfamiliarity


def _reduction(size: int, side: int, rows: slice) -> tuple[slice, Tensor]:
    """For `rows` of a picture reduced to `side`: the rows they come from, and by what matrix."""
    identity = torch.eye(size)[None, None]
    matrix = nn.functional.interpolate(identity, (side, size), mode="bilinear", antialias=True)
    first, *_, last = matrix[0, 0, rows].any(0).nonzero()[:, 0].tolist()
    return slice(first, last + 1), matrix[0, 0, rows, first : last + 1].contiguous()


def _band_means() -> Tensor:
    """The matrix that averages a patch's coefficients within each band, for each colour."""
    waves = torch.arange(_PATCH, dtype=torch.float32)
    frequencies = torch.hypot(waves[:, None], waves).flatten()
    members = nn.functional.one_hot(torch.bucketize(frequencies, torch.tensor(_BAND_ENDS))).float()
    members[0] = 0  # the patch's mean is its colour
    means = torch.kron(members / members.sum(0), torch.eye(3)).reshape(_PATCH**2, 3, -1)
    return means.transpose(0, 1).flatten(0, 1)  # a colour's rows together
