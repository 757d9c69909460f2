import os
from pathlib import Path

import pytest
from hypothesis import settings

# Some tests import these libraries before tenfold, or run them from Node.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets."""
    folder = os.environ.get("TENFOLD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TENFOLD_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
