import os
import shutil

# Two test workers share two cores. Nothing reports usage, and no test reaches a real data host.
os.environ |= {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OBJDIMS_RAW_URL": "http://127.0.0.1:9",
    "OBJDIMS_OSF_API": "http://127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
}
for variable in ("MLFLOW_TRACKING_URI", "DVC_ROOT", "OSF_TOKEN", "THINGS_PASSWORD"):
    os.environ.pop(variable, None)

import pytest  # noqa: E402

from support import MIRROR, SHARED, Site, need  # noqa: E402


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OBJDIMS_CACHE", str(tmp_path / ".cache"))


@pytest.fixture(scope="session")
def mirror():
    need(MIRROR.is_dir(), "there is no mirror of the public data; set OBJDIMS_MIRROR")
    return MIRROR


@pytest.fixture(scope="session")
def published(mirror):
    return mirror / "jwalbrin/OK_CLIP/data"


@pytest.fixture(scope="session")
def photographs():
    folder = SHARED / "testdata/objects-80x10"
    need(folder.is_dir(), "the 800 test photographs are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def hub():
    from huggingface_hub import hf_hub_download

    try:
        for name in ("resnet50.tv_in1k", "mobilenetv2_100.ra_in1k"):
            hf_hub_download(f"timm/{name}", "model.safetensors")
    except Exception as error:
        need(False, f"the model hub cannot be reached ({type(error).__name__})")


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "Chromium is not installed")
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(executable_path=program, args=[only_loopback])
        yield chromium
        chromium.close()


@pytest.fixture
def site():
    with Site() as server:
        yield server
