"""The tables that eval, compare and adapt print."""

from typing import TYPE_CHECKING

from skinedge.cli.tables import auc, describe_data, percent, printable, show_table, with_interval
from skinedge.console import warn
from skinedge.evaluation.compare import ModelComparison
from skinedge.evaluation.comparison import SideBySide
from skinedge.evaluation.groups import ENOUGH_LESIONS, GroupScores
from skinedge.evaluation.robustness import Altered
from skinedge.evaluation.scores import Evaluation, FlagScores, LesionScores
from skinedge.evaluation.sources import BySource
from skinedge.evaluation.trade_off import TradeOff

if TYPE_CHECKING:  # it needs PyTorch, and eval does not
    from skinedge.workflows.adapt import Adaptation


def show_evaluation(result: Evaluation) -> None:
    if result.refusals and result.refusals.unfamiliar:
        print(
            f"THIS DATA IS UNFAMILIAR: the model cannot assess {result.refusals}. Check the "
            "pictures, or adapt the model to them with `skinedge adapt`."
        )
    print(result.notice)
    print(f"{result.model} on {describe_data(result.data)}\n")
    has_classes = result.coarse_images < result.data.images
    rows = _class_figures(result) * has_classes + _flag_figures(result.flag)
    if result.refusals:
        rows.append(["Cannot assess %", with_interval(result.refusals.share)])
    show_table(["Figure", "Value (95% interval)"], rows)
    if result.coarse_images:
        print(f"{result.coarse_images:,} images have no class, and count for the flag alone.")
    if result.refusals and result.refusals.refused:
        print("An image that cannot be assessed counts as flagged. Class scores cover every image.")
    if result.refusals and result.refusals.dark_skin_warning:
        print(result.refusals.dark_skin_warning)
    if result.by_source:
        print("\nBy source, in percent")
        show_sources(result.by_source)
    if has_classes:
        _show_classes(result)
    if result.by_lesion:
        _show_lesions(result.by_lesion)
    if result.trade_off:
        _show_trade_off(result.trade_off)
    for column, groups in result.groups.items():
        _show_groups(column, groups, of_flag=result.flag is not None)
    if result.robustness:
        _show_robustness(result.robustness)


def show_comparison(result: ModelComparison) -> None:
    print(result.notice)
    for letter, model in zip("AB", result.models, strict=True):
        print(f"{letter}: {printable(model.path)} ({model.bundle})")
    _show_side_by_side(result, "Data", "A", "B")
    print(f"\nSpeed on one thread of {result.device}")
    speeds = [model.performance for model in result.models]
    figures = {
        "Model ms": [each.model_ms.p50 for each in speeds],
        "File to answer ms": [each.file_to_answer_ms.p50 for each in speeds],
        "Size MB": [each.size_mb for each in speeds],
    }
    rows = [[name, f"{a:.2f}", f"{b:.2f}", f"{b / a:.2f}"] for name, (a, b) in figures.items()]
    show_table(["Figure", "A", "B", "B / A"], rows)
    if doubt := speeds[0].doubt or speeds[1].doubt:
        warn(f"The timings are unsteady ({doubt}). Let the machine idle, and measure again.")
    print(f"\n{printable(result.summary)}")


def show_adaptation(result: "Adaptation") -> None:
    print(result.notice)
    for title, site in (("The new site", result.new_site), ("The first site", result.old_site)):
        if site:
            _show_side_by_side(site, title, "Before", "After")
    print(f"\n{result.run}")


def show_sources(found: BySource) -> None:
    header = ["Source", "Images", "Mean average\nprecision", "Balanced\naccuracy"]
    header += ["Flag\nsensitivity", "Flag\nspecificity"]
    header += [f"{code}\nflagged" for code in found.sources[0].critical_flagged]
    rows = [
        [
            each.name,
            f"{each.images:,}",
            percent(each.mean_average_precision),
            with_interval(each.balanced_accuracy),
            with_interval(each.flag_sensitivity),
            with_interval(each.flag_specificity),
            *map(with_interval, each.critical_flagged.values()),
        ]
        for each in found.sources
    ]
    show_table(header, [*rows, ["Mean", "", percent(found.mean_average_precision)]])
    for warning in found.warnings:
        print(printable(warning))


def _show_side_by_side(result: SideBySide, title: str, first: str, second: str) -> None:
    print(f"\n{title}: {describe_data(result.data)}")
    leaders = {"first": first, "second": second, None: ""}
    rows = []
    for each in result.figures:
        show, unit = (auc, "") if each.name.endswith("AUC") else (percent, " %")
        cells = show(each.first), show(each.second), with_interval(each.gain, show)
        rows.append([each.name + unit, *cells, leaders[each.lead]])
    rows.append(["cannot assess %", *map(percent, result.refused), "", ""])
    show_table(["Figure", first, second, "Change (95% interval)", "Clear lead"], rows)


def _class_figures(result: Evaluation) -> list[list[str]]:
    return [
        ["Balanced accuracy %", with_interval(result.balanced_accuracy)],
        ["Accuracy %", with_interval(result.accuracy)],
        ["Mean specificity %", with_interval(result.mean_specificity)],
        ["Mean average precision %", percent(result.mean_average_precision)],
        ["Mean AUC", auc(result.mean_auc)],
        ["Calibration error %", percent(result.calibration.error if result.calibration else None)],
        ["Pair accuracy of the embedding %", percent(result.pair_accuracy)],
        ["Pair AUC of the embedding", auc(result.pair_auc)],
    ]


def _flag_figures(flag: FlagScores | None) -> list[list[str]]:
    if flag is None:
        return []
    return [
        ["Flagged from a malignant probability of %", percent(flag.threshold)],
        ["Flag sensitivity %", with_interval(flag.sensitivity)],
        ["Flag specificity %", with_interval(flag.specificity)],
        ["Flag AUC", auc(flag.auc)],
    ]


def _show_classes(result: Evaluation) -> None:
    print()
    rows = [
        [
            c.code,
            str(c.images),
            str(c.lesions),
            with_interval(c.sensitivity),
            with_interval(c.specificity),
            auc(c.auc),
            percent(c.average_precision),
        ]
        for c in result.classes
    ]
    show_table(
        ["Class", "Images", "Lesions", "Sensitivity %", "Specificity %", "AUC", "AP %"], rows
    )
    print()
    codes = [entry.code for entry in result.classes]
    confusion = [[code, *map(str, row)] for code, row in zip(codes, result.confusion, strict=True)]
    show_table(["True \\ answered", *codes], confusion)


def _show_lesions(scores: LesionScores) -> None:
    print(f"\nWith one answer for all the photos of each of {scores.lesions:,} lesions")
    rows = [
        ["Balanced accuracy %", with_interval(scores.balanced_accuracy)],
        ["Accuracy %", with_interval(scores.accuracy)],
    ] * bool(scores.accuracy)
    show_table(["Figure", "Value (95% interval)"], rows + _flag_figures(scores.flag)[1:])


def _show_trade_off(found: TradeOff) -> None:
    whose = "" if found.prevalence_given else ", as in these images (--prevalence sets another)"
    print(f"\nThresholds, with predictive values at {percent(found.prevalence)}% malignant{whose}")
    header = ["Chosen for a sensitivity of", "Threshold %", "Sensitivity %", "Specificity %"]
    rows = [
        [
            each.aim + " (in use)" * each.in_use,
            f"{100 * each.threshold:.3g}",
            with_interval(each.sensitivity),
            with_interval(each.specificity),
            with_interval(each.positive_predictive_value),
            with_interval(each.negative_predictive_value),
        ]
        for each in found.points
    ]
    show_table([*header, "PPV %", "NPV %"], rows)
    if found.validation_lesions is not None:
        print(
            f"The thresholds rest on {found.validation_lesions:,} malignant validation lesions. "
            "Choose one with `skinedge export --sensitivity` and `--confidence`."
        )
    for reason in found.out_of_reach[:1]:
        print(reason)


def _show_groups(column: str, groups: list[GroupScores], *, of_flag: bool) -> None:
    print(f"\nBy {printable(column)}, {'for the flag' if of_flag else 'as means over the classes'}")
    header = ["Group", "Malignant\nlesions", "Benign\nlesions", "Sensitivity %", "Specificity %"]
    header += ["AUC", *(f"{code} AUC" for code in groups[0].critical_aucs), "Cannot\nassess %", ""]
    rows = [
        [
            each.value,
            f"{each.malignant_lesions:,}",
            f"{each.benign_lesions:,}",
            with_interval(each.sensitivity),
            with_interval(each.specificity),
            *(with_interval(found, auc) for found in (each.auc, *each.critical_aucs.values())),
            percent(each.refused / each.images),
            "too small" * bool(each.too_small),
        ]
        for each in groups
    ]
    show_table(header, rows)
    if any(each.too_small for each in groups):
        print(f"A group is too small to judge with fewer than {ENOUGH_LESIONS} lesions of a kind.")


def _show_robustness(found: list[Altered]) -> None:
    print("\nWith the images altered, in percent. A model may refuse a fault, but not reassure.")
    header = ["Alteration", "Answers\nchanged", "Cannot\nassess", "Flag\nsensitivity"]
    rows = [
        [
            "fault: " * each.is_fault + each.alteration,
            percent(each.changed),
            percent(each.refused),
            *(
                percent(share.value if share else None)
                for share in (each.flag_sensitivity, each.flag_specificity, each.critical_missed)
            ),
        ]
        for each in found
    ]
    show_table([*header, "Flag\nspecificity", "Critical class neither\nflagged nor refused"], rows)
