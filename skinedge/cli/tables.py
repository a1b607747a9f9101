"""Terminal tables in which users' text stays text."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skinedge.bench.testset import DataInfo
    from skinedge.metrics.figures import Estimate

_STYLES = {"PASS": "green", "FAIL": "bold red", "INCONCLUSIVE": "yellow", "NOT RUN": "dim"}


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    # Imported here, because predict shows no such table and must start quickly.
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        table.add_column(Text(title), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell), _STYLES.get(cell, "")) for cell in row))
    # A log has no width to respect, and wrapped rows are hard to search.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def with_interval(estimate: "Estimate | None", show: Callable[[float], str] = percent) -> str:
    if estimate is None:
        return "-"
    return f"{show(estimate.value)} ({show(estimate.low)} to {show(estimate.high)})"


def auc(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def describe_data(data: "DataInfo") -> str:
    whole = f"the whole data set {printable(data.name or '')}".rstrip()
    source = "the test split" if data.test_split else whole
    if data.ancestors_split:
        source = f"the earlier test split in {printable(data.name or '')}"
    source = "the LEAKY test split" if data.leak else source
    kind = "synthetic images" if data.synthetic else "images"
    leak = f". {data.leak}" if data.leak else ""
    if data.seen_images:
        leak += f". The lesions of {data.seen_images:,} trained or validated the model"
    return f"{source}, {data.images:,} {kind} of {data.lesions:,} lesions{leak}"


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
