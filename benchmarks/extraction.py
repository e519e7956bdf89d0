"""Extraction against the plain loop, decoding included and loading the model not."""

import argparse
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import plain
from common import print_hardware, timed
from objdims.config.networks import resolve_network
from objdims.io import pixels
from objdims.io.images import ImageFiles, find_images
from objdims.networks.device import pick_device
from objdims.networks.extraction import Extractor
from objdims.networks.filling import fill_caches
from objdims.networks.precision import faithful_arithmetic
from stand_ins import with_random_weights

_ON_CPU = 8  # Images.


def lowest_centred_cosine(found, expected):
    centred = (torch.tensor(values - expected.mean(0)).double() for values in (found, expected))
    return torch.cosine_similarity(*centred).min().item()


@faithful_arithmetic()
def matrix_product_gflops(device):
    """What float32 arithmetic allows at best."""
    side = 3000 if device.type == "cpu" else 8192
    square = torch.randn(side, side, device=device)
    if device.type == "cpu":
        square = square.numpy()  # Its BLAS is the faster one on some processors.
    other = square + 1
    return 2 * side**3 / timed(lambda: float((square @ other)[0, 0]), 5)[0] / 1e9


@faithful_arithmetic()
def _warm_up(extractor):
    """As the plain loop is warmed up."""
    count = extractor.batch_size
    blank = np.zeros((count, *extractor.model.preprocessing.crop, 3), np.uint8)
    extractor.add(["blank"] * count, blank, nullcontext())


def _extract(extractor, files):
    digests = files.digests()
    fill_caches([extractor], {digest: files.paths[name] for name, digest in digests.items()})
    if extractor.error:
        raise extractor.error
    return np.stack([extractor.caches[0].read(digest) for digest in digests.values()])


@torch.no_grad()
def compare(network, files, device, precisions=("float32",), rounds=1, with_bound=False):
    """For each precision: both speeds, and how near the features are to the plain ones on a CPU.

    The bound is the ratio if the library's arithmetic ran as one matrix product, and nothing else.
    """
    paths = list(files.paths.values())
    model, pooled, transform = plain.load_any(network, device)

    def plain_loop(some, where=device):
        batches = plain.batches(some, transform, where)
        return np.concatenate([pooled(batch).cpu().numpy() for batch in batches])

    with FlopCounterMode(display=False) as counter:
        plain_loop(paths[:2])
    plain_loop(paths[:32])  # Warms the device up.
    rows, expected, gflop = {}, [], counter.get_total_flops() / 2 * len(paths) / 1e9
    for precision in precisions:
        with tempfile.TemporaryDirectory() as cache:
            loading, extractor = timed(
                lambda p=precision: Extractor(network, Path(cache), str(device), p)
            )
            loading += timed(extractor.prepare)[0]
            _warm_up(extractor)
            seconds, bounds = [], []
            for _ in range(rounds):  # In turns, so that a busy machine slows both.
                if not rows:
                    slow, plain_values = timed(lambda: plain_loop(paths))
                shutil.rmtree(cache, ignore_errors=True)
                pixels._inspected.clear()
                fast, found = timed(lambda e=extractor: _extract(e, files))
                seconds.append((slow, fast, slow / fast))
                if with_bound:
                    bare = gflop / matrix_product_gflops(device)
                    bounds.append((slow / bare, slow / fast))
        if not expected:
            # The CPU runs only some of a GPU's images. The first precision stands in for the rest.
            model.cpu()
            on_cpu = plain_values if device.type == "cpu" else plain_loop(paths[:_ON_CPU], "cpu")
            expected = [on_cpu, found]
        slow, fast, ratio = np.median(seconds, axis=0)
        rows[precision] = {
            "plain_images_per_s": len(paths) / slow,
            "images_per_s": len(paths) / fast,
            "ratio": ratio,
            "gflop_per_s": gflop / fast,
            "loading_s": loading,
            "lowest_cosine": min(lowest_centred_cosine(found[: len(e)], e) for e in expected),
        } | ({"bounds": np.array(bounds)} if bounds else {})
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("networks", nargs="*", default=["resnet50", "mobilenetv2"])
    parser.add_argument("--count", type=int, default=800)
    parser.add_argument("--rounds", type=int, default=1, help="The median is reported.")
    parser.add_argument("--precisions", nargs="+", default=["float32"])
    parser.add_argument("--random-weights", action="store_true", help="Download nothing.")
    options = parser.parse_args()
    device = pick_device()
    files = ImageFiles(dict(list(find_images(options.images).paths.items())[: options.count]))
    print_hardware()
    for name in options.networks:
        network = resolve_network(name).model_copy(update={"recipe": "model", "fit": "crop"})
        with tempfile.TemporaryDirectory() as folder:
            if options.random_weights:
                network = with_random_weights(network, Path(folder), device)
            rows = compare(network, files, device, options.precisions, options.rounds, True)
        for precision, row in rows.items():
            print(
                f"{name:12} {precision} plain {row['plain_images_per_s']:6.1f}/s  "
                f"objdims {row['images_per_s']:6.1f}/s  {row['ratio']:4.2f}x  "
                f"lowest centred cosine {row['lowest_cosine']:.7f}  "
                f"{row['gflop_per_s']:.0f} GFLOP/s"
            )
            for label, own in zip(("bound", "ratio"), row["bounds"].T, strict=True):
                print(f"  {label} {np.median(own):.2f}x, by round {own.round(2)}")


if __name__ == "__main__":
    main()
