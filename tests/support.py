"""Synthetic studies and loopback servers for the tests."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.spatial.distance import pdist

from objdims import api
from objdims.analyses.material import Material
from objdims.analyses.shared.design import Data
from objdims.cli.main import main
from objdims.config.settings import Settings
from objdims.core.features import Features
from objdims.core.ratings import Ratings
from objdims.core.stimuli import Stimuli
from objdims.runner.job import Job
from objdims.runner.prepare import prepare
from objdims.runner.results import write_results
from objdims.runner.run import check_study

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
MIRROR = Path(os.environ.pop("OBJDIMS_MIRROR", None) or SHARED / "mirror")  # Tests pass it on.
BIN = Path(sys.executable).parent
QUICK = {"n_permutations": 99, "n_bootstrap": 50, "n_repeats": 1, "n_folds": 4}
HOSTILE = "=<img src=x onerror=document.title='run'>$\\frac$ & {{7*7}} @(50%)"
CONTROL_TABLES = ("families", "family_differences", "within_groups", "partial")


def need(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def quick(**changes):
    return Settings(**QUICK | changes)


def object_name(number):
    return "obj" + "".join(chr(97 + int(digit)) for digit in f"{number:03}")


def synthetic(n_objects=20, n_exemplars=4, n_units=30, n_dimensions=3, seed=0):
    """Features with object structure, and ratings that partly follow them."""
    random = np.random.default_rng(seed)
    counts = np.broadcast_to(n_exemplars, n_objects)
    latent = random.normal(size=(n_objects, 6))
    means = latent @ random.normal(size=(6, n_units)) + random.normal(size=(n_objects, n_units))
    values = means.repeat(counts, 0) + random.normal(size=(counts.sum(), n_units))
    objects = tuple(map(object_name, range(n_objects)))
    pairs = [
        (f"{o}/{e + 1}.png", o) for o, n in zip(objects, counts, strict=True) for e in range(n)
    ]
    stimuli = Stimuli.arrange(*zip(*pairs, strict=True))
    scores = latent @ random.normal(size=(6, n_dimensions)) + random.normal(
        size=(n_objects, n_dimensions)
    )
    ratings = Ratings(objects, tuple(f"D{d + 1}" for d in range(n_dimensions)), scores)
    return Data("main", stimuli, ratings, {}), {"main": Features("layer", stimuli.images, values)}


def with_ratings(data, values):
    names = tuple(f"D{d + 1}" for d in range(values.shape[1]))
    return Data(
        data.main, data.stimuli, Ratings(data.ratings.objects, names, values), data.test_sets
    )


def write_features(folder, images, values):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "features.npy", values)
    (folder / "file_names.txt").write_text("\n".join(images), encoding="utf-8")
    return folder


def write_study(folder=Path(), networks=("net",), **shape):
    """A synthetic study as files. Returns its options. Later networks are noisier."""
    data, layer = synthetic(**shape)
    features, random = layer["main"], np.random.default_rng(1)
    folders = [
        write_features(
            folder / name,
            features.images,
            features.values + 4 * index * random.normal(size=features.values.shape),
        )
        for index, name in enumerate(networks)
    ]
    sheet = pd.DataFrame(data.ratings.values, data.ratings.objects, data.ratings.dimensions)
    sheet.to_csv(folder / "ratings.csv", index_label="object")
    return {"features": folders, "ratings": folder / "ratings.csv", "synthetic": True, **QUICK}


def write_full_study():
    """A synthetic study to which every analysis applies. The earlier layer of `deep` is better."""
    options, random = write_study(networks=("net", "other")), np.random.default_rng(5)
    data, layer = synthetic()
    for name, noise in (("early", 0.1), ("late", 3)):
        values = layer["main"].values + noise * random.normal(size=layer["main"].values.shape)
        write_features(f"deep/{name}", data.stimuli.images, values)
    sheet = pd.read_csv("ratings.csv", index_col=0)
    np.save("it.npy", [pdist(sheet + random.normal(size=sheet.shape)) for _ in range(3)])
    Path("order.txt").write_text("\n".join(sheet.index))
    trials = [
        (person, "D1", name, "AB"[int(value < random.normal())])
        for person in range(4)
        for name, value in sheet["D1"].items()
    ]
    pd.DataFrame(trials, columns=["subject", "dimension", "object", "response"]).to_csv(
        "trials.csv", index=False
    )
    pd.concat([(sheet + random.normal(size=sheet.shape)).assign(rater=n) for n in "ab"]).to_csv(
        "ratings.csv"
    )
    return options | {
        "features": [*options["features"], "deep"],
        "rdms": "it.npy",
        "rdm_order": "order.txt",
        "trials": "trials.csv",
        "training": ["head", "frozen"],
        "measures": ["spearman", "pearson"],
        "k_grid": [1, 5],
    }


def noise_image(seed, size=(40, 48)):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def write_images(folder, names, first_seed=0):
    for seed, name in enumerate(names, first_seed):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        noise_image(seed).save(Path(folder, name))
    return Path(folder)


def make_job(out="analysed", **options):
    out = Path(out)
    return Job(*api.configure(**options), out, out / "figures", out / "features")


def analysed(out="analysed", **options):
    """All but the figures and the report, which take most of a small study's time."""
    job = make_job(out, **options)
    material = write_results(job, prepare(job, check_study(job.study, job.settings)))
    assert not material.provenance["failed"]
    return material


def analyse(out="analysed", **options):
    analysed(out, **options)
    return api.load_results(out)


def material_of(results):
    return Material(results.provenance, results.read_all())


def objdims(*arguments, ok=True):
    result = CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )
    assert (result.exit_code == 0) == ok, result.output
    return result.output


def environment(**more):
    identity = {
        f"GIT_{role}_{part}": "test"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    return os.environ | identity | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | more


def shell(command, cwd=".", ok=True, **variables):
    done = subprocess.run(
        ["bash", "-euc", command],
        cwd=cwd,
        env=environment(**variables),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=1800,
    )
    assert (done.returncode == 0) == ok, done.stdout
    return done.stdout


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def background(*command, port=None, log=os.devnull, **variables):
    """A process that is ended, with its children, when the block is left."""
    with Path(log).open("w") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            env=environment(**variables),
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        if port:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def logged_runs(root=Path(), uri=None):
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{Path(root).resolve()}/mlflow.db")
    return client, client.search_runs([e.experiment_id for e in client.search_experiments()])


class Site(ThreadingHTTPServer):
    """Serves `files` by path. `faults[path]` lists what goes wrong on its next requests.

    A file given as text is the address of a redirect.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, {}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.server.requests.append((self.path, self.headers))
        fault = (self.server.faults.get(path) or [None]).pop(0)
        if fault == "down":  # The connection ends before any header.
            return
        status, body = 200, self.server.files.get(path)
        if isinstance(body, str):
            self.send_response(302)
            self.send_header("Location", body)
            self.end_headers()
            return
        if body is None:
            status, body = 404, b'{"errors": [{"detail": "Not found."}]}'
        elif isinstance(fault, int):
            status, body = fault, b'{"code": %d, "message": "Slow down."}' % fault
        elif callable(body):
            body = body(query)
        elif span := self.headers.get("Range"):
            status, body = 206, body[int(span[6:-1]) :]
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


def serve_project(site, project, files, monkeypatch, miscount=0):
    """OSF's API: pages of ten, in a stable order only if one is asked for."""
    monkeypatch.setenv("OBJDIMS_OSF_API", site.url)
    root, folders = f"/nodes/{project}/files/osfstorage/", {}
    for path, content in files.items():
        parts = path.split("/")
        for depth in range(len(parts)):
            own = "/".join(parts[: depth + 1])
            is_file = own == path
            folders.setdefault("".join(f"{part}/" for part in parts[:depth]), {})[own] = {
                "id": own,
                "attributes": {
                    "kind": "file" if is_file else "folder",
                    "materialized_path": f"/{own}" + "/" * (not is_file),
                    "extra": {
                        "hashes": {
                            "sha256": hashlib.sha256(content).hexdigest() if is_file else None
                        }
                    },
                },
                "links": {"download": f"{site.url}/download/{own}"},
                "relationships": {
                    "files": {"links": {"related": {"href": f"{site.url}{root}{own}/"}}}
                },
            }
        site.files[f"/download/{path}"] = content
    for folder, entries in folders.items():

        def page(query, folder=folder, entries=entries):
            options = parse_qs(query)
            number = int(options.get("page", [1])[0])
            names = sorted(entries, reverse="sort" not in options and number % 2 == 0)
            following = f"{site.url}{root}{folder}?{query.partition('&page=')[0]}&page={number + 1}"
            links = {
                "next": following if 10 * number < len(names) else None,
                "meta": {"total": len(names) + miscount},
            }
            return json.dumps(
                {
                    "data": [entries[name] for name in names[10 * number - 10 : 10 * number]],
                    "links": links,
                }
            ).encode()

        site.files[root + folder] = page
