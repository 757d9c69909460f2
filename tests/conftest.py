import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# Some tests import these libraries before tenfold, or run them from Node.
os.environ |= {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
# Idle threads would spin on the cores of the other test processes. Their number stays, since tests check
# that no result depends on it.
os.environ |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "shared_data"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets."""
    folder = os.environ.get("TENFOLD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TENFOLD_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="module")
def with_few_draws():
    """For a whole module that judges no interval and no verdict."""
    from support import few_draws  # which loads NumPy, so not before the environment is set

    with few_draws():
        yield


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
