"""What was public stays, and what a release stored still opens.

`stored/N` was written at format version N by the DXC of the extra `dxc`.
"""

import importlib
import shutil

import pytest
from support import REPOSITORY, Tree, missing, statuses

from shaderlink.compilers.discovery import find_dxc

PUBLIC = {
    "shaderlink": "ConfigError Report ShaderlinkError UsageError build include_dir",
    "shaderlink.ir": "Function Metadata Module Symbol Variable entry_points exports imports written_name",
    "shaderlink.passes": "Pass PassError select",
    "shaderlink.scons": "exists generate",
}


@pytest.mark.parametrize(("module_name", "names"), PUBLIC.items(), ids=PUBLIC)
def test_the_public_names(module_name, names):
    module = importlib.import_module(module_name)
    assert sorted(module.__all__) == names.split()
    assert all(getattr(module, name) for name in module.__all__)


@pytest.fixture(params=sorted((REPOSITORY / "tests/stored").iterdir()), ids=lambda folder: folder.name)
def stored(request, tmp_path):
    if not find_dxc().pinned_digests:
        missing("the extra 'dxc', as the DXC in use,")
    return Tree(shutil.copytree(request.param, tmp_path / "stored"))


@pytest.mark.parametrize(
    ("old", "new", "preprocesses"),
    [("", "", 0), ("float4", "// note\nfloat4", 0), ("return 2", "return(2)", None), ("{ return 1", "{return 1", 1)],
    ids=["same", "comment", "edited", "same tokens"],
)
def test_the_cache_gives_the_stored_outputs_at_every_key_level(stored, old, new, preprocesses):
    expected = stored.outputs()
    shutil.rmtree(stored.out)
    stored.edit("a.hlsl", old, new)
    report = stored.build(cache_dir=stored.root / "cache")
    assert (report.compiles, stored.outputs()) == (int(preprocesses is None), expected)
    assert preprocesses in (None, report.preprocesses)


def test_the_ledger_still_knows_what_it_wrote(stored):
    assert statuses(stored.build(cache_dir=stored.root / "cache")) == {"a": "unchanged"}


def test_the_ledger_still_deletes_what_left_the_config(stored):
    stored.configure("shaders: {b: {source: a.hlsl, profile: ps_6_0}}")
    assert sorted(stored.build(cache_dir=stored.root / "cache").removed) == ["a.dxil", "all.pack"]
