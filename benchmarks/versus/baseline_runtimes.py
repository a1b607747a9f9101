"""How the baseline's user would classify an image. Each model imports only its own runtime.

Usage: python baseline_runtimes.py MODEL SIZE LEAST_SIDE IMAGE
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.setdefault("openvino_telemetry", None)

import numpy as np  # noqa: E402
from PIL import Image  # noqa: E402

# ImageNet's
MEAN = np.float32([0.485, 0.456, 0.406]) * 255
STD = np.float32([0.229, 0.224, 0.225]) * 255
FULL_SIZE = 0  # as `least_side`

Model = Callable[[np.ndarray], np.ndarray]  # from one normalised image to its logits


def decoded(path: Path, size: int, least_side: int = FULL_SIZE) -> np.ndarray:
    with Image.open(path) as image:
        if least_side:
            image.draft("RGB", (least_side, least_side))
        return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))


def normalised(pixels: np.ndarray) -> np.ndarray:
    return np.moveaxis((pixels - MEAN) / STD, -1, -3)


def load(path: Path) -> Model:
    return {".onnx": _in_onnx_runtime, ".xml": _in_openvino}[path.suffix](path)


def _in_onnx_runtime(path: Path) -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, {"image": inputs[None]})[0][0]


def _in_openvino(path: Path) -> Model:
    import openvino

    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": 1}
    request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
    return lambda inputs: request.infer([inputs[None]])[0][0]


if __name__ == "__main__":
    model, size, least_side, image = sys.argv[1:]
    print(load(Path(model))(normalised(decoded(Path(image), int(size), int(least_side)))))
