import sys

import pytest

from recbole_cdr_curio.plugin import registry, user_models
from tests.support import generate, write_single


@pytest.fixture(autouse=True)
def _users_models_are_forgotten(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(user_models, "_folders", [])
    for table in ("MODELS", "MODEL_DEFAULTS"):
        monkeypatch.setattr(registry, table, dict(getattr(registry, table)))
    yield
    user_models._forget(list(user_models._imported))
    sys.meta_path[:] = [each for each in sys.meta_path if each is not user_models._LocalFinder]


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr("recbole_cdr_curio.experiment.report.draw", lambda chart, labels: "<svg/>")


@pytest.fixture
def single(tmp_path):
    return write_single(tmp_path / "data", generate().frames["films"])
