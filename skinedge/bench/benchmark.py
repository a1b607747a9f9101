"""The bench command."""

import shlex

from skinedge.bench.device import Device
from skinedge.bench.judge import Candidate, Judge
from skinedge.bench.probe import BundleSubject, measure
from skinedge.bench.selection import run_bundles, usable
from skinedge.bench.store import current_verdicts, keep_verdict
from skinedge.bench.testset import judging_set
from skinedge.bench.timing import Measurement, as_rows
from skinedge.bench.verdicts import Benchmark, BundleVerdict, Simulation, exit_code
from skinedge.bundle import Bundle
from skinedge.console import note, warn
from skinedge.data.options import Labels
from skinedge.errors import InputError, SkinedgeError, UnavailableError
from skinedge.images import UnreadableImageError
from skinedge.predictions import run_chance_warning
from skinedge.run import Folders, Run
from skinedge.runtimes.classifier import predict_files, require_threads
from skinedge.runtimes.runner import open_simulation
from skinedge.settings import ParitySettings
from skinedge.storage import StrPath, overlaid, packaged_toml, read_toml, validated


def benchmark(
    run: StrPath | None = None,
    *,
    target: str | None = None,
    data: Folders | None = None,
    labels: Labels = None,
    margins: StrPath | None = None,
    threads: int = 1,
) -> Benchmark:
    """Time each of a run's bundles on this machine, and judge its parity with FP32.

    `target` is a target or one bundle's name. `margins` is a TOML file, or "strict". Verdicts
    under margins other than the run's own are kept apart, and never replace the run's.
    """
    require_threads(threads)
    opened = Run.find(run)
    settings = margins_from(opened.settings.parity, margins)
    return _benchmark(opened, target, data, labels, settings, threads)


def benchmark_what_is_new(run: Run, target: str, data: Folders | None, labels: Labels) -> Benchmark:
    """A verdict that this machine has already given stands, and nothing is simulated."""
    return _benchmark(run, target, data, labels, run.settings.parity, threads=1, brief=True)


def _benchmark(
    run: Run,
    target: str | None,
    data: Folders | None,
    labels: Labels,
    margins: ParitySettings,
    threads: int,
    brief: bool = False,
) -> Benchmark:
    own_margins = margins == run.settings.parity
    found = run_bundles(run, target)
    judged = judging_set(run, run.info.classes, data, labels)
    if useless := run_chance_warning(run):
        warn(f"{useless} A pass says only that a bundle is as useless.")
    judge, device = Judge.of_run(run, judged, margins), Device.here()
    earlier = {
        each.bundle: each
        for each in (current_verdicts(run, usable(found)) if brief else ())
        if each.parity and (each.device, each.data_sha256) == (device, judged.info.sha256)
    }
    if earlier:
        note(f"Already done for {', '.join(earlier)}")
    here = [b for b in usable(found) if not b.target.judged_only_by and b.name not in earlier]
    measured = measure(list(map(BundleSubject, here)), judged.dataset.paths, threads)

    verdicts = []
    for name, bundle in found.items():
        if isinstance(bundle, InputError):
            warn(str(bundle))
            verdict = judge.not_run(Candidate(name), str(bundle), device)
        elif name in earlier:
            verdict = earlier[name]
        else:
            verdict = _verdict(run, judge, bundle, measured.get(name), device, simulate=not brief)
            if verdict.parity or verdict.broke_down:  # a crash is one under any margins
                keep_verdict(run, verdict, own_margins=own_margins or verdict.broke_down)
        verdicts.append(verdict)

    kept = current_verdicts(run, usable(found))
    others = [each for each in kept if each not in verdicts]
    return Benchmark(
        exit_code=exit_code(
            [each.verdict for each in verdicts],
            asked_by_name=target not in (None, "all"),
            crashed=any(each.broke_down for each in verdicts),
            refused=len(usable(found)) < len(found),
        ),
        device=device,
        data=judged.info,
        bundles=verdicts,
        other_devices=[each for each in others if each.data_sha256 == judged.info.sha256],
        other_data=[each for each in others if each.data_sha256 != judged.info.sha256],
        own_margins=own_margins,
        chance_warning=useless or None,
        measurements={name: m for name, m in measured.items() if isinstance(m, Measurement)},
    )


def margins_from(settings: ParitySettings, margins: StrPath | None) -> ParitySettings:
    if margins is not None:
        changes = packaged_toml("strict-margins") if margins == "strict" else read_toml(margins)
        settings = validated(ParitySettings, overlaid(settings.model_dump(), changes), margins)
    return settings


def _verdict(
    run: Run,
    judge: Judge,
    bundle: Bundle,
    measured: Measurement | SkinedgeError | None,
    device: Device,
    *,
    simulate: bool,
) -> BundleVerdict:
    candidate, target = Candidate.of(bundle), bundle.target
    if isinstance(measured, Measurement):
        return judge.verdict(candidate, measured, device)
    if measured and not isinstance(measured, UnavailableError):
        return judge.not_run(candidate, str(measured), device, broke_down=True)
    return judge.not_run(
        candidate,
        str(measured or f"Only {target.judged_only_by} can give this verdict."),
        device,
        command=f"skinedge bench {shlex.quote(str(run.folder))} {target.device_options}",
        simulation=_simulation(judge, bundle, device) if simulate and target.simulator else None,
    )


def _simulation(judge: Judge, bundle: Bundle, device: Device) -> Simulation | None:
    try:
        runner = open_simulation(bundle)
        outputs = predict_files(bundle, judge.judged.dataset.paths, runner)
    except UnreadableImageError:
        raise
    except InputError as error:
        warn(f"{bundle.name} could not be simulated. {error}")
        return None
    found = judge.verdict(Candidate.of(bundle), Measurement(outputs=as_rows(outputs)), device)
    if found.parity is None:
        warn(f"In simulation, {found.reason}")
        return None
    return Simulation(runtime=runner.info, would_be=found.parity.verdict, parity=found.parity)
