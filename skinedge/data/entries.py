"""What a folder's tables and names say about each image, joined row by row."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from skinedge.console import some_of
from skinedge.data.columns import ONE, ZERO, Columns, known_value
from skinedge.data.files import DataFiles, stem_of
from skinedge.data.folders import FolderNames
from skinedge.data.groups import Identity
from skinedge.data.labels import Labeller
from skinedge.data.layouts import conventions, split_called, split_in
from skinedge.data.problems import Problems
from skinedge.data.sources import Sources, split_of
from skinedge.data.table import without_decimal
from skinedge.errors import InputError
from skinedge.run import Split


@dataclass(slots=True)
class Entry:
    place: str = ""  # the row or the file that labels it, for messages
    spelled: str = ""  # its label there
    label: str | None = None  # after --map. None if it is ignored or at fault
    ignored: bool = False
    split: Split | None = None
    implied_split: Split | None = None  # by the name of its table or folder
    identities: tuple[Identity, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)


def read_entries(
    files: DataFiles, sources: Sources, labeller: Labeller, problems: Problems
) -> dict[str, Entry]:
    """By path. An entry without a place has no label."""
    reader = _Reader(files, sources, labeller, problems)
    if not sources.labels:
        reader.label_by_folder()
    # A table of lesions or patients reaches the images through the tables that name them.
    tables = [*sources.labels, *sources.others]
    keyed = sorted(
        (c for c in tables if c.image is None), key=lambda c: "lesion" not in c.identities
    )
    for columns in [c for c in tables if c.image is not None] + keyed:
        if columns in sources.labels:
            reader.label_by_table(columns)
        else:
            reader.describe_by_table(columns)
    reader.settle_splits()
    return reader.entries


class _Reader:
    def __init__(
        self, files: DataFiles, sources: Sources, labeller: Labeller, problems: Problems
    ) -> None:
        self._files, self._labeller, self._problems = files, labeller, problems
        self._skip_missing = sources.options.skip_missing
        self.entries = {path: Entry() for path in files.paths}

    def label_by_folder(self) -> None:
        folders = FolderNames(self._files.pictures, self._labeller.classes)
        for path in self._files.pictures:
            entry = self.entries[path]
            entry.place = self._files.prefix + path
            if (name := folders.label(path)) is None:
                self._problems.add("loose-images", entry.place)
            else:
                entry.spelled, entry.label = self._labeller.choose((name,))
                entry.ignored = entry.label is None

    def label_by_table(self, columns: Columns) -> None:
        table, find = columns.table, self._finder(columns)
        implied, key = split_of(table, self._files), _key_column(columns)
        rows = matched = 0
        for line, cells in table.rows():
            rows += 1
            row, name, paths = Entry(table.place(line)), cells[key], find(cells)
            row.implied_split = implied
            matched += bool(paths)
            if any(cells[len(table.header) :]):
                self._problems.add("ragged-rows", row.place)
            elif not paths:
                if not self._is_ignored(cells, columns):
                    kind = "skipped-rows" if self._skip_missing else "missing-images"
                    self._problems.add(kind, f"{row.place} ({name or 'no name'})")
            else:
                self._read_label(row, cells, columns)
                if columns.image is not None:
                    paths = self._one_of(paths, row, name)
            for path in paths:
                self._label(self.entries[path], row, cells, columns)
        if not rows:
            raise InputError(f"{table} has no rows below its header. Add one for each image.")
        if not matched and self._skip_missing:
            raise InputError(
                f"No row of {table} names an image in {self._files.folder}. "
                "Check the folder, or name the right column with --image-column."
            )

    def describe_by_table(self, columns: Columns) -> None:
        find, implied = self._finder(columns), split_of(columns.table, self._files)
        matched = False
        for _, cells in columns.table.rows():
            split = None if columns.split is None else split_called(cells[columns.split])
            for path in find(cells):
                matched, entry = True, self.entries[path]
                entry.split = entry.split or split
                entry.implied_split = entry.implied_split or implied
                _describe(entry, cells, columns)
        if columns.identities and not matched:
            self._problems.add("unmatched-tables", columns.table.name)

    def settle_splits(self) -> None:
        """Names give a split only when they give two sides: a lone train.csv is all the data."""
        labelled = {path: entry for path, entry in self.entries.items() if entry.label}
        folders = FolderNames(list(labelled), self._labeller.classes)
        by_table = [entry.implied_split for entry in labelled.values()]
        if len(sides := set(by_table)) == 2 and None in sides and "train" not in sides:
            by_table = [split or "train" for split in by_table]  # only the held-out part is listed
        for splits in (by_table, list(map(folders.split, labelled))):
            if len(set(splits) - {None}) > 1:
                for entry, split in zip(labelled.values(), splits, strict=True):
                    entry.split = entry.split or split

    def _finder(self, columns: Columns) -> Callable[[list[str]], Sequence[str]]:
        """From a row's cells to the paths that it is about."""
        key, near = _key_column(columns), self._files.folder_of(columns.table.path)
        if columns.image is not None:
            return lambda cells: self._files.called(cells[key], near)
        kind = next(iter(columns.identities))
        by_id, by_name = defaultdict(list), defaultdict(list)
        for path in self._files.pictures:
            for each in _ids(self.entries[path].identities, kind):
                by_id[each].append(path)
            for name in {stem_of(path), *path.split("/")[:-1]}:
                by_name[name.casefold()].append(path)

        def find(cells: list[str]) -> list[str]:
            name = known_value(cells[key]).casefold()
            paths = by_id.get(name) or by_name.get(name, [])
            # Lesions may be numbered within each patient.
            patient = _ids(_identities(cells, columns), "patient")
            others = [_ids(self.entries[path].identities, "patient") for path in paths]
            if any(patient & each for each in others):
                return [
                    path
                    for path, each in zip(paths, others, strict=True)
                    if not each or patient & each
                ]
            return [] if patient and len(set().union(*others)) > 1 else paths

        return find

    def _one_of(self, paths: Sequence[str], row: Entry, name: str) -> Sequence[str]:
        if len(paths) > 1 and (split := row.split or row.implied_split):
            paths = [p for p in paths if split in map(split_in, p.split("/")[:-1])] or paths
        if len(paths := self._files.without_twins(paths)) > 1:
            self._problems.add(
                "ambiguous-images", f"{row.place} ({name} could be {some_of(paths[:3])})"
            )
            row.label = None
            return [] if self.entries[paths[-1]].place else paths
        return paths

    def _is_ignored(self, cells: list[str], columns: Columns) -> bool:
        levels = _levels(cells, columns)
        return levels is not None and self._labeller.choose(levels)[1] is None

    def _read_label(self, row: Entry, cells: list[str], columns: Columns) -> None:
        if (levels := _levels(cells, columns)) is not None:
            row.spelled, row.label = self._labeller.choose(levels)
            row.ignored = row.label is None
        if row.ignored:
            return
        if columns.split is not None:
            row.split = split_called(cells[columns.split])
            if row.split is None:
                self._problems.add("unknown-splits", f"{row.place} ({cells[columns.split]!r})")
        if not row.label and columns.one_hot:
            marks = some_of(
                f"{columns.table.header[c]} is {cells[c]!r}" for c in _marked(cells, columns)
            )
            self._problems.add("unclear-marks", f"{row.place} ({marks or 'none is marked'})")
        elif not row.label:
            self._problems.add("empty-labels", f"{row.place} ({cells[_key_column(columns)]})")

    def _label(self, entry: Entry, row: Entry, cells: list[str], columns: Columns) -> None:
        if not entry.place:
            entry.place, entry.spelled, entry.label = row.place, row.spelled, row.label
            entry.ignored = row.ignored
            entry.split = row.split or entry.split
            entry.implied_split = row.implied_split or entry.implied_split
        elif (entry.label or entry.ignored) and (row.label or row.ignored):
            identities = _identities(cells, columns)
            agree = (
                self._labeller.same_class(entry.label, row.label)
                and (row.split or row.implied_split) in (None, entry.split or entry.implied_split)
                and all(_ids(identities, k) <= _ids(entry.identities, k) for k, _ in identities)
            )
            if not agree:
                same_table = entry.place.startswith(f"{columns.table.name},")
                second = row.place.rpartition(", ")[2] if same_table else row.place
                name = cells[_key_column(columns)]
                self._problems.add("conflicting-rows", f"{entry.place} and {second} ({name})")
        _describe(entry, cells, columns)


def _key_column(columns: Columns) -> int:
    return next(iter(columns.identities.values())) if columns.image is None else columns.image


def _levels(cells: list[str], columns: Columns) -> tuple[str, ...] | None:
    """A row's label, at each level of detail that it has. None if its marks are unclear."""
    if not columns.one_hot:
        values, empty = columns.label_values, conventions().empty_cells
        texts = (without_decimal(cells[column]) for column in columns.label_choices[0])
        return tuple("" if t.lower() in empty else values.get(t.lower(), t) for t in texts)
    marked = _marked(cells, columns)
    if not marked:
        return (columns.layout.unmarked if all(cells[c] for c in columns.one_hot) else "",)
    clear = len(marked) == 1 and ONE.fullmatch(cells[marked[0]])
    return (columns.table.header[marked[0]],) if clear else None


def _marked(cells: list[str], columns: Columns) -> list[int]:
    return [column for column in columns.one_hot if not ZERO.fullmatch(cells[column])]


def _identities(cells: list[str], columns: Columns) -> tuple[Identity, ...]:
    found = ((kind, known_value(cells[column])) for kind, column in columns.identities.items())
    return tuple(identity for identity in found if identity[1])


def _ids(identities: Sequence[Identity], kind: str) -> set[str]:
    return {name.casefold() for each, name in identities if each == kind}


def _describe(entry: Entry, cells: list[str], columns: Columns) -> None:
    """Add a row's identities and cells. Of two tables with one title, the first read is kept."""
    identities = _identities(cells, columns)
    entry.identities += tuple(each for each in identities if each not in entry.identities)
    standard = {name: _fact(name, cells[column]) for name, column in columns.facts.items()}
    standard |= dict.fromkeys(columns.identities, "") | dict(identities)
    own = {title: cells[column] for title, column in columns.kept.items()}
    for title, cell in (own | standard).items():
        if cell and title not in entry.columns:
            entry.columns[title] = sys.intern(cell)  # most cells repeat, down a long table


@lru_cache(maxsize=4096)
def _fact(name: str, cell: str) -> str:
    value = known_value(cell)
    return conventions().fact_values.get(name, {}).get(value.lower(), value)
