"""Taking in what was measured on another device: by bench there, or by the Android app."""

from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import AwareDatetime

from skinedge.bench.device import Device
from skinedge.bench.judge import Candidate, Judge
from skinedge.bench.selection import run_bundles, usable
from skinedge.bench.store import current_verdicts, keep_verdict, under_own_margins
from skinedge.bench.testset import judging_set, recorded_test_split
from skinedge.bench.timing import Measurement
from skinedge.bench.verdicts import Benchmark, BundleVerdict, exit_code
from skinedge.bundle import Bundle
from skinedge.console import note, warn
from skinedge.data.options import Labels
from skinedge.errors import InputError
from skinedge.run import Folders, Run
from skinedge.storage import StrPath, read_json, record_from


class PhoneResult(Measurement):
    """What the Android app writes."""

    format_version: int = 2
    bundle: str
    date: AwareDatetime | None = None  # format 1 has none
    model_sha256: str
    data_sha256: str
    device: Device


class _Imported(NamedTuple):
    verdict: BundleVerdict
    measurement: Measurement | None
    dated: bool = True  # by the device, and not merely by the time of its file


def import_verdicts(
    file: StrPath,
    run: StrPath | None = None,
    *,
    data: Folders | None = None,
    labels: Labels = None,
) -> Benchmark:
    """Judge what a device measured by the run's margins, and keep all the verdicts or none.

    `data` is the labelled set that it measured, if not the run's test split. Where the run has
    newer evidence from the same device, that stands and is returned.
    """
    opened, values = Run.find(run), read_json(Path(file))
    if data is None:
        judged = recorded_test_split(opened)
    else:
        judged = judging_set(opened, opened.info.classes, data, labels)
    importer = _Importer(opened, Judge.of_run(opened, judged), Path(file))
    from_phone = "probabilities" in values or "outputs" in values
    imported = [importer.from_phone(values)] if from_phone else importer.from_bench(values)

    kept = current_verdicts(opened, usable(importer.bundles))
    verdicts = [_newest(opened, each, kept) for each in imported]
    return Benchmark(
        exit_code=exit_code(
            [each.verdict for each in verdicts],
            asked_by_name=False,
            crashed=any(each.broke_down for each in verdicts),
        ),
        device=verdicts[0].device,
        data=judged.info,
        bundles=verdicts,
        other_devices=[],
        measurements={
            each.verdict.bundle: each.measurement
            for each in imported
            if each.measurement and each.verdict in verdicts
        },
    )


class _Importer:
    def __init__(self, run: Run, judge: Judge, file: Path) -> None:
        self._run, self._judge, self._file = run, judge, file
        self.bundles = run_bundles(run)

    def from_phone(self, values: dict[str, Any]) -> _Imported:
        if first_format := "probabilities" in values:
            values["outputs"] = {"probabilities": values.pop("probabilities")}
        result = record_from(PhoneResult, values, self._file)
        candidate = Candidate.of(self._bundle(result))
        if first_format:
            candidate = replace(candidate, outputs=("probabilities",))
        date = result.date or datetime.fromtimestamp(self._file.stat().st_mtime, timezone.utc)
        verdict = self._judge.verdict(candidate, result, result.device)
        return _Imported(_dated(verdict, date), result, dated=result.date is not None)

    def from_bench(self, values: dict[str, Any]) -> list[_Imported]:
        result = record_from(Benchmark, values, self._file)
        ran = [each for each in result.bundles if each.verdict != "NOT RUN" or each.broke_down]
        if not ran:
            raise InputError(
                f"No bundle ran in {self._file}. Run `skinedge doctor` on that device."
            )
        if not result.own_margins:
            note("The device used other margins, so its results are judged by the run's")
        return [self._judged_again(each, result.measurements.get(each.bundle)) for each in ran]

    def _judged_again(self, claimed: BundleVerdict, measured: Measurement | None) -> _Imported:
        bundle = self._bundle(claimed)
        candidate, device = Candidate.of(bundle), claimed.device
        if claimed.flag != candidate.flag:
            raise InputError(
                f"The device's {bundle.name} flags at another threshold than this run's. "
                "Put this run's bundle on the device, and measure again."
            )
        if measured:
            verdict = self._judge.verdict(candidate, measured, device)
        elif claimed.broke_down:
            verdict = self._judge.not_run(candidate, str(claimed.reason), device, broke_down=True)
        elif claimed.parity:  # format 1 has figures, but no raw outputs
            verdict = under_own_margins(self._run, claimed)
            verdict = verdict.model_copy(update={"data": self._judge.judged.info})
        else:
            raise InputError(f"{self._file} has no results for {bundle.name}. Measure it again.")
        return _Imported(_dated(verdict, claimed.date), measured)

    def _bundle(self, found: BundleVerdict | PhoneResult) -> Bundle:
        bundle = self.bundles.get(found.bundle)
        if isinstance(bundle, InputError):
            raise bundle
        if bundle is None or bundle.sha256 != found.model_sha256:
            raise InputError(
                f"The device measured another model: its {found.bundle} is not this run's. "
                "Put this run's bundle on the device, and measure again."
            )
        if found.data_sha256 != self._judge.judged.info.sha256:
            raise InputError("The device measured other data. Name that data with --data.")
        return bundle


def _dated(verdict: BundleVerdict, date: datetime) -> BundleVerdict:
    """A clock that is ahead must not give a verdict that no later one can replace."""
    return verdict.model_copy(update={"date": min(date, datetime.now(timezone.utc))})


def _newest(run: Run, imported: _Imported, kept: list[BundleVerdict]) -> BundleVerdict:
    new = imported.verdict
    for old in filter(new.replaces, kept):
        # Copying a file renews its time, which is too little to put a PASS over bad news.
        doubtful = not imported.dated and new.verdict == "PASS" != old.verdict
        if old.date > new.date or doubtful:
            age = "has no date" if doubtful else f"is of {new.date:%Y-%m-%d %H:%M:%S}"
            warn(
                f"The run has a newer verdict for {new.bundle} on this device, {old.verdict} of "
                f"{old.date:%Y-%m-%d %H:%M:%S}, which stands. The file's {age}. Measure again"
                + (" with a newer app." if doubtful else ", with the device's clock set right.")
            )
            return old
    if keep_verdict(run, new):
        note(f"Kept the verdict for {new.bundle} in {run.folder}")
    return new
