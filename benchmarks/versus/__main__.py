"""The presets beside the do-it-yourself pipeline. Run it again to continue, or to time again.

Usage: python benchmarks/versus DATA... JPEGS OUT

JPEGS is a folder of photographs, of which those of 1024 px are timed. Both baselines train for as
long as the default preset, whose first run also serves as the other presets' teacher.
"""

import skinedge  # noqa: I001  # first, since it turns off the other libraries' telemetry

import argparse
import itertools
import tempfile
from functools import partial
from pathlib import Path

import models
from contenders import Contender, Field, baselines, mobile_baseline, presets
from PIL import Image
from plot import draw_front
from scoring import show_accuracy, show_steadiness
from timing import median_ms, median_processes

from skinedge.evidence.device import Device
from skinedge.data.dataset import Dataset
from skinedge.artifacts.settings import DEFAULT_PRESET

FOLDER_IMAGES = 600
DEPLOYED = "ONNX Runtime INT8"
OURS, BASELINE = (DEFAULT_PRESET, DEPLOYED), ("baseline", DEPLOYED)


def show_speed(field: Field, photos: list[Path]) -> dict[tuple[str, str], float]:
    """Return each contender's milliseconds from a file to its answer."""
    first = {name: seeds[0] for name, seeds in field.items()}
    alone = median_ms({name: partial(c.infer, c.read(photos[0])) for name, c in first.items()})
    turns = {name: itertools.cycle(photos) for name in first}
    whole = median_ms({n: lambda n=n: first[n].from_file(next(turns[n])) for n in first})
    started = median_processes({n: [*c.command, photos[0]] for n, c in first.items()}, rounds=41)
    print(
        "\n| Model | Model ms | File to answer ms | Speed over the INT8 baseline | Size MB "
        "| Memory MB | Cold start s |\n" + "|---" * 7 + "|"
    )
    for name, contender in first.items():
        print(
            f"| {', '.join(name)} | {alone[name]:.1f} | {whole[name]:.1f} | "
            f"{whole[BASELINE] / whole[name]:.2f} | {contender.size_mb:.2f} | "
            f"{started[name].peak_mb:.0f} | {started[name].seconds:.2f} |"
        )
    return whole


def show_predict(contender: Contender, photos: list[Path]) -> None:
    bare = Path(__file__).parents[2] / "export/onnx/classify.py"
    commands = {"ours": contender.command, "bare": [bare, contender.command[-1]]}
    model = skinedge.load(contender.command[-1])  # the bare script fails on a refused photo
    photo = next(each for each in photos if model.predict(each).assessable)
    one = median_processes({n: [*c, photo] for n, c in commands.items()}, rounds=9)
    print(
        f"\n`predict` on one image takes {one['ours'].seconds:.2f} s from process start, "
        f"{one['ours'].seconds / one['bare'].seconds:.2f} times a bare script on the same bundle."
    )
    with tempfile.TemporaryDirectory() as folder:
        for number, photo in zip(range(FOLDER_IMAGES), itertools.cycle(photos)):
            Path(folder, f"{number}.jpg").symlink_to(photo.resolve())
        commands = {n: [*contender.command, folder, "--threads", n] for n in ("1", "2")}
        many = median_processes(commands, rounds=1)
    rates = [FOLDER_IMAGES / (each.seconds - one["ours"].seconds) for each in many.values()]
    print(
        f"Once started, it takes {rates[0]:.0f} images a second on one thread and {rates[1]:.0f} "
        f"on two: {rates[1] / rates[0]:.2f} times as many."
    )


def main(data: list[Path], jpegs: Path, out: Path, seeds: int, others: list[str]) -> None:
    photos = [path for path in sorted(jpegs.glob("*.jpg")) if Image.open(path).width == 1024]
    default = [models.exported(data, out, DEFAULT_PRESET, seed) for seed in range(seeds)]
    smaller = [models.exported(data, out, preset, 0, teacher=default[0]) for preset in others]
    field = presets(default)
    for run in smaller:
        field |= presets([run])
    field |= baselines(
        models.trained_baseline(default[0], "baseline", default[0].settings), default[0]
    )
    mobile = models.as_mobile(default[0].settings)
    field |= mobile_baseline(models.trained_baseline(default[0], "mobile", mobile), mobile)

    device, test = Device.here(), Dataset.of_run(default[0], "test")
    print(device)
    for run in (*default, *smaller):
        print(f"{run.folder.name} took {models.seconds_file(run).read_text()} s of processor time")
    precisions = show_accuracy(field, test, out, against=BASELINE)
    steady = {name: field[name] for name in field if name[1] == DEPLOYED and "naive" not in name[0]}
    show_steadiness(steady, test, out)
    times = show_speed(field, photos)
    show_predict(field[OURS][0], photos)
    draw_front(precisions, times, str(device), out / "front.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    for argument in ("jpegs", "out"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--seeds", type=int, default=2, help="of the default preset")
    parser.add_argument("--others", nargs="*", default=["edge", "tiny"], help="presets")
    main(**vars(parser.parse_args()))
