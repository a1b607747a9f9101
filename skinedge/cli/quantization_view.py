"""The table that quantize prints."""

from skinedge.cli.tables import percent, show_table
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
