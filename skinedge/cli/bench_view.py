"""The tables that bench prints."""

from collections import defaultdict
from collections.abc import Iterator

from skinedge.bench.timing import Latency, Performance
from skinedge.bench.verdicts import Benchmark, BundleVerdict, Parity
from skinedge.cli.tables import describe_data, percent, printable, show_table
from skinedge.console import some_of, warn
from skinedge.metrics.parity import Comparison


def show_benchmark(result: Benchmark) -> None:
    print(result.notice)
    print(f"Device: {result.device}")
    print(f"Data: {describe_data(result.data)}")
    if not result.own_margins:
        print("Margins: not the run's own, so these verdicts are kept apart and are not the run's")
    if result.reference:
        print(
            f"Classes, in order: {printable(', '.join(c.code for c in result.reference.classes))}"
        )
    for name, description in result.preprocessing.items():
        print(printable(f"{name}: {description}"))
    _show_speed(result)
    _show_changes(result.bundles)
    _show_not_run(result.bundles)
    _show_parity(result.bundles, result.reference.name if result.reference else "FP32 model")
    _show_explanations(result.bundles)
    _show_kept([*result.other_devices, *result.other_data])


def _show_explanations(verdicts: list[BundleVerdict]) -> None:
    """On a small test split every bundle lacks the same lesions, which is said once."""
    unproven: dict[str, list[str]] = defaultdict(list)
    for verdict in verdicts:
        for line in explanations(verdict):
            if verdict.verdict == "INCONCLUSIVE":
                unproven[line].append(verdict.bundle)
            else:
                print(printable(f"{verdict.bundle}: {line}"))
    for line, names in unproven.items():
        print(printable(f"{', '.join(names)}: {line}"))


def _show_kept(verdicts: list[BundleVerdict]) -> None:
    if verdicts:
        print("\nThe run also keeps these verdicts, under its own margins")
    for each in verdicts:
        data = describe_data(each.data) if each.data else f"the data {each.data_sha256[:12]}"
        line = f"{each.bundle}: {each.verdict} on {each.hardware}, {each.date:%Y-%m-%d}, for {data}"
        print(printable(f"{line}. {each.reason or ''}".rstrip()))


def _show_speed(result: Benchmark) -> None:
    verdicts, reference = result.bundles, result.reference
    measured = {each.bundle: each.performance for each in verdicts if each.performance}
    if measured and reference and reference.performance:
        measured = {reference.name: reference.performance, **measured}
    if not measured:
        return
    runtimes = {str(each.runtime) for each in verdicts if each.runtime}
    print(f"Runtimes: {', '.join(sorted(runtimes))}")
    print(f"\nSpeed, with --threads {next(iter(measured.values())).threads}")
    header = ["Bundle", "Model ms\np50 / p95 / p99", "Rounds' p50\nfrom - to"]
    header += ["File to answer ms\np50 / p95 / p99"]
    rows = [
        [
            name,
            _latency(speed.model_ms),
            _spread(speed),
            _latency(speed.file_to_answer_ms),
            f"{speed.images_per_second:.0f}",
            f"{speed.load_ms:.0f}",
            f"{speed.peak_memory_mb:.0f}" if speed.peak_memory_mb else "-",
            f"{speed.size_mb:.1f}",
        ]
        for name, speed in measured.items()
    ]
    show_table([*header, "Images\na second", "Load\nms", "Memory\nMB", "Size\nMB"], rows)
    if doubts := [f"{name}: {speed.doubt}" for name, speed in measured.items() if speed.doubt]:
        warn(
            f"The timings are unsteady ({'; '.join(doubts)}). The machine is busy or throttling. "
            "Let it idle and cool, and measure again. Parity is not affected."
        )


def _show_changes(verdicts: list[BundleVerdict]) -> None:
    changed = {each.bundle: each.parity.changed for each in verdicts if each.parity}
    if any(changed.values()):
        print("\nImages whose answer changed (--json lists them all)")
    for name, changes in changed.items():
        if changes:
            texts = (f"{each.image} {each.reference}>{each.answer}" for each in changes)
            print(f"{name}: {some_of(texts, limit=3)}")


def _show_not_run(verdicts: list[BundleVerdict]) -> None:
    for reason, command in dict.fromkeys((v.reason, v.command) for v in verdicts if v.reason):
        names = ", ".join(
            each.bundle for each in verdicts if (each.reason, each.command) == (reason, command)
        )
        print(f"\nNot run: {names}. {reason}")
        if command:
            print(f"With the device, run: {command}")
    if any(each.simulation for each in verdicts):
        print("\nA simulation runs the graph in this machine's ONNX Runtime, and is no verdict.")


def _show_parity(verdicts: list[BundleVerdict], reference: str) -> None:
    judged = (each.simulation.parity if each.simulation else each.parity for each in verdicts)
    parities = list(filter(None, judged))
    # A figure such as "refusals kept" may be gated for one bundle alone.
    figures = list({each.name: each for p in parities[::-1] for each in _gated(p)}.values())
    if len({each.flag for each in verdicts if each.parity or each.simulation}) > 1:
        print("\nThese bundles flag at different thresholds. The FP32 row is for the first one's.")
    print("\nParity in percent, with the 95% bound on each drop in brackets")
    header = [each.name.replace(" ", "\n") for each in figures]
    rows = [[reference, *(f"{percent(each.reference)}      " for each in figures)]]
    rows.append(["Margin", *(f"({percent(each.margin)})" for each in figures)])
    for verdict in verdicts:
        cells = (
            _parity_cells(verdict.parity, figures) if verdict.parity else ["-"] * (len(figures) + 2)
        )
        rows.append([verdict.bundle, *cells, verdict.verdict])
        if simulation := verdict.simulation:
            would_be = f"({simulation.would_be.lower()})"
            rows.append(["  simulation", *_parity_cells(simulation.parity, figures), would_be])
    show_table(["Bundle", *header, "top-1\nagreement", "largest\ndifference", "Verdict"], rows)


def _parity_cells(parity: Parity, columns: list[Comparison]) -> list[str]:
    own = {each.name: f"{percent(each.value)} ({percent(each.bound)})" for each in parity.figures}
    cells = [own.get(column.name, "-") for column in columns]
    return [*cells, percent(parity.agreement), percent(parity.largest_probability_difference)]


def explanations(verdict: BundleVerdict) -> Iterator[str]:
    if verdict.parity is None:
        return
    if verdict.parity.doubt:
        yield verdict.parity.doubt
    if verdict.margins_replaced:
        yield "it was judged under other margins, and has been decided again under the run's."
    for name, fault in verdict.parity.broken_outputs.items():
        yield f"its output {name} {fault}."
    for figure in verdict.parity.figures:
        if figure.verdict == "FAIL":
            yield (
                f"{figure.name} dropped {percent(figure.drop)} points, beyond its margin of "
                f"{percent(figure.margin)} and beyond chance (p = {figure.p_value:.2g})."
            )
        elif figure.gated and figure.verdict == "INCONCLUSIVE" and verdict.verdict != "FAIL":
            yield f"{figure.name} is not proven. {_what_would_settle(figure, verdict)}"


def _what_would_settle(figure: Comparison, verdict: BundleVerdict) -> str:
    if figure.drop is None:
        return f"No image has a label for it. It takes about {figure.more_lesions} such lesions."
    if figure.more_lesions:
        return f"About {figure.more_lesions:,} more lesions that count towards it would settle it."
    if verdict.margins_replaced:
        return "Measure again to learn how many more lesions would settle it."
    return "Its drop is too near the margin for more lesions to settle it."


def _gated(parity: Parity) -> list[Comparison]:
    return [figure for figure in parity.figures if figure.gated]


def _latency(latency: Latency) -> str:
    return f"{latency.p50:.2f} / {latency.p95:.2f} / {latency.p99:.2f}"


def _spread(speed: Performance) -> str:
    return f"{min(speed.round_ms):.2f} - {max(speed.round_ms):.2f}" if speed.round_ms else "-"
