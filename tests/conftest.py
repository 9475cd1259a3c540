import contextlib
import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")
from support.tree import PIXEL, Tree, cache_of_compiler_digests, servers_under  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    """No test sees the user's cache, remote or cloud credentials, and none leaves a server running."""
    for name in list(os.environ):
        is_a_compiler = name in ("SHADERLINK_DXC", "SHADERLINK_SLANG", "SHADERLINK_SPIRV_CROSS")
        if name.startswith(("SHADERLINK_", "AWS_", "GITHUB_")) and not is_a_compiler:
            monkeypatch.delenv(name)
    monkeypatch.setenv("SHADERLINK_CACHE_DIR", str(shutil.copytree(cache_of_compiler_digests(), tmp_path / "cache")))
    yield
    for process in servers_under(tmp_path):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path / "tree")


@pytest.fixture
def sources(tree):
    """A pixel shader, and a header in the folder `inc`."""
    header = "#ifndef N\n#define N 1\n#endif\nfloat used() { return N; }\nfloat unused() { return 3; }\n"
    return tree.write({"a.hlsl": '#include "h.hlsli"\n' + PIXEL % "used()", "inc/h.hlsli": header})


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"
