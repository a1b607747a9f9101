"""Three ways to use a few hundred images of another clinic, scored there and at home.

Usage: python benchmarks/adapting.py HOME ACRAL WORK [--train WAY...]

HOME is the first hospital's labelled data, and ACRAL is the ISIC Archive's export of palms and
soles. Imperial College's patients are halved: each way learns from one half, and is scored on the
other. Run it again to continue. `--train` only trains the ways named, to share out the work.
"""

import skinedge  # isort: skip  # first, since it turns off the other libraries' telemetry

import argparse
import csv
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from skinedge.artifacts.bundle import reference_bundle
from skinedge.artifacts.run import Run
from skinedge.data.dataset import Dataset
from skinedge.data.options import LabelOptions
from skinedge.data.prepare import matched_dataset
from skinedge.runtimes.cache import predict_files
from skinedge.support.storage import staged, write_csv

WAYS = ("home", "alone", "pooled", "adapted")


def halve(acral: Path, clinic: Path) -> None:
    """Deal out the patients in turn, those with a melanoma first, so that both halves get some."""
    with (acral / "metadata.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if "Imperial" in row["attribution"]]
    images_of = defaultdict(list)
    for row in rows:
        images_of[row["patient_id"]].append(row)
    order = np.random.default_rng(0).permutation(sorted(images_of))
    patients = sorted((images_of[each] for each in order), key=has_no_cancer)
    with staged(clinic) as draft:
        for start, name in enumerate(("learn", "score")):
            half = [row for patient in patients[start::2] for row in patient]
            (draft / name).mkdir(parents=True)
            for row in half:
                shutil.copy(acral / f"{row['isic_id']}.jpg", draft / name)
            write_csv(draft / name / "metadata.csv", rows[0], (row.values() for row in half))


def has_no_cancer(rows: list[dict[str, str]]) -> bool:
    return all(row["diagnosis_1"] == "Benign" for row in rows)


def train(way: str, home: Path, work: Path) -> Run:
    folder, clinic = work / way, work / "clinic/learn"
    begun = Run.exists(folder)
    if begun and Run(folder).reference.is_dir():
        return Run(folder)
    data = {"home": [home], "alone": [clinic], "pooled": [home, clinic]}
    if way in data:
        return Run(skinedge.train(data[way], out=folder, resume=begun))
    parent = train("home", home, work)
    return Run(skinedge.adapt(parent.folder, clinic, out=folder, resume=begun).run)


def probabilities(run: Run, data: Dataset) -> dict[str, np.ndarray]:
    found = predict_files(reference_bundle(run), data.paths)["probabilities"]
    return dict(zip((c.code for c in run.info.classes), found.T, strict=True))


def melanoma_auc(run: Run, data: Dataset) -> float:
    is_melanoma = [case.label == "MEL" for case in data.cases]
    return float(roc_auc_score(is_melanoma, probabilities(run, data)["MEL"]))


def balanced_accuracy(run: Run, data: Dataset) -> float:
    found = probabilities(run, data)
    likeliest = np.array([*found])[np.argmax([*found.values()], axis=0)]
    return float(balanced_accuracy_score([case.label for case in data.cases], likeliest))


def compare(runs: dict[str, Run], clinic: Path) -> None:
    there = matched_dataset(clinic, runs["home"].info.classes, LabelOptions())
    home = Dataset.of_run(runs["home"], "test")
    # Pooling draws its own split, which may put one of these into training.
    held_out = {case.sha256 for case in runs["pooled"].cases("test")}
    home = home.where(np.array([case.sha256 in held_out for case in home.cases]))
    print(f"| Way | Melanoma AUC of {len(there)} | Balanced accuracy of {len(home)} at home |")
    print("|---|---|---|")
    for way, run in runs.items():
        print(f"| {way} | {melanoma_auc(run, there):.3f} | {balanced_accuracy(run, home):.1%} |")


def main(home: Path, acral: Path, work: Path, only: list[str] | None) -> None:
    if not (work / "clinic").is_dir():
        halve(acral, work / "clinic")
    runs = {way: train(way, home, work) for way in only or WAYS}
    if not only:
        compare(runs, work / "clinic/score")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("home", "acral", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--train", dest="only", nargs="+", choices=WAYS)
    main(**vars(parser.parse_args()))
