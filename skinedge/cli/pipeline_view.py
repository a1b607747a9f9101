"""What run and demo print."""

import shlex

from skinedge.cli.bench_view import show_benchmark
from skinedge.cli.evaluation_view import show_sources
from skinedge.cli.tables import percent, printable
from skinedge.workflows.demo import DemoResult
from skinedge.workflows.pipeline import PipelineResult


def show_pipeline(result: PipelineResult) -> None:
    show_benchmark(result)
    if result.by_source:
        print("\nThe FP32 model by source, in percent")
        show_sources(result.by_source)
    print()
    if result.chance_warning:
        print(f"Deploy nothing. {result.chance_warning}")
    elif result.deploy:
        best = next(each for each in result.bundles if each.bundle == result.deploy.name)
        assert best.parity and best.performance
        print(f"Deploy: {printable(str(result.deploy))}")
        print(
            f"It is the fastest bundle that passed on this machine: "
            f"{best.performance.model_ms.p50:.1f} ms, {best.performance.size_mb:.1f} MB, and "
            f"FP32's answer for {percent(best.parity.agreement)}% of test images."
        )
        print(f"Try it: skinedge predict {shlex.quote(str(result.deploy))} PHOTOS")
    else:
        print("No bundle has passed, so none is proven fit to deploy. The lines above say why.")
    if waiting := [each.bundle for each in result.bundles if each.command]:
        print(f"These need their own device for a verdict: {', '.join(waiting)}")
    print(f"Report: {printable(str(result.report))}")


def show_demo(result: DemoResult) -> None:
    show_benchmark(result)
    print(f"\nReport: {printable(str(result.report))}")
    print("This model knows only generated spots. To train on your own images: skinedge run DATA")
