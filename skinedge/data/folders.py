"""What the names of an image's folders say about it."""

from collections.abc import Iterable, Sequence

from skinedge.classes import ClassTable, builtin_class
from skinedge.data.labels import class_of
from skinedge.data.layouts import conventions, pattern, split_in
from skinedge.run import Split


class FolderNames:
    """The folders of some images, level by level from the top."""

    def __init__(self, paths: Sequence[str], classes: ClassTable) -> None:
        chains = {tuple(path.split("/")[:-1]) for path in paths}
        depth = max(map(len, chains), default=0)
        levels = [{chain[n] for chain in chains if len(chain) > n} for n in range(depth)]

        def is_class(name: str) -> bool:
            return bool(class_of(name, classes) or builtin_class(name))

        splitting = [n for n, names in enumerate(levels) if all(map(split_in, names))]
        self._split_level = next((n for n in splitting if len(levels[n]) > 1), None)
        others = [n for n in range(depth) if n not in splitting]
        known = [n for n in others if any(map(is_class, levels[n]))]
        # A level with one name is a wrapper, as unzipping leaves.
        varied = [n for n in others if len(levels[n]) > 1]
        self.are_known_classes = bool(known)
        self._class_level = next(iter(known + varied + others[-1:]), None)
        if known and varied and (upper := varied[0]) < (lower := known[0]):
            # refer/melanoma beside fine/nevus has its classes on top. A folder for each hospital,
            # with a melanoma folder in each, does not.
            pairs = {(chain[upper], chain[lower]) for chain in chains if len(chain) > lower}
            if len(pairs) == len(levels[lower]) and not _contain(levels[upper]):
                self._class_level, self.are_known_classes = upper, False
        self.labels = [] if self._class_level is None else sorted(levels[self._class_level])

    @property
    def could_be_classes(self) -> bool:
        return self.are_known_classes or (bool(self.labels) and not _contain(self.labels))

    def label(self, path: str) -> str | None:
        return _folder_at(path, self._class_level)

    def split(self, path: str) -> Split | None:
        return split_in(_folder_at(path, self._split_level) or "")


def _contain(names: Iterable[str]) -> bool:
    """Whether folders only part a download: images_part_1, or train beside extra."""
    containers = pattern(conventions().containers)
    return any(containers.search(name) or split_in(name) for name in names)


def _folder_at(path: str, level: int | None) -> str | None:
    folders = path.split("/")[:-1]
    return folders[level] if level is not None and level < len(folders) else None
