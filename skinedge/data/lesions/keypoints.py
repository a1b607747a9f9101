"""Recognising a picture after it has been cropped, recoloured, or turned by any angle.

OpenCV finds each picture's ORB keypoints. Pictures that share a few are then matched in full, and
are copies if RANSAC finds one shift, zoom and turn that many keypoints agree on.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from skinedge.artifacts.run import Case
from skinedge.data.dataset import Dataset
from skinedge.data.lesions.buckets import Indices, pairs_in_buckets, shuffled
from skinedge.pictures.images import read_picture
from skinedge.support.console import track
from skinedge.support.parallel import mapped
from skinedge.support.storage import cache_folder, read_blobs, sha256_of_lines, write_blobs

_BYTES = 16  # of ORB's 32. More keypoints are worth more than longer descriptors.
# ORB does not recognise a mirror image, so each keypoint has a descriptor for that too.
KEYPOINT = np.dtype([("place", np.uint8, 2), ("descriptors", np.uint8, (2, _BYTES))])

_SIDE = 255  # of the longer side, so that a place fits a byte
_SMALLEST_SIDE = 128  # a smaller picture has too little detail
_DETECTED, _KEPT = 500, 128
_CELL = 24  # keypoints are spread over cells of this size, or a ruler would take them all
_BLACK, _RIM_MARGIN = 24, 15  # a scope's black rim is alike in unrelated pictures

_TABLES, _FEWEST_BITS_IN_KEY, _NEIGHBOURS = 24, 24, 4
_PAIRS_AT_ONCE = 16_384
_SUM_OF_BYTES = np.uint64(0x0101010101010101)  # times this, a word's top byte is the sum of all
_CLOSE, _MATCHING = 16, 28  # in differing bits
_FEWEST_VOTES, _MOST_CANDIDATES = 2, 4
_FEWEST_CELLS = 6  # unrelated pictures seldom reach 5
# A crop agrees in most cells that hold keypoints, and in the middle. An overlay fails one of those.
_BROAD_COVERAGE, _FEWEST_BROAD_CELLS, _FEWEST_MIDDLE_CELLS = 0.35, 12, 4
_UNMOVED, _RULER_WIDTH = 2, 6  # in pixels
_SEARCH_REVISION = "2"  # raise it when the same keypoints come to give other matches

Keypoints = NDArray[np.void]
Places = NDArray[np.float32]


class Match(NamedTuple):
    one: int
    other: int
    is_broad: bool  # they agree over so much of the picture that no shared pattern explains it


@cache
def can_match_keypoints() -> bool:
    """The plain install has no OpenCV, and JetPack's own may not load beside a newer NumPy."""
    try:
        import_module("cv2")
    except ImportError:
        return False
    return True


def with_keypoints(dataset: Dataset) -> list[Case]:
    """Each folder's are cached by the content of its files. Without OpenCV there are none."""
    if not can_match_keypoints():
        return list(dataset.cases)
    found = {case.sha256: case.keypoints for case in dataset.cases if case.keypoints}
    lacking = (case for case in dataset.cases if not case.keypoints)
    for _, cases in groupby(lacking, lambda case: case.source):
        paths = {case.sha256: dataset.path_of(case) for case in cases}
        find = partial(mapped, keypoints_of, [*paths.values()], "Finding keypoints")
        found |= zip(paths, _cached([str(KEYPOINT), *paths], find), strict=True)
    return [replace(case, keypoints=found[case.sha256]) for case in dataset.cases]


def is_searchable(path: Path) -> bool:
    return max(read_picture(path, _SIDE).size) >= _SMALLEST_SIDE


def keypoints_of(path: Path) -> bytes:
    import cv2

    picture = read_picture(path, _SIDE).convert("L")
    if max(picture.size) < _SMALLEST_SIDE:
        return b""
    width, height = (max(round(side * _SIDE / max(picture.size)), 1) for side in picture.size)
    grey = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))
    usable = cv2.erode(grey, np.ones((_RIM_MARGIN, _RIM_MARGIN), np.uint8)) > _BLACK
    levelled = cv2.createCLAHE(clipLimit=3, tileGridSize=(4, 4)).apply(grey)
    orb = cv2.ORB.create(_DETECTED, nlevels=3, edgeThreshold=16, fastThreshold=10)
    found = orb.detect(levelled, usable.view(np.uint8))
    found = sorted(found, key=attrgetter("response"), reverse=True)
    if not found:
        return b""
    cells = _cells(np.asarray(cv2.KeyPoint.convert(found)))
    by_cell, rank_in_cell = np.argsort(cells, kind="stable"), np.empty_like(cells)
    rank_in_cell[by_cell] = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    spread = [found[index] for index in np.argsort(rank_in_cell, kind="stable")[:_KEPT]]
    kept, upright = orb.compute(levelled, spread)
    keypoints = np.zeros(len(kept), KEYPOINT)
    keypoints["place"] = np.rint([each.pt for each in kept])
    keypoints["descriptors"][:, 0] = upright[:, :_BYTES]
    for number, each in enumerate(kept):
        each.pt, each.angle = (width - 1 - each.pt[0], each.pt[1]), 180 - each.angle
        each.class_id = number
    kept, mirrored = orb.compute(cv2.flip(levelled, 1), kept)
    keypoints["descriptors"][[each.class_id for each in kept], 1] = mirrored[:, :_BYTES]
    return keypoints.tobytes()


def matching_pairs(pictures: Sequence[bytes], sides: Sequence[object]) -> list[Match]:
    """Positions of `keypoints_of` pictures that show one photograph, and are of unlike `sides`."""
    number_of = {side: number for number, side in enumerate(dict.fromkeys(sides))}
    if len(number_of) < 2 or not any(pictures) or not can_match_keypoints():
        return []
    numbers = np.array([number_of[side] for side in sides])
    contents = (hashlib.sha256(each).hexdigest() for each in pictures)
    (found,) = _cached(
        [_SEARCH_REVISION, *contents, *map(str, numbers)],
        lambda: [np.array(list(_matches(pictures, numbers)), np.int64).tobytes()],
    )
    rows = np.frombuffer(found, np.int64).reshape(-1, 3).tolist()
    return [Match(one, other, bool(is_broad)) for one, other, is_broad in rows]


def _cached(key: Iterable[str], compute: Callable[[], Iterable[bytes]]) -> list[bytes]:
    stored = cache_folder() / f"{sha256_of_lines(key)[:32]}.npz"
    if not stored.is_file():
        write_blobs(stored, list(compute()))
    return read_blobs(stored)


def _matches(pictures: Sequence[bytes], sides: Indices) -> Iterator[Match]:
    keypoints = [np.frombuffer(each, KEYPOINT) for each in pictures]
    candidates = _candidates(keypoints, sides)
    for one, other, mirrored in track(candidates, "Looking for copies", len(candidates)):
        here, there = _corresponding_places(keypoints[one], keypoints[other], mirrored)
        occupied = keypoints[one]["place"], keypoints[other]["place"]
        while len(here) >= _FEWEST_CELLS:
            fits = _fitting_one_transform(here, there)
            if (cells := _cell_count(here[fits], there[fits])) < _FEWEST_CELLS:
                break
            broad = max(_BROAD_COVERAGE * _cell_count(*occupied), _FEWEST_BROAD_CELLS)
            is_broad = cells >= broad and _covers_the_middle(here[fits], occupied[0])
            if is_broad or not _is_overlay(here[fits], there[fits]):
                yield Match(one, other, is_broad)
                break
            here, there = here[~fits], there[~fits]  # the skin beneath may still be a copy


def _corresponding_places(one: Keypoints, other: Keypoints, mirrored: int) -> tuple[Places, Places]:
    import cv2

    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(
        one["descriptors"][:, 0].copy(), other["descriptors"][:, mirrored].copy()
    )
    close = [each for each in matches if each.distance <= _MATCHING]
    here = one["place"][[each.queryIdx for each in close]].astype(np.float32)
    there = other["place"][[each.trainIdx for each in close]].astype(np.float32)
    return here, there * np.array([-1 if mirrored else 1, 1], np.float32)


def _fitting_one_transform(here: Places, there: Places) -> NDArray[np.bool_]:
    import cv2

    return np.asarray(cv2.estimateAffinePartial2D(here, there)[1]).ravel() > 0


def _covers_the_middle(agreeing: Places, every: NDArray[np.uint8]) -> bool:
    low, high = every.min(0).astype(np.float32), every.max(0).astype(np.float32)
    in_the_middle = (np.abs(agreeing - (low + high) / 2) <= (high - low) / 3).all(1)
    return _cell_count(agreeing[in_the_middle]) >= _FEWEST_MIDDLE_CELLS


def _is_overlay(here: Places, there: Places) -> bool:
    """A burnt-in caption has not moved. A ruler's ticks fit any other's, but lie along one line."""
    is_unmoved = np.median(np.abs(here - there).max(1)) <= _UNMOVED
    return bool(is_unmoved or np.linalg.eigvalsh(np.cov(here.T))[0] < _RULER_WIDTH**2)


def _cell_count(*pictures: NDArray[np.generic]) -> int:
    """Of the picture whose places lie in the fewest."""
    return min(len(set(_cells(places).tolist())) for places in pictures)


def _cells(places: NDArray[np.generic]) -> Indices:
    cells: Indices = (places.astype(np.int64) // _CELL) @ np.array([_SIDE, 1], np.int64)
    return cells


def _candidates(keypoints: Sequence[Keypoints], sides: Indices) -> list[list[int]]:
    """For each picture, the few others that share the most keypoints, and 1 if as its mirror."""
    descriptors = np.concatenate([each["descriptors"] for each in keypoints]).reshape(-1, _BYTES)
    picture_of = np.repeat(np.arange(len(keypoints)), list(map(len, keypoints)))
    # One number stands for each link, once, or near-identical frames would fill the memory.
    shape, codes = (len(picture_of), len(picture_of), 2), np.empty(0, np.int64)
    for close in _close_pairs(descriptors, np.repeat(sides[picture_of], 2)):
        keypoint, view = np.divmod(close.T, 2)
        found = np.ravel_multi_index((*keypoint, view[0] ^ view[1]), shape)
        codes = np.sort(np.concatenate([codes, found]))  # union1d hashes, which is far slower
        codes = codes[np.diff(codes, prepend=-1) > 0]
    one, other, mirrored = np.unravel_index(codes, shape)
    places = np.concatenate([each["place"] for each in keypoints]).astype(np.int16)
    unmoved = (np.abs(places[one] - places[other]).max(1) <= _UNMOVED) & (mirrored == 0)
    kinds = len(keypoints), len(keypoints), 2, 2
    codes = np.ravel_multi_index((picture_of[one], picture_of[other], mirrored, unmoved), kinds)
    codes, votes = np.unique(codes, return_counts=True)
    links = np.column_stack(np.unravel_index(codes, kinds))
    # Keypoints that have not moved hold a ballot apart, or an overlay would outvote every copy.
    ballots = 2 * links[:, 1] + links[:, 3]
    order = np.lexsort((-votes, ballots))
    order = order[votes[order] >= _FEWEST_VOTES]
    rank = np.arange(len(order)) - np.searchsorted(ballots[order], ballots[order])
    chosen: list[list[int]] = np.unique(links[order[rank < _MOST_CANDIDATES], :3], axis=0).tolist()
    return chosen


def _close_pairs(descriptors: NDArray[np.uint8], sides: Indices) -> Iterator[Indices]:
    """For each hash table, the close descriptors of unlike sides that share a bucket."""
    columns, words = np.ascontiguousarray(descriptors.T), descriptors.view(np.uint16)
    ones_in = np.array([word.bit_count() for word in range(2**16)], np.uint8)
    key_bits = min(max(len(descriptors).bit_length() + 3, _FEWEST_BITS_IN_KEY), 31)

    def close(pairs: Indices) -> Indices:
        pairs = pairs.compress(sides.take(pairs[:, 0]) != sides.take(pairs[:, 1]), axis=0)
        one, other = (words.take(each, axis=0) for each in pairs.T)
        ones = ones_in.take(one ^ other).view(np.uint64).ravel()
        return pairs.compress(ones * _SUM_OF_BYTES >> np.uint64(56) <= _CLOSE, axis=0)

    for table in track(range(_TABLES), "Indexing keypoints", _TABLES):
        keys = np.zeros(len(descriptors), np.uint32)
        for bit in shuffled(8 * _BYTES, table)[:key_bits]:
            keys <<= 1
            keys |= columns[bit // 8] >> bit % 8 & 1
        pairs = pairs_in_buckets(keys, _NEIGHBOURS)
        # A few at a time stay in the processor's cache.
        parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
        yield np.concatenate(list(map(close, parts)))
