"""What bench finds, and how a run keeps it: one verdict for each bundle and device."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from skinedge.bench.device import Device
from skinedge.bench.testset import DataInfo
from skinedge.bench.timing import Performance
from skinedge.bundle import NOTICE, Bundle
from skinedge.console import warn
from skinedge.errors import InputError, WorkError
from skinedge.flag import FlagRule
from skinedge.metrics.parity import Comparison, Verdict
from skinedge.run import Run
from skinedge.runtimes.runner import RuntimeInfo
from skinedge.storage import Record, own_file, read_record, sha256_of_lines, write_record


class ChangedPrediction(Record):
    image: str
    label: str
    reference: str
    answer: str


class Parity(Record):
    figures: list[Comparison]
    agreement: float
    largest_probability_difference: float
    changed: list[ChangedPrediction]


class Simulation(Record):
    """The graph's arithmetic in another runtime. It never stands for the target's verdict."""

    runtime: RuntimeInfo
    would_be: Verdict
    parity: Parity


class BundleVerdict(Record):
    format_version: int = 1
    bundle: str
    verdict: Verdict | Literal["NOT RUN"]
    reason: str | None = None  # why it was not run
    command: str | None = None  # that gives the verdict where it can run
    date: datetime
    device: Device
    model_sha256: str
    flag: FlagRule | None
    data_sha256: str
    runtime: RuntimeInfo | None = None
    performance: Performance | None = None
    parity: Parity | None = None
    simulation: Simulation | None = None

    def is_of(self, bundle: Bundle) -> bool:
        ours = bundle.name, bundle.sha256, bundle.manifest.flag
        return (self.bundle, self.model_sha256, self.flag) == ours

    @property
    def hardware(self) -> str:
        gpu = self.runtime and self.runtime.gpu
        return f"{gpu} in {self.device}" if gpu else str(self.device)


class Benchmark(Record):
    format_version: int = 1
    notice: str = NOTICE
    exit_code: int
    device: Device
    data: DataInfo
    bundles: list[BundleVerdict]
    other_devices: list[BundleVerdict]  # kept in the run, and still valid


def exit_code(verdicts: Sequence[str], *, asked_by_name: bool, crashed: bool = False) -> int:
    if "FAIL" in verdicts:
        return 1
    if crashed:
        return WorkError.exit_code
    missing = "NOT RUN" in verdicts and (asked_by_name or set(verdicts) == {"NOT RUN"})
    return 3 if missing or "INCONCLUSIVE" in verdicts else 0


def keep_verdict(run: Run, verdict: BundleVerdict) -> None:
    # With the data in the name, a trial on other images cannot displace the test split's verdict.
    key = sha256_of_lines([verdict.hardware, verdict.data_sha256])[:12]
    write_record(run.verdicts / f"{verdict.bundle}@{key}.json", verdict)


def valid_verdicts(run: Run, bundles: Sequence[Bundle], data_sha256: str) -> list[BundleVerdict]:
    """Those kept for exactly these models and this data. Any other is void."""
    kept = []
    for path in sorted(run.verdicts.glob("[!.]*.json")):
        try:
            kept.append(read_record(BundleVerdict, own_file(run.verdicts, path.name)))
        except InputError as error:
            warn(str(error))
    return [
        each for each in kept if each.data_sha256 == data_sha256 and any(map(each.is_of, bundles))
    ]
