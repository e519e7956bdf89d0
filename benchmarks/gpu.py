"""Check every GPU path against the CPU, and time it. Needs no network and no weights.

Images, weights and features are synthetic. A failed check fails the run; a missed speed does not.
"""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
import traceback
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch

import encoding
import extraction
import finetuning
import nulls
from common import SIZES, timed
from objdims.config.networks import PRESETS, resolve_network
from objdims.core.processes import count_usable_cpus
from objdims.io.images import find_images
from objdims.networks.device import pick_device
from objdims.networks.gpu_arrays import torch_backend
from objdims.networks.loading import load_model
from stand_ins import with_random_weights, write_images

CPU = torch.device("cpu")
# Other test files import packages, or load weights, that a bare GPU machine lacks.
TEST_FILES = [f"tests/test_{name}.py" for name in ("devices", "encoding", "finetuning", "ridge")]
# The checks: the lowest and highest value of a figure, by the end of its name.
LIMITS = {
    "float32.lowest_cosine": (0.99999, np.inf),
    "float16.lowest_cosine": (0.9998, np.inf),
    "error_over_effect": (0, 0.5),
    "share_equal": (0.999, 1),
    "passed": (1, np.inf),
    "not_passed": (0, 0),
}


@dataclass(frozen=True)
class Size:
    n_objects: int
    extracted: tuple[str, ...]
    trained: str
    all_trained: tuple[str, ...]
    n_folds: int
    study: str
    n_permutations: int
    encoded: tuple[int, int, int]  # Images, units, targets.


LEE = tuple(name for name, preset in PRESETS.items() if preset.depth)
FULL = Size(
    80, ("clip-vit", "resnet50"), "resnet50", LEE, 10, "things", 5000, (1000, 2048, 100_000)
)
TOY = Size(
    2, ("timm:test_vit",), "timm:test_resnet", ("timm:test_resnet",), 2, "small", 50, (60, 30, 200)
)


@dataclass
class Bench:
    size: Size
    device: torch.device
    folder: Path

    @cached_property
    def images(self):
        return write_images(self.folder / "images", self.size.n_objects)

    def network(self, name):
        network = resolve_network(name).model_copy(update={"recipe": "model"})
        return with_random_weights(network, self.folder, self.device)

    def course(self):
        return finetuning.plan_course(self.images, None, self.size.n_folds)


def run_tests(bench):
    report = bench.folder / "tests.xml"
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", f"--junitxml={report}"]
    subprocess.run([*command, *TEST_FILES], cwd=Path(__file__).parents[1], check=False)
    counts = ElementTree.parse(report).find("testsuite").attrib
    others = sum(int(counts[kind]) for kind in ("errors", "failures", "skipped"))
    return {"passed": int(counts["tests"]) - others, "not_passed": others}


def time_extraction(bench):
    files, precisions = find_images(bench.images), ("float32", "float16")
    return {"matrix_product_gflop_per_s": extraction.matrix_product_gflops(bench.device)} | {
        name: extraction.compare(bench.network(name), files, bench.device, precisions)
        for name in bench.size.extracted
    }


def time_finetuning(bench):
    network = bench.network(bench.size.trained)
    figures = finetuning.compare(network, bench.course(), bench.device)
    short = finetuning.plan_course(bench.images, 80, 1)
    idle = replace(short, options=short.options.model_copy(update={"learning_rate": 0}))
    expected, found, untrained = (
        finetuning.train(load_model(network), course, device)[0].outputs
        for course, device in ((short, CPU), (short, bench.device), (idle, bench.device))
    )
    # Against what training changes, so that a network that learnt nothing would fail.
    error = np.linalg.norm(found - expected) / np.linalg.norm(untrained - expected)
    return {bench.size.trained: figures | {"error_over_effect": error}}


def time_nulls(bench):
    shape = SIZES[bench.size.study]
    return {
        name: nulls.compare(null, shape[0], bench.size.n_permutations, bench.device)
        for name, null in nulls.fit_nulls(*shape).items()
    }


def time_encoding(bench):
    encoding.write_problem(bench.folder, *bench.size.encoded)
    backend = torch_backend(bench.device)
    fast, found = timed(lambda: encoding.ours(bench.folder, backend), 2)
    slow, expected = timed(lambda: encoding.ours(bench.folder))
    # Not all: where two penalties all but tie, rounding picks between them.
    share = np.isclose(found, expected, rtol=0, atol=1e-4).mean()
    return {"cpu_s": slow, "s": fast, "ratio": slow / fast, "share_equal": share}


def time_lee(bench):
    """All folds of each network, from loading it to the last held-out image."""
    course, seconds = bench.course(), {}
    for name in bench.size.all_trained:
        network = bench.network(name)
        seconds[f"{name}_s"], _ = timed(
            lambda network=network: finetuning.train(load_model(network), course, bench.device)
        )
    return seconds | {"all_s": sum(seconds.values())}


PARTS = {
    "extraction": time_extraction,
    "finetuning": time_finetuning,
    "nulls": time_nulls,
    "encoding": time_encoding,
    "lee": time_lee,
    "tests": run_tests,
}


def flattened(figures, prefix=""):
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, float(value)


def failed_checks(figures):
    return [
        f"{name} is {value}, outside {low} to {high}"
        for name, value in figures.items()
        for ending, (low, high) in LIMITS.items()
        if f".{name}".endswith(f".{ending}") and not low <= value <= high
    ]


def run_part(name, bench):
    on_gpu = bench.device.type == "cuda"
    try:
        if on_gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        seconds, nested = timed(lambda: PARTS[name](bench))
        figures = dict(flattened(nested)) | {"part_s": seconds}
        if on_gpu and name != "tests":  # They run in a process of their own.
            figures["peak_gpu_gb"] = torch.cuda.max_memory_allocated() / 1e9
        failed = failed_checks(figures)
    except Exception as error:  # Time on a GPU is scarce, so the other parts go on.
        traceback.print_exc()
        figures, failed = {}, [type(error).__name__]
    return {
        "inputs": "synthetic, toy size" if bench.size is TOY else "synthetic",
        "device": torch.cuda.get_device_name() if on_gpu else str(bench.device),
        "host": f"{count_usable_cpus()} cores, Python {platform.python_version()}",
        "torch": torch.__version__,
        "failed": failed,
        "figures": {
            key: round(value, 7) if abs(value) <= 1 else round(value, 2)
            for key, value in figures.items()
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}. By default, all.")
    parser.add_argument("--toy", action="store_true", help="Tiny inputs, which a CPU can run.")
    parser.add_argument("--out", type=Path, help="Other parts in this file are kept.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part {', '.join(unknown)}. There are {', '.join(PARTS)}.")
    device = pick_device()
    if device.type != "cuda" and not options.toy:
        parser.error("There is no usable CUDA device. Try: make gpu ARGS=--toy")
    out = options.out or (None if options.toy else Path(__file__).with_name("gpu.json"))
    results = json.loads(out.read_text()) if out and out.exists() else {}
    parts = options.parts or [name for name in PARTS if name != "tests" or device.type == "cuda"]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(TOY if options.toy else FULL, device, Path(folder))
        for name in parts:
            results[name] = run_part(name, bench)
            print(name, json.dumps(results[name], indent=1), flush=True)
            if out:
                out.write_text(json.dumps(results, indent=1) + "\n")
    if failed := [f"{name}: {fault}" for name in parts for fault in results[name]["failed"]]:
        sys.exit("Failed:\n" + "\n".join(failed))


if __name__ == "__main__":
    main()
