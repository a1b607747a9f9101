"""What needs an NVIDIA GPU. `make test-gpu` runs it, with the GPU's share of the other suites."""

import time

import pytest
import torch
from helpers import NO_GPU, needs_tensorrt_gpu

import skinedge
from skinedge.model.hardware import Hardware, why_no_gpu
from skinedge.run import Run
from skinedge.settings import preset_settings

needs_cuda = pytest.mark.skipif(bool(why_no_gpu()), reason=why_no_gpu() or "")


@pytest.fixture
def figure(record_property):
    """Notes a figure, which conftest.py prints in a table after the last test."""
    return lambda name, value: record_property("figure", f"| {name} | {value} |")


@pytest.mark.skipif("not config.getoption('require_gpu')")
def test_there_is_a_gpu_so_that_no_check_is_skipped():
    assert (why_no_gpu(), NO_GPU) == (None, "")


@needs_cuda
def test_gpu_is_chosen_with_mixed_precision(figure):
    hardware = Hardware.choose(preset_settings("edge").training)
    assert hardware.device.type == "cuda"
    assert hardware.dtype in (torch.bfloat16, torch.float16)
    figure("Training uses", f"{hardware}, torch {torch.__version__}")
    figure("GPUs for the distributed tests, which need 2", torch.cuda.device_count())


@needs_cuda
@pytest.mark.parametrize("compiled", [False, True])
def test_train_resume_quantize_and_export_on_the_gpu(
    small_data, tiny_config, tmp_path, figure, compiled
):
    config, started = tmp_path / "gpu.toml", time.monotonic()
    config.write_text(tiny_config.read_text().replace('"cpu"', '"cuda"'))
    run = skinedge.train(small_data, out=tmp_path / "run", config=config, compile=compiled)
    skinedge.train(small_data, out=run, resume=True, epochs=4)
    assert len(Run(run).history.read_text().splitlines()) == 5
    divergence = skinedge.quantize(run, epochs=1).fine_tuned.divergence
    assert divergence < 0.01
    assert len(skinedge.export_bundles(run, target="onnx")) == 3
    figure(
        f"A tiny run, trained {'with' if compiled else 'without'} --compile and exported",
        f"{time.monotonic() - started:.0f} s, INT8 divergence {divergence:.1e}",
    )


@needs_tensorrt_gpu
def test_tensorrt_bundles_pass_on_this_gpu(run, figure):
    verdicts = skinedge.benchmark(run, target="tensorrt").bundles
    for each in verdicts:
        found = each.reason
        if each.parity:
            speed = each.performance.model_ms.p50
            found = f"{each.parity.agreement:.1%} agreement, {speed:.2f} ms, {each.runtime}"
        figure(f"The demo's {each.bundle}", f"{each.verdict}: {found}")
    assert [(each.verdict, bool(each.runtime.gpu)) for each in verdicts] == [("PASS", True)] * 3


@needs_tensorrt_gpu
def test_export_builds_the_engine_and_later_loads_reuse_it(cli, run, small_images):
    assert "Built the engine" in cli("export", run, "--target", "tensorrt").err
    assert "Building" not in cli("predict", run / "export/tensorrt-int8", small_images).err
