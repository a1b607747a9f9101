"""The run command: from data to a report, doing only what is not yet done."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skinedge.artifacts.quantized import read_recipe, read_summary
from skinedge.artifacts.run import RUN_FILE, Budget, Folders, Run, run_folder_for
from skinedge.artifacts.settings import Settings
from skinedge.artifacts.targets import Target
from skinedge.data.options import Labels
from skinedge.evidence.breakdowns import BySource, by_source
from skinedge.evidence.checks import Verdict
from skinedge.evidence.reference import reference_answers
from skinedge.evidence.store import decision_of
from skinedge.evidence.testset import recorded_test_split
from skinedge.export.bundles import export_bundles, target_writers
from skinedge.quantization.qat import qat_batch_size
from skinedge.report.page import write_report
from skinedge.support.console import note
from skinedge.support.errors import InputError
from skinedge.support.parallel import usable_cores
from skinedge.support.storage import StrPath
from skinedge.support.tables import Block, Table, Text, outcome
from skinedge.training.time_left import Estimate, Pace, followed_by
from skinedge.views.decision import reasons_against
from skinedge.views.description import wrapped
from skinedge.views.verdicts import BenchResult, objections
from skinedge.workflows.bench import bench_run
from skinedge.workflows.budget import preset_advice
from skinedge.workflows.quantize import quantize, why_not_quantizable
from skinedge.workflows.request import Request
from skinedge.workflows.start import DataSource, require_same_data
from skinedge.workflows.train import train_new_run, train_run

# As benchmarks/steps.py finds them. Calibrating takes as long as classifying so many images.
_SECONDS, _SECONDS_A_BUNDLE, _QAT_SLOWDOWN = 15, 1.5, 2.5
_CALIBRATION_IMAGES, _TIMED_IMAGES = 8000, 320


class PipelineResult(BenchResult):
    run: Path
    report: Path
    by_source: BySource | None  # the FP32 model on each data folder's test images
    decision: Verdict  # from all that the run keeps, on any device and data
    against: list[str]  # what speaks against deploying
    advice: str | None  # on a preset that meets the budget, where this run does not
    deploy: Path | None  # the fastest bundle that passed both verdicts here, and failed nowhere

    def view(self) -> Iterator[Block]:
        yield from self.in_brief()
        if self.by_source:
            yield from wrapped(Text(each, "alert") for each in self.by_source.warnings)
        if self.deploy:
            yield Text(f"Deploy: {self.deploy}", "heading")
            yield Text("It is the fastest bundle that passed both verdicts on this machine.")
            yield Text(f"Try it: skinedge predict {shlex.quote(str(self.deploy))} PHOTOS")
        else:
            why = "Do not deploy." if self.decision == "FAIL" else "No bundle is proven here yet."
            yield Text(why, "heading")
        said = {
            f"{each.bundle} on the test split: {line}"
            for each in self.bundles
            for line in objections(each)
        }
        lines = [f"Against it: {reason}" for reason in self.against if reason not in said]
        yield from wrapped(map(Text, filter(None, [*lines, self.advice])))
        yield Text(f"Report: {self.report}")

    def junit(self) -> Iterator[Table]:
        yield from super().junit()
        if self.decision != "PASS":
            failure = replace(outcome(self.decision), aside=" ".join(self.against))
            yield Table("all that the run keeps", ["Question", "Result"], [["deploy", failure]])


def run_pipeline(
    data: Folders,
    *,
    out: StrPath | None = None,
    preset: str | None = None,
    config: StrPath | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    target: str | None = None,
    labels: Labels = None,
    refuse: Folders | None = None,
    max_size: float | None = None,
    max_latency: float | None = None,
    tensorboard: bool = False,
) -> PipelineResult:
    """Check, train, quantize, export, bench and report. Call it again to continue.

    By default the run is named after the data, under ./runs. It recommends only a bundle of at most
    `max_size` megabytes whose model takes at most `max_latency` milliseconds.
    """
    budget = Budget.validated({"max_size": max_size, "max_latency": max_latency}, "The budget")
    source = DataSource(data, labels, refuse)
    folder = Path(out) if out is not None else run_folder_for(source.folders)
    request = Request.of(config, epochs).setting({"preset": preset, "seed": seed})

    earlier = Run(folder) if Run.exists(folder) else None
    targets = target_writers(target, earlier)

    note("== check")
    settings = request.for_resuming(earlier) if earlier else request.for_new_run()
    if settings.split.leaky:
        raise InputError("The paper's split leaks, so it cannot say what to deploy. Use `train`.")
    if earlier:
        require_same_data(source, earlier)
        note(f"The data is as it was when {folder} was started")
    else:
        source.check(settings)

    note("\n== train")
    with followed_by(after_training(settings, targets)):
        if earlier and earlier.reference.is_dir() and settings.epochs == earlier.settings.epochs:
            note("Already done")
        elif earlier:
            train_run(source, folder, settings, resume=True, tensorboard=tensorboard)
        else:
            train_new_run(source, folder, settings, tensorboard)
    run = Run(folder)
    if run.info.budget != budget:
        with run.locked():
            run.update(budget=budget)

    note("\n== quantize")
    _quantize(run, source.folders)
    note("\n== export")
    export_bundles(folder, target=target, data=source.folders)
    run = Run(folder)
    note("\n== bench")
    # The data is known to be the run's, so it needs naming only if it has moved.
    recorded = [each.resolve() for each in run.recorded_folders]
    at_home = recorded == [each.resolve() for each in source.folders]
    moved = None if at_home else data
    result = bench_run(run, target, moved, labels, run.settings.standards, brief=True)
    note("\n== report")
    if _report_is_current(run):
        note("Already done")
    else:
        write_report(folder, data=source.folders)
    critical = run.settings.parity.critical_indices(run.info.classes)
    decision = decision_of(run)
    here = [each for each in decision.passed if any(map(each.is_of_same_trial, result.bundles))]
    exit_code = result.exit_code  # which other data, or the budget, may make worse
    if decision.verdict == "FAIL" and exit_code in (0, 3):
        exit_code = 1
    elif decision.verdict == "INCONCLUSIVE":
        exit_code = exit_code or 3
    timed = [each.performance for each in result.bundles if each.performance]
    beyond = timed and all(budget.excess(each.size_mb, each.model_ms.p50) for each in timed)
    fastest = min((each.model_ms.p50 for each in timed), default=None)
    return PipelineResult(
        **dict(result.replaced(exit_code=exit_code)),
        run=folder,
        report=run.report,
        by_source=by_source(reference_answers(run), recorded_test_split(run).source_of, critical),
        decision=decision.verdict,
        against=reasons_against(decision),
        advice=preset_advice(run, fastest) if beyond or decision.over_budget else None,
        deploy=run.bundles / here[0].bundle if here else None,
    ).drawn_from(result._answers)


def _quantize(run: Run, data: Folders) -> None:
    with suppress(InputError):  # it is missing, or of an earlier checkpoint
        read_summary(run)
        return note("Already done")
    if reason := why_not_quantizable(run.settings.model):
        return note(f"Left out. {reason}")
    quantize(run.folder, data=data)
    return None


def after_training(settings: Settings, targets: Collection[Target]) -> Estimate:
    """The time to quantize, export, bench and report."""
    tuning, quantizes = read_recipe(None, None).fine_tuning, not why_not_quantizable(settings.model)
    bundles = sum(len(each.precisions) for each in targets)
    benched = sum(len(each.precisions) for each in targets if not each.simulator)

    def estimate(pace: Pace) -> float:
        step = pace.step * qat_batch_size(settings) / settings.sampling.batch_size
        tuned = tuning.epochs * min(pace.epoch, tuning.most_steps * step) * _QAT_SLOWDOWN
        images = benched * (_TIMED_IMAGES + pace.test_images / usable_cores())
        seconds = _SECONDS + _SECONDS_A_BUNDLE * bundles
        quantizing = tuned + _CALIBRATION_IMAGES * pace.image
        return quantizes * quantizing + images * pace.image + seconds * pace.second

    return estimate


def _report_is_current(run: Run) -> bool:
    sources = (*run.folder.glob("*/*.json"), *run.bundles.glob("*/*.json"), run.history)
    emptied = filter(Path.exists, (run.verdicts, run.evaluations))  # a deleted result counts too
    newest = max(each.stat().st_mtime for each in (*sources, *emptied, run.folder / RUN_FILE))
    return run.report.is_file() and run.report.stat().st_mtime >= newest
