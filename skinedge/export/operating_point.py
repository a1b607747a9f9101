"""The flag's threshold. It belongs to the run, so its FP32 model and all its bundles share one."""

from contextlib import suppress

from skinedge.bundle import Bundle, reference_bundle
from skinedge.console import note
from skinedge.errors import InputError
from skinedge.export.scores import SCORES, write_scores
from skinedge.flag import DEFAULT_SENSITIVITY, FlagRule
from skinedge.predictions import validation_flag_scores
from skinedge.run import Run
from skinedge.storage import own_file, sha256_of
from skinedge.targets import TARGETS


def set_operating_point(
    run: Run, sensitivity: float | None, confidence: float | None
) -> FlagRule | None:
    """Choose the threshold on validation, and write it everywhere. Two Nones keep the run's aim."""
    bundles, scores = _bundles(run), validation_flag_scores(run)
    if sensitivity is None:
        sensitivity, confidence = wanted_sensitivity(run), confidence or run.info.flag_confidence
    flag = scores.choose(sensitivity, confidence)
    if flag is None:
        note("The bundles will flag nothing: validation needs malignant images and others.")
    else:
        found = f"malignant {'leaky ' if run.leaky else ''}validation images"
        if confidence:
            found = f"malignant images like validation's, with {confidence:.0%} confidence"
        note(
            f"Flagging from {flag.threshold:.1%} malignant, which finds {sensitivity:.0%} of "
            f"{found}. That rests on {scores.malignant_lesions:,} malignant lesions."
        )
    recorded = run.info.flag_sensitivity or DEFAULT_SENSITIVITY, run.info.flag_confidence
    if (sensitivity, confidence) != recorded:
        run.update(flag_sensitivity=sensitivity, flag_confidence=confidence)
    changed = [each for each in bundles if each.manifest.flag != flag]
    for bundle in (reference_bundle(run), *changed):
        if bundle.manifest.flag != flag:
            _set_flag(run, bundle, flag)
    if changed:
        note(
            f"The new threshold is also written into {', '.join(each.name for each in changed)}. "
            "Earlier verdicts are void until you run bench again, and copies on devices keep the "
            "old threshold."
        )
    return flag


def wanted_sensitivity(run: Run) -> float:
    """A run of format 1 did not record it, so there the bundle that was exported last tells."""
    if run.info.flag_sensitivity is not None:
        return run.info.flag_sensitivity
    by_age = sorted(_bundles(run), key=lambda bundle: bundle.model_files[0].stat().st_mtime)
    rules = [bundle.manifest.flag for bundle in by_age if bundle.manifest.flag]
    return rules[-1].sensitivity if rules else DEFAULT_SENSITIVITY


def _set_flag(run: Run, bundle: Bundle, flag: FlagRule | None) -> None:
    files = bundle.manifest.files
    if SCORES in files:  # which holds the flag's sensitivity and specificity
        write_scores(run, flag, bundle.folder)
        files = files | {SCORES: sha256_of(bundle.folder / SCORES)}
    bundle.update(flag=flag, files=files)


def _bundles(run: Run) -> list[Bundle]:
    """Those that are whole, and of the run's model. Bench refuses the others anyway."""
    found = []
    for name in (name for target in TARGETS.values() for name in target.bundle_names):
        with suppress(InputError):
            found.append(Bundle.open(own_file(run.bundles, name)))
    return [bundle for bundle in found if bundle.is_of(run)]
