"""The verdicts that a run keeps: the newest for each bundle, device and data set."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skinedge.bench.verdicts import BundleVerdict
from skinedge.bundle import Bundle
from skinedge.console import warn
from skinedge.errors import InputError
from skinedge.metrics.parity import gates, regated
from skinedge.run import Run
from skinedge.storage import own_file, read_record, sha256_of_lines, write_record

_OTHER_MARGINS = "other-margins"  # a folder that nothing reads back


def keep_verdict(run: Run, verdict: BundleVerdict, *, own_margins: bool = True) -> bool:
    """Whether it could be written. A measurement must not be lost to a full or read-only disk."""
    folder = run.verdicts if own_margins else own_file(run.verdicts, _OTHER_MARGINS)
    key = sha256_of_lines([verdict.hardware, verdict.data_sha256])[:12]
    try:
        write_record(folder / f"{verdict.bundle}@{key}.json", verdict)
    except OSError as error:
        warn(
            f"The verdict for {verdict.bundle} could not be kept in {folder} ({error.strerror}), "
            "so reports will lack it. To keep it, use --json on another disk, and --import later."
        )
        return False
    # A crash does not know its GPU, so what this replaces may have another name.
    for path in _files(folder):
        with suppress(InputError, OSError):
            if path.stem != f"{verdict.bundle}@{key}" and verdict.replaces(_read(path)):
                path.unlink()
    return True


def current_verdicts(run: Run, bundles: Sequence[Bundle]) -> list[BundleVerdict]:
    """Those for exactly these models, on any data, oldest first. Any other is void."""
    kept = []
    for path in _files(run.verdicts):
        try:
            kept.append(_read(path))
        except InputError as error:
            warn(str(error))
    current = [under_own_margins(run, each) for each in kept if any(map(each.is_of, bundles))]
    return sorted(current, key=lambda verdict: verdict.date)


def count_verdicts(run: Run) -> int:
    return len(_files(run.verdicts))


def under_own_margins(run: Run, verdict: BundleVerdict) -> BundleVerdict:
    """Decided again from its figures, since format 1 kept verdicts under any margins."""
    if verdict.parity is None:
        return verdict
    figures = regated(verdict.parity.figures, gates(run.info.classes, run.settings.parity))
    parity = verdict.parity.model_copy(update={"figures": figures})
    changed = verdict.margins_replaced or parity != verdict.parity
    return verdict.model_copy(
        update={"verdict": parity.verdict, "parity": parity, "margins_replaced": changed}
    )


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.json"))


def _read(path: Path) -> BundleVerdict:
    return read_record(BundleVerdict, own_file(path.parent, path.name))
