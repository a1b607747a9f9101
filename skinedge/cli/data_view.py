"""What `data check` prints."""

from skinedge.cli.tables import printable, show_table
from skinedge.console import some_of
from skinedge.data.check import DataCheck
from skinedge.data.problems import ITEMS_SHOWN

_HEADINGS = {"stops": "Error", "misleads": "Misleading", "warns": "Warning"}
_MALIGNANCY = {True: "malignant", False: "not malignant", None: "of unknown malignancy"}
_LABELS_SHOWN = 20


def show_data_check(result: DataCheck) -> None:
    if result.classes:
        print(result.source)
        print(
            f"{result.images:,} usable images of {result.lesions:,} lesions. "
            f"Sets of copies: {len(result.exact_copies):,} exact, {len(result.near_copies):,} near."
        )
        whose = "your own split" if result.own_split else "the split that train would draw"
        print(f"Train, Val and Test count lesions in {whose}.\n")
        rows = []
        for c in result.classes:
            counts = c.images, c.lesions, c.train_lesions, c.val_lesions, c.test_lesions
            rows.append([c.code, *(f"{count:,}" for count in counts)])
        show_table(["Class", "Images", "Lesions", "Train", "Val", "Test"], rows)
        sides = [[c.train_images, c.val_images, c.test_images] for c in result.classes]
        train, val, test = map(sum, zip(*sides, strict=True))
        print(f"\nImages on each side: {train:,} train, {val:,} val, {test:,} test.\n")
        for c in result.classes:
            labels = (f"{label!r} ({count:,})" for label, count in c.labels.items())
            kind = _MALIGNANCY[c.malignant] + ", critical" * c.critical
            print(f"{printable(c.code)} is {kind}. Its labels: {some_of(labels, _LABELS_SHOWN)}")
        print()
    for problem in result.problems:
        print(f"{_HEADINGS[problem.severity]}: {problem.message}")
    if any(problem.count > ITEMS_SHOWN for problem in result.problems):
        print("Give --json for the full lists.")
    print(
        "Correct the data before training." if result.exit_code else "The data is fit to train on."
    )
