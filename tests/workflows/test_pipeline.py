"""`run`, and the files that the steps write for other tools."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from skinedge.artifacts.targets import TARGETS
from skinedge.data.synthetic import write_synthetic


def changed_since(folder, before=None):
    now = {p: p.stat().st_mtime_ns for p in folder.rglob("[!.]*") if p.is_file()}
    return (
        now
        if before is None
        else {p.relative_to(folder).parts[0] for p in now if before.get(p) != now[p]}
    )


@pytest.mark.usefixtures("stored_measurements")
def test_run_does_everything_once_and_then_only_what_is_missing(cli, small_data, tiny_config):
    data, folder = shutil.copytree(small_data, "spots"), Path("runs/spots")
    command = "run", data, "--config", tiny_config, "--target", "onnx", "--tensorboard"
    first = cli(*command, "--junit", "j.xml")
    assert first.code == 1  # a model at chance is not fit
    assert first.out.splitlines()[-1] == "Report: runs/spots/report.html"
    assert "Deploy: " not in first.out
    suites = ElementTree.parse("j.xml").getroot()
    assert [each.get("name") for each in suites][:4] == [
        "onnx-fp32",
        "onnx-fp32 fitness",
        "onnx-fp16",
        "onnx-fp16 fitness",
    ]
    assert "no better than chance" in Path("j.xml").read_text()
    assert all(int(each.get("failures")) for each in suites)
    logged = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert {tuple(e.step for e in logged.Scalars(tag)) for tag in logged.Tags()["scalars"]} == {
        (1, 2, 3)
    }
    assert re.search(r"about \d+ (s|min) left in all", first.err)
    # The last epoch is not the end.
    assert re.search(r"^Epoch 3, .* left in all$", first.err, re.MULTILINE)
    assert first.err.count("Labels: ") == 1

    before = changed_since(folder)
    again = cli(*command[:4])  # which remembers the target
    assert (again.code, again.out, changed_since(folder, before)) == (1, first.out, set())

    shutil.rmtree(folder / "export/onnx-int8")
    assert cli(*command).code == 1
    assert {"export"} <= changed_since(folder, before) <= {"export", "verdicts", "report.html"}
    assert cli(*command, "--epochs", 4).code == 1
    assert {"checkpoints", "quantized", "verdicts", "report.html"} <= changed_since(folder, before)

    assert "other settings" in cli(*command[:2], "--seed", 5).err
    facts = next(Path(data).glob("*Metadata.csv"))
    pd.read_csv(facts).assign(patient_id=lambda rows: rows.index // 4).to_csv(facts, index=False)
    assert "changed its label, group or split" in cli(*command[:2]).err
    shutil.rmtree(data)
    write_synthetic(Path(data), lesions_per_class=15, seed=2)
    assert "was made from other data" in cli(*command[:2]).err


@pytest.mark.usefixtures("stored_measurements")
def test_run_ends_with_the_fastest_bundle_that_passed(cli, run):
    result = cli(
        "run", run / "synthetic-images", "--out", run, "--json", "r.json", "--markdown", "m.md"
    )
    found = json.loads(Path("r.json").read_text())
    times = {
        b["bundle"]: b["performance"]["model_ms"]["p50"]
        for b in found["bundles"]
        if b["verdict"] == "PASS"
    }
    assert (result.code, Path(found["deploy"])) == (0, run / "export" / min(times, key=times.get))
    assert f"Deploy: {found['deploy']}" in result.out
    lines = [line for line in result.out.splitlines() if str(run) not in line]
    assert (len(lines) < 25, max(map(len, lines)) <= 100) == (True, True)
    assert Path("m.md").read_text().startswith("### Parity passed")


@pytest.mark.usefixtures("stored_measurements")
def test_run_recommends_only_what_meets_the_budget(cli, run):
    command = "run", run / "synthetic-images", "--out", run, "--target", "onnx", "--json", "r.json"
    size = (run / "export/onnx-int8/model.onnx").stat().st_size / 1e6
    assert cli(*command, "--max-size", size + 0.001).code == 0
    assert json.loads(Path("r.json").read_text())["deploy"].endswith("int8")

    result = cli(*command, "--max-latency", 0.001)
    assert (result.code, json.loads(Path("r.json").read_text())["deploy"]) == (1, None)
    said = " ".join(result.out.split())  # where it wraps depends on which bundle was fastest
    assert "ms against a budget of 0.001" in said
    assert "Try `--preset tiny` with another --out" in said
    assert "Do not deploy" in (run / "report.html").read_text()
    assert "max_size" in cli(*command, "--max-size", -1).err


def test_run_stops_at_data_that_would_mislead(cli, small_data):
    data = shutil.copytree(small_data, Path("spots"))
    next(data.rglob("*.jpg")).write_bytes(b"cut")
    result = cli("run", data)
    assert (result.code, "Cannot read" in result.err, Path("runs").exists()) == (2, True, False)


@pytest.mark.usefixtures("stored_measurements")
def test_junit_skips_an_absent_device_unless_it_was_asked_for(cli, run):
    for name in (
        "onnx-fp32",
        "onnx-fp16",
        "openvino-fp32",
        "openvino-fp16",
        "openvino-int8",
        "android-fp32",
    ):
        shutil.rmtree(run / "export" / name)
    for each in (run / "export").glob("tensorrt-*"):
        shutil.rmtree(each)
    for options, code, outcome in (([], 0, "skipped"), (["--target", "android"], 3, "error")):
        assert cli("bench", run, *options, "--junit", "j.xml").code == code
        assert (
            ElementTree.parse("j.xml").find(f"*[@name='android-int8']/testcase/{outcome}")
            is not None
        )


def test_bench_on_a_phone_refuses_other_data(cli, small_data):
    result = cli("bench", "--adb", "--data", small_data)
    assert (result.code, "Leave out --data" in result.err) == (2, True)


def test_train_quantize_and_export_write_json(cli, small_data, tiny_config):
    steps = (
        cli("train", small_data, "--out", "r", "--config", tiny_config, "--json", "t.json"),
        cli("quantize", "r", "--epochs", 0, "--json", "q.json"),
        cli("export", "r", "--target", "onnx", "--precision", "int8", "--json", "e.json"),
    )
    for step, then in zip(steps, ("quantize", "export", "bench"), strict=True):
        assert step.err.splitlines()[-1] == f"Next: skinedge {then} r"
    trained, quantized, exported = (json.loads(Path(f"{each}.json").read_text()) for each in "tqe")
    (bundle,) = exported["bundles"]
    assert [each["epoch"] for each in trained["history"]] == [1, 2, 3]
    everywhere = cli("export", "r", "--target", "all", "--precision", "fp32").out.split()
    assert {Path(each).name for each in everywhere} == {f"{name}-fp32" for name in TARGETS}
    assert trained["checkpoint_sha256"] == quantized["checkpoint_sha256"]
    assert bundle["size_mb"] == pytest.approx(
        Path(bundle["folder"], "model.onnx").stat().st_size / 1e6
    )
