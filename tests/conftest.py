import gc
import logging
import sys

import pytest

import recbole_cdr_curio  # noqa: F401  (installs the plugin before any test imports RecBole)
from recbole_cdr_curio.plugin.registry import MODEL_DEFAULTS
from tests.support import generate, write_pair


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all of torch's and pandas' objects


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    """RecBole writes logs to the working folder, reads `sys.argv`, and idles for a second."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["pytest"])
    monkeypatch.setattr("psutil.cpu_percent", lambda interval=None: 0.0)
    monkeypatch.setattr("recbole.utils.logger.init", lambda autoreset: None)
    yield
    logging.getLogger().setLevel(logging.WARNING)


@pytest.fixture
def few_steps(monkeypatch):
    """For a test that needs trained weights, but not good ones."""
    for settings in MODEL_DEFAULTS.values():
        if settings.get("steps_per_epoch", 0) > 2:
            monkeypatch.setitem(settings, "steps_per_epoch", 2)


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """Settings for the data set "pair": books and films, with tastes that carry over."""
    root = tmp_path_factory.mktemp("data")
    write_pair(root, generate().frames)
    return {"dataset": "pair", "data_path": str(root)}
