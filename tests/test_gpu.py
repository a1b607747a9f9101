"""What needs an NVIDIA GPU. The suite in test_runtimes.py runs TensorRT there too."""

import json

import pytest
import torch
from helpers import needs_tensorrt_gpu

import skinedge
from skinedge.model.hardware import Hardware
from skinedge.run import Run
from skinedge.settings import preset_settings

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


@needs_cuda
def test_gpu_is_chosen_with_mixed_precision():
    hardware = Hardware.choose(preset_settings("edge").training)
    assert hardware.device.type == "cuda"
    assert hardware.dtype in (torch.bfloat16, torch.float16)


@needs_cuda
@pytest.mark.parametrize("compiled", [False, True])
def test_train_resume_quantize_and_export_on_the_gpu(small_data, tiny_config, tmp_path, compiled):
    config = tmp_path / "gpu.toml"
    config.write_text(tiny_config.read_text().replace('"cpu"', '"cuda"'))
    run = skinedge.train(small_data, out=tmp_path / "run", config=config, compile=compiled)
    skinedge.train(small_data, out=run, resume=True, epochs=4)
    assert len(Run(run).history.read_text().splitlines()) == 5
    assert skinedge.quantize(run, epochs=1).fine_tuned.divergence < 0.01
    assert len(skinedge.export_bundles(run, target="onnx")) == 3


@needs_tensorrt_gpu
def test_tensorrt_bundles_pass_on_this_gpu(cli, run, tmp_path):
    assert cli("bench", run, "--target", "tensorrt", "--json", "gpu.json").code == 0
    for verdict in json.loads((tmp_path / "gpu.json").read_text())["bundles"]:
        assert verdict["verdict"] == "PASS"
        assert verdict["runtime"]["gpu"]


@needs_tensorrt_gpu
def test_export_builds_the_engine_and_later_loads_reuse_it(cli, run, small_images):
    assert "Built the engine" in cli("export", run, "--target", "tensorrt").err
    assert "Building" not in cli("predict", run / "export/tensorrt-int8", small_images).err
