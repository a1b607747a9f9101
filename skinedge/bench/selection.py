"""Choosing the bundles of a run that bench works on."""

import shlex

from skinedge.bundle import Bundle, reference_bundle
from skinedge.errors import InputError
from skinedge.quantization.stored import SUMMARY, QuantizationSummary
from skinedge.run import Run
from skinedge.storage import own_file, read_record
from skinedge.targets import TARGETS


def run_bundles(run: Run, target: str | None) -> list[Bundle]:
    checkpoint = reference_bundle(run).manifest.checkpoint_sha256
    folders = sorted(folder for folder in run.bundles.glob("[!.]*") if folder.is_dir())
    wanted = [f for f in folders if target in (None, "all", f.name, f.name.split("-")[0])]
    export = f"`skinedge export {shlex.quote(str(run.folder))} --target all`"
    if not wanted:
        names = ", ".join(folder.name for folder in folders)
        raise InputError(
            f"{run.folder} has no bundle for {target}. It has {names}."
            if folders
            else f"{run.folder} has no bundles. Run {export}."
        )
    bundles = [Bundle.open(own_file(run.bundles, folder.name)) for folder in wanted]
    summary = own_file(run.quantized, SUMMARY)
    latest = read_record(QuantizationSummary, summary).graph_sha256 if summary.is_file() else None
    for bundle in bundles:
        if latest and bundle.manifest.quantized_sha256 not in (None, latest):
            raise InputError(f"{bundle.folder} is older than the last quantize. Run {export}.")
        if bundle.manifest.checkpoint_sha256 != checkpoint:
            raise InputError(
                f"{bundle.folder} is of another checkpoint. Remove it, or run {export}."
            )
        if bundle.manifest.classes != run.info.classes:
            raise InputError(f"{bundle.folder} has another class table than its run. Run {export}.")
    return sorted(
        bundles,
        key=lambda bundle: [n for t in TARGETS.values() for n in t.bundle_names].index(bundle.name),
    )
