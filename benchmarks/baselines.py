"""What one would write without this library: VGG-16's descriptors from torchvision, or from an engine."""

import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.transforms.functional import normalize, to_tensor

from replicate.features.network import DEVIATION, MEAN
from replicate.features.weights import weights_file

Model = Callable[[Tensor], Tensor]


def torchvision_vgg16() -> nn.Sequential:
    """Up to the last convolution's ReLU."""
    model = torchvision.models.vgg16(init_weights=False)
    model.load_state_dict(load_file(weights_file("vgg16")), strict=False)
    return model.features[:-1].eval().requires_grad_(False)


def plain_loop(model: Model, crop: Image.Image, scales: Sequence[float]) -> list[Tensor]:
    """Resize with Pillow, and call the model once a scale."""
    sizes = [(round(crop.width * scale), round(crop.height * scale)) for scale in scales]
    with torch.inference_mode():
        images = (to_tensor(crop.resize(size, Image.Resampling.BICUBIC)) for size in sizes)
        return [model(normalize(image, list(MEAN), list(DEVIATION))[None]) for image in images]


def channels_last_model() -> Model:
    """torch's faster memory layout."""
    model = torchvision_vgg16().to(memory_format=torch.channels_last)
    return lambda batch: model(batch.contiguous(memory_format=torch.channels_last))


def _onnx() -> bytes:
    file, axes = io.BytesIO(), {"x": {2: "height", 3: "width"}}
    torch.onnx.export(
        torchvision_vgg16(), (torch.zeros(1, 3, 64, 64),), file, input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    return file.getvalue()


def onnx_runtime_model() -> Model:
    """With its default optimisations."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(_onnx(), options, providers=["CPUExecutionProvider"])
    return lambda batch: torch.from_numpy(session.run(None, {"x": batch.numpy()})[0])


def openvino_model() -> Model:
    """In float32, like the others."""
    import openvino

    core = openvino.Core()
    compiled = core.compile_model(core.read_model(_onnx()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda batch: torch.from_numpy(compiled(batch.numpy())[0])


def ncnn_model(layers: nn.Sequential) -> Model:
    """The same layers in ncnn, in float32 with its Winograd convolutions, on one thread."""
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = 1
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "vulkan_compute"):
        setattr(net.opt, f"use_{option}", False)
    lines, weights = ["Input input 0 1 0"], b""
    for layer in layers:
        link = f"layer{len(lines)} 1 1 {len(lines) - 1} {len(lines)}"
        if isinstance(layer, nn.Conv2d):
            lines.append(f"Convolution {link} 0={layer.out_channels} 1=3 4=1 5=1 6={layer.weight.numel()} 9=1")
            weights += bytes(4) + layer.weight.numpy().tobytes() + layer.bias.numpy().tobytes()
        elif isinstance(layer, nn.MaxPool2d):
            lines.append(f"Pooling {link} 0=0 1=2 2=2 5=1")
    net.load_param_mem("\n".join(["7767517", f"{len(lines)} {len(lines)}", *lines, ""]))
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "weights").write_bytes(weights)
        net.load_model(str(Path(folder) / "weights"))

    def model(batch: Tensor) -> Tensor:
        pixels = batch[0].contiguous().numpy()
        with net.create_extractor() as extractor:
            extractor.input("0", ncnn.Mat(pixels))
            return torch.from_numpy(np.array(extractor.extract(str(len(lines) - 1))[1]))[None]

    return model
