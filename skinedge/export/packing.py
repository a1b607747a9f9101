"""Packing the test split for a device. Only `export --with-test-set` does this.

The copies are numbered and have no metadata, since names and tags can identify a patient.
"""

import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from skinedge.artifacts.run import PACKED_INDEX, Run
from skinedge.data.dataset import Dataset
from skinedge.pictures.images import read_image
from skinedge.pictures.metadata import without_metadata
from skinedge.support.console import note
from skinedge.support.errors import WorkError
from skinedge.support.parallel import mapped
from skinedge.support.storage import sha256_of, staged

Add = Callable[[int, bytes, str], None]  # takes a copy's number, content and suffix


def pack_test_set(run: Run, test: Dataset, *, as_folder: bool, as_android_kit: bool) -> None:
    with ExitStack() as packs:
        adders = [
            packs.enter_context(pack(run, test))
            for pack in [_folder] * as_folder + [_android_kit] * as_android_kit
        ]
        copies = mapped(lambda path: _copy_of(run, path), test.paths, "Packing test images")
        for number, (content, suffix) in enumerate(copies, 1):
            for add in adders:
                add(number, content, suffix)


@contextmanager
def _folder(run: Run, test: Dataset) -> Iterator[Add]:
    images: list[dict[str, str]] = []

    def add(number: int, content: bytes, suffix: str) -> None:
        (file := draft / f"{number}{suffix}").write_bytes(content)
        hashes = {"sha256": sha256_of(file), "original_sha256": test.cases[number - 1].sha256}
        images.append({"file": file.name, **hashes})

    with staged(run.test_set) as draft:
        draft.mkdir()
        yield add
        index = {"format_version": 1, "data_sha256": test.sha256, "images": images}
        (draft / PACKED_INDEX).write_text(json.dumps(index), encoding="utf-8")
    note(f"Copied {len(test):,} test images to {run.test_set}. Guard the run as you guard them.")


@contextmanager
def _android_kit(run: Run, test: Dataset) -> Iterator[Add]:
    files = [f"images/{number}" for number in range(1, len(test) + 1)]
    contents = {
        "format_version": 1,
        "run_created": run.info.created.isoformat(),
        "data_sha256": test.sha256,
        "images": [{"file": file, "image": file} for file in files],
    }
    with staged(run.android_kit) as draft, zipfile.ZipFile(draft, "w") as kit:
        kit.writestr("kit.json", json.dumps(contents))
        yield lambda number, content, _: kit.writestr(files[number - 1], content)
    note(f"Packed {len(test):,} test images into {run.android_kit}. Guard it as you guard them.")


def _copy_of(run: Run, path: Path) -> tuple[bytes, str]:
    (content, suffix), rule = without_metadata(path), run.settings.model.input_rule
    copy = io.BytesIO(content)
    copy.name = f"{path} without its metadata"
    if not np.array_equal(read_image(copy, rule), read_image(path, rule)):
        raise WorkError(f"{copy.name} is another picture. Give the device the data with --data.")
    return content, suffix
