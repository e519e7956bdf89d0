"""objdims' forward pass against torch.compile, ONNX Runtime and OpenVINO, on one core each.

Those two are not dependencies. Install them with `pip install onnxscript onnxruntime` and
`pip install --no-deps openvino`, which leaves out its usage reporting.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import torch

from common import print_hardware, timed
from extraction import lowest_centred_cosine
from objdims.config.networks import resolve_network
from objdims.networks.extraction import Extractor
from objdims.networks.loading import load_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Pooled(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.module, self._pooled = model.module, model.pooled

    def forward(self, images):
        return self._pooled(images)


def compiled(module, images, _):
    call = torch.compile(module, options={"freezing": True})
    return lambda: call(images).numpy()


def exported(module, images, path):
    if not path.exists():
        torch.onnx.export(module, (images.contiguous(),), path, verbose=False)
    return path


def onnx_runtime(module, images, path):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported(module, images, path), options)
    return lambda: session.run(None, {"images": images.contiguous().numpy()})[0]


def openvino(module, images, path):
    import openvino

    options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    call = openvino.Core().compile_model(exported(module, images, path), "CPU", options)
    return lambda: call(images.contiguous().numpy())[0]


@torch.no_grad()
def compare(name, folder):
    network = resolve_network(name)
    ours, model = Extractor(network, folder, "cpu", "float32"), load_model(network)
    ours.prepare()
    shape = (ours.batch_size, *ours.steps.crop, 3)
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    pixels //= np.arange(1, len(pixels) + 1, dtype=np.uint8)[:, None, None, None]
    images, module = model.normalise(torch.from_numpy(pixels)), Pooled(model).eval()
    calls, starts = {"objdims": lambda: ours.compute(pixels)[0]}, {"objdims": 0}
    for make in (compiled, onnx_runtime, openvino):
        start, calls[make.__name__] = timed(lambda m=make: m(module, images, folder / "net.onnx"))
        starts[make.__name__] = start + timed(calls[make.__name__])[0]
    # In turns, so that a busy machine slows them all.
    seconds = np.min([[timed(call)[0] for call in calls.values()] for _ in range(12)], axis=0)
    for (label, call), own in zip(calls.items(), seconds, strict=True):
        cosine = lowest_centred_cosine(call(), module(images).numpy())
        print(
            f"{name:28} {label:13} {len(pixels) / own:5.1f} images/s  {seconds[0] / own:.2f}x  "
            f"{starts[label]:3.0f} s more to start  lowest centred cosine {cosine:.7f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=["resnet50", "open_clip:ViT-B-32/openai"])
    print_hardware()
    torch.set_num_threads(1)  # Extraction gives each batch one core.
    for spec in parser.parse_args().networks:
        with tempfile.TemporaryDirectory() as temporary:
            compare(spec, Path(temporary))
