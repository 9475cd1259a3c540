"""What was public stays, and what a release stored still opens.

`stored/N` was written by release N with the DXC of the extra `dxc`.
"""

import importlib
import shutil
from pathlib import Path

import pytest

import shaderlink
from shaderlink.builder.folder.ledger import Output, Record
from shaderlink.builder.stamp import state_path
from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.limit import Limit
from shaderlink.run.tool import own_code
from shaderlink.sources.view import Lookup

from support.tree import REPOSITORY, Tree, missing

PUBLIC = {
    "shaderlink": "ConfigError Report Session ShaderlinkError UsageError build include_dir",
    "shaderlink.ir": "Function Metadata Module Symbol Variable entry_points exports imports written_name",
    "shaderlink.passes": "Pass PassError select",
    "shaderlink.writers": "Permutation",
    "shaderlink.scons": "exists generate",
}


@pytest.mark.parametrize(("module_name", "names"), PUBLIC.items(), ids=PUBLIC)
def test_the_public_names(module_name, names):
    module = importlib.import_module(module_name)
    assert sorted(module.__all__) == names.split()
    assert all(getattr(module, name) for name in module.__all__)


@pytest.fixture(
    params=sorted(each.parent for each in REPOSITORY.glob("tests/stored/*/shaderlink.yaml")),
    ids=lambda folder: folder.name,
)
def stored(request, tmp_path):
    if not find_dxc().pinned_digests:
        missing("the extra 'dxc', as the DXC in use,")
    return Tree(shutil.copytree(request.param, tmp_path / "stored"))


def test_the_ledger_still_knows_what_it_wrote_but_believes_none_of_it(stored):
    outcome = stored.build().shaders[0]
    assert (outcome.status, outcome.written) == ("compiled", ())


def test_the_ledger_still_deletes_what_left_the_config(stored):
    stored.configure("shaders: {b: {source: a.hlsl, profile: ps_6_0}}")
    assert sorted(stored.build().removed) == ["a.dxil", "all.pack"]


def test_a_ledger_that_names_no_config_gives_way_once_and_deletes_nothing_of_the_new_owner(stored):
    other = stored.write({"other.yaml": "shaders: {a: {source: a.hlsl, profile: ps_6_0}}"}).root / "other.yaml"
    assert "took over a.dxil" in shaderlink.build(other, out=stored.out).warnings[0]
    assert stored.configure("version: 1").build().removed == ["all.pack"]


def test_the_state_of_a_config_is_where_the_first_release_put_it():
    assert state_path("/game/build/shaders", "/game/shaderlink.yaml") == "/game/build/shaders/.shaderlink/2b439782"


def test_stored_fields_keep_their_names_and_places():
    """A later release may add fields after these."""
    stored = {
        Record: "unit tools lookups members binary outputs messages seconds is_signed is_volatile limit variant has_failed",
        Output: "path digest fingerprint",
        Limit: "level why remedy",
        Lookup: "path found digest same_as problem",
    }
    assert all(" ".join(kind.__struct_encode_fields__).startswith(names) for kind, names in stored.items())
    assert [kind for kind in stored if kind.__struct_config__.array_like] == [Record, Output, Lookup]


def test_the_digest_of_our_own_code_covers_every_file():
    package = Path(shaderlink.__file__).parent
    assert set(map(Path, own_code().fingerprints)) == set(package.rglob("*.py"))
    assert package / "passes/internalize.py" in map(Path, own_code().fingerprints)
