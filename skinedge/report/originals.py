"""Finding a few of a run's images, without checking all of them."""

from pathlib import Path

from skinedge.errors import InputError
from skinedge.images import Pixels, read_image
from skinedge.run import Case, Run
from skinedge.storage import StrPath, sha256_of


class Originals:
    """`moved_to` is where the run's images are now, if they have moved."""

    def __init__(self, run: Run, moved_to: StrPath | None) -> None:
        self.moved_to = moved_to
        self._folders = run.recorded_folders if moved_to is None else run.data_folders(moved_to)
        self._test_set = run.test_set

    def find(self, case: Case) -> Path | None:
        """Only the very file that the run was made with will do."""
        paths = self._folders[case.source] / case.path, self._test_set / case.packed_path
        return next((p for p in paths if p.is_file() and sha256_of(p) == case.sha256), None)

    def read(self, case: Case, size: int) -> Pixels:
        path = self.find(case)
        if path is None:
            raise InputError(
                f"The run's image {case.path} is missing from {self._folders[case.source]} or has "
                "changed. Restore it, or give the original folder with --data."
            )
        return read_image(path, size)
