"""Finding copies among images, and joining their groups so that no split parts them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from skinedge.data.fingerprint import matching_pairs
from skinedge.data.groups import joined_name, linked
from skinedge.run import Case

# Real copies are in a few groups. A match across more is a pattern that the pictures share.
_MOST_GROUPS_LINKED = 20


@dataclass(frozen=True)
class Copies:
    """Sets of positions in a list of cases."""

    exact: list[list[int]]  # the same bytes
    near: list[list[int]]  # the same picture, in two or more different files
    look_alikes: list[list[int]]  # match as near copies do, but too widely to be believed


def find_copies(cases: Sequence[Case]) -> Copies:
    by_hash = defaultdict(list)
    for index, case in enumerate(cases):
        by_hash[case.sha256].append(index)
    files = [same for sha256, same in by_hash.items() if sha256]
    exact = [same for same in files if len(same) > 1]
    pairs = matching_pairs([cases[same[0]].fingerprint for same in files])
    alike = [sorted(i for file in each for i in files[file]) for each in linked(pairs)]

    copies = Copies(exact, near=[], look_alikes=[])
    for each in alike:
        spread = min(len({cases[i].group for i in each}), len({cases[i].sha256 for i in each}))
        (copies.near if spread <= _MOST_GROUPS_LINKED else copies.look_alikes).append(each)
    return copies


def with_copies_grouped(cases: Sequence[Case], copies: Copies) -> list[Case]:
    joined = _joined_names(cases, copies.exact + copies.near)
    return [replace(c, group=joined[c.group]) if c.group in joined else c for c in cases]


def _joined_names(cases: Sequence[Case], copies: Iterable[list[int]]) -> dict[str, str]:
    names: dict[str, str] = {}
    for groups in linked([cases[index].group for index in each] for each in copies):
        names |= dict.fromkeys(groups, joined_name(groups))
    return names
