import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")
from support import Tree  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    """No test sees the user's cache, remote or cloud credentials."""
    for name in list(os.environ):
        if name.startswith(("SHADERLINK_", "AWS_", "GITHUB_")) and name not in ("SHADERLINK_DXC", "SHADERLINK_SLANG"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SHADERLINK_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path / "tree")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"
