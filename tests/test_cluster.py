"""A real Dask scheduler and two worker processes, on loopback."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from distributed import Client, get_task_stream
from safetensors.torch import save_file

from objdims import ObjdimsError, api
from recordings import design, noisy, write_category_model, write_nifti, write_recorded_study
from support import (
    BIN,
    QUICK,
    analyse,
    analysed,
    background,
    free_port,
    wait_until,
    write_full_study,
    write_images,
)


@contextmanager
def cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("OBJDIMS_CACHE", str(tmp_path / "shared-cache"))
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    quiet = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    scheduler = (BIN / "dask", "scheduler", "--port", port, *quiet)
    worker = (BIN / "dask", "worker", address, "--nthreads", 1, "--no-nanny", *quiet)
    Path("elsewhere").mkdir()
    with ExitStack() as stack:
        stack.enter_context(background(*scheduler, port=port))
        for _ in range(2):
            stack.enter_context(background("env", "-C", "elsewhere", *worker))
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2)
        yield client


def controls():
    options = write_full_study() | {"training": "frozen", "measures": ["spearman"]}
    sheet = pd.read_csv("ratings.csv", index_col=0).groupby(level=0).first()[[]]
    sheet.assign(group=list("abcd") * 5).to_csv("objects.csv")
    sheet.assign(area=np.arange(20) % 7).to_csv("area.csv")
    return options | {"objects": "objects.csv", "covariates": "area.csv", "partial": "other"}


def many_targets():
    options = write_recorded_study(n_targets=46_000)
    return options | {"features": "good", "distance": "none"}


def many_spheres():
    trials = design(9, 2)
    write_category_model(sorted(set(trials["condition"])))
    write_nifti("betas.nii", np.moveaxis(noisy(trials, 22, 22, 18), 0, -1))
    options = {"responses": "betas.nii", "model_rdms": "kind.csv", "searchlight": 3.7, **QUICK}
    trials.to_csv("shown.csv", index=False)
    return options | {"conditions": "shown.csv"}


def test_pairs_models_targets_and_spheres_are_spread_and_give_the_local_results(
    monkeypatch, tmp_path
):
    # Pairs: 6 for the paper's read-out and 6 to partition. Then 3 for groups, and 2 each for RDMs.
    studies = {controls: 6 + 6 + 3 + 2 + 2, many_targets: 2, many_spheres: 2}
    with cluster(monkeypatch, tmp_path) as client:
        for study, n_calls in studies.items():
            (tmp_path / study.__name__).mkdir()
            monkeypatch.chdir(study.__name__ if Path.cwd() == tmp_path else f"../{study.__name__}")
            options = study()
            with get_task_stream(client) as stream:
                spread = analysed("spread", scheduler=client.scheduler.address, **options).tables
            calls = [own for own in stream.data if "_call" in own["key"]]
            assert len(calls) == n_calls and len({own["worker"] for own in calls}) == 2
            with monkeypatch.context() as patch:
                patch.setenv("OBJDIMS_CACHE", "local-cache")
                for name, table in analysed("local", **options).tables.items():
                    pd.testing.assert_frame_equal(spread[name], table, atol=2e-4)


def test_results_equal_local_ones_despite_a_killed_worker_and_a_failing_network(
    monkeypatch, tmp_path
):
    write_images("images", [f"{name}/{n}.png" for name in "abcdefgh" for n in range(3)])
    pd.DataFrame({"object": list("abcdefgh"), "size": range(8)}).to_csv("ratings.csv", index=False)
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), "tiny.safetensors")
    options = {
        "images": "images",
        "ratings": "ratings.csv",
        "training": ["head", "full"],
        "finetuning": {"epochs": 2},
        "definitions": {"tiny": {"model": "timm:test_resnet", "checkpoint": "tiny.safetensors"}},
        **QUICK,
    }
    local = analyse("local", networks=["tiny"], **options)
    with cluster(monkeypatch, tmp_path) as client, ThreadPoolExecutor(1) as pool:
        address = client.scheduler.address
        process_ids = client.run(os.getpid)
        running = pool.submit(
            api.run,
            networks=["tiny", "timm:no_such_model"],
            scheduler=address,
            out="spread",
            track=False,
            **options,
        )
        wait_until(lambda: list(Path("shared-cache").glob("folds/*.npz")) or running.done())
        busy = wait_until(lambda: [name for name, tasks in client.processing().items() if tasks])
        os.kill(process_ids[busy[0]], signal.SIGKILL)
        with pytest.raises(ObjdimsError, match=r"^Network timm:no_such_model failed"):
            running.result(300)
    spread = api.load_results("spread")
    assert set(spread.tables) == {*local.tables, "partition"} and spread["partition"].empty
    for name in local.tables:
        untimed = (
            results[name].filter(regex="^(?!training_seconds)") for results in (spread, local)
        )
        pd.testing.assert_frame_equal(*untimed, atol=2e-4)
