import os

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.pop("COLUMNS", None)


@pytest.fixture(autouse=True)
def private_audit_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: folder)


@pytest.fixture(autouse=True)
def own_targets(tmp_path_factory, monkeypatch):
    """The folder of the user's targets, which starts empty in each test."""
    folder = tmp_path_factory.mktemp("config")
    monkeypatch.setattr(platformdirs, "user_config_path", lambda name: folder)
    return folder / "targets"


settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
