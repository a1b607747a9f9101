"""The tables that quantize and eval print."""

from skinedge.bench.evaluation import Evaluation
from skinedge.cli.tables import describe_data, percent, show_table
from skinedge.metrics.figures import Estimate
from skinedge.quantization.stored import QuantizationSummary


def show_quantization(summary: QuantizationSummary) -> None:
    print(f"On {summary.validation_images:,} {'LEAKY ' if summary.leaky else ''}validation images")
    models = {
        "FP32": summary.fp32,
        "INT8, calibrated": summary.calibrated,
        "INT8, fine-tuned": summary.fine_tuned,
    }
    rows = [
        [
            name,
            percent(m.agreement),
            f"{m.divergence:.5f}",
            percent(m.accuracy),
            percent(m.balanced_accuracy),
        ]
        for name, m in models.items()
        if m
    ]
    show_table(["Model", "Agreement %", "Divergence", "Accuracy %", "Balanced accuracy %"], rows)
    print(f"Kept the {summary.kept} model.")
    if layers := summary.recipe.float_layers:
        print(f"Left in float: {', '.join(layers)}")


def show_evaluation(result: Evaluation) -> None:
    print(result.notice)
    print(f"{result.model} on {describe_data(result.data)}\n")
    overall = [
        ["Balanced accuracy %", _estimate(result.balanced_accuracy)],
        ["Accuracy %", _estimate(result.accuracy)],
        ["Mean specificity %", _estimate(result.mean_specificity)],
        ["Mean average precision %", percent(result.mean_average_precision)],
        ["Mean AUC", _auc(result.mean_auc)],
        ["Calibration error %", percent(result.calibration.error if result.calibration else None)],
        ["Pair accuracy of the embedding %", percent(result.pair_accuracy)],
        ["Pair AUC of the embedding", _auc(result.pair_auc)],
    ]
    only_the_flag = result.coarse_images == result.data.images
    if only_the_flag:
        overall.clear()
    if flag := result.flag:
        overall.append(["Flagged from a malignant probability of %", percent(flag.threshold)])
        overall.append(["Flag sensitivity %", _estimate(flag.sensitivity)])
        overall.append(["Flag specificity %", _estimate(flag.specificity)])
        overall.append(["Flag AUC", _auc(flag.auc)])
    show_table(["Figure", "Value (95% interval)"], overall)
    if result.coarse_images:
        print(f"{result.coarse_images:,} images have no class, and count for the flag alone.")
    if only_the_flag:
        return
    print()
    per_class = [
        [
            c.code,
            str(c.images),
            str(c.lesions),
            _estimate(c.sensitivity),
            _estimate(c.specificity),
            _auc(c.auc),
            percent(c.average_precision),
        ]
        for c in result.classes
    ]
    header = ["Class", "Images", "Lesions", "Sensitivity %", "Specificity %", "AUC", "AP %"]
    show_table(header, per_class)
    print()
    codes = [entry.code for entry in result.classes]
    confusion = [[code, *map(str, row)] for code, row in zip(codes, result.confusion, strict=True)]
    show_table(["True \\ answered", *codes], confusion)


def _estimate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return f"{percent(estimate.value)} ({percent(estimate.low)} to {percent(estimate.high)})"


def _auc(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
