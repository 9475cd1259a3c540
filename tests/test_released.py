"""What was public stays, and what a release stored still opens.

`stored/N` was written by release N with the DXC of the extra `dxc`. The folders `right` and `wrong` hold caches
with more kinds of result, and with the wrong ones that that release could store.
"""

import importlib
import shutil
from pathlib import Path

import pytest
from msgspec import structs
from support import REPOSITORY, Tree, missing, statuses

import shaderlink
from shaderlink.builder.ledger import Output, Record
from shaderlink.builder.stamp import state_path
from shaderlink.compilers.call import Call
from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.limit import Limit
from shaderlink.compilers.table import traits_of
from shaderlink.dxil.container import read_parts
from shaderlink.hlsl.source.messages import Anchor, Location
from shaderlink.job import Artifact
from shaderlink.keys import scheme
from shaderlink.keys.manifest import Candidate, Result
from shaderlink.keys.slice_record import SliceRecord
from shaderlink.run.toolchain import own_code
from shaderlink.sources.view import Lookup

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


def copy_of(name, tmp_path, release="1"):
    if not find_dxc().pinned_digests:
        missing("the extra 'dxc', as the DXC in use,")
    return Tree(shutil.copytree(REPOSITORY / "tests/stored" / release / name, tmp_path / name))


def test_what_the_first_release_stored_rightly_costs_no_compile(tmp_path):
    tree = copy_of("right", tmp_path)
    assert tree.build(cache_dir=tree.root / "cache").compiles == 0
    tree.write({"wide.hlsl": (tree.root / "wide.hlsl").read_text("utf-16")}).assert_as_dxc()


def test_what_it_stored_wrongly_is_not_served(tmp_path):
    tree = copy_of("wrong", tmp_path)
    report = tree.try_build(cache_dir=tree.root / "cache")
    assert [each.label for each in report.shaders if each.status == "failed"] == ["undefined"]
    assert read_parts(tree.output("private.dxil"))["PRIV"] == b"ascii"
    lines = (tree.root / "shaderlink.yaml").read_text().splitlines()
    tree.configure(
        "\n".join(each for each in lines if "undefined" not in each and "private" not in each)
    ).assert_as_dxc()


def test_a_ledger_that_names_no_config_gives_way_once_and_deletes_nothing_of_the_new_owner(stored):
    other = stored.write({"other.yaml": "shaders: {a: {source: a.hlsl, profile: ps_6_0}}"}).root / "other.yaml"
    assert "took over a.dxil" in shaderlink.build(other, out=stored.out).warnings[0]
    assert stored.configure("version: 1").build().removed == ["all.pack"]


def test_the_keys_are_those_of_the_first_release():
    compiler = ("ab" * 32,)
    calls = {
        "8e9dfdb5ba14dbec": Call("dxc", "a.hlsl", "ps_6_0", "main", (("A", "1"),), ("inc",), ("-O1",)),
        "02c96ac8ed534a30": Call(
            "exports", "a.hlsl", "lib_6_x", "main", (), (), ("-default-linkage", "internal", "-fcgl")
        ),
        "2bc3915a177eb8f7": Call("slang", "a.slang", "cs_6_6", "main", (), (), ("-matrix-layout-column-major",)),
        "1e1559096e8f1f20": Call("dxc", "a.slang.hlsl", "cs_6_6", "main", (), (), (), b"text"),
    }
    assert [scheme.manifest_key(compiler, 3, call)[:16] for call in calls.values()] == list(calls)
    scope = scheme.scope_key(compiler, traits_of(call := calls["8e9dfdb5ba14dbec"]))
    others = [
        scope,
        scheme.slice_key(scope, call, bytes(32), "values", "messages"),
        scheme.checked_key(scope, "h.hlsli"),
    ]
    others += [scheme.artifact_key(Artifact(b"binary", b"pdb", b"stat", ("f",)))]
    assert [each[:16] for each in others] == [
        "31a8701f888c2769",
        "2acff46903b5a524",
        "529efa70f5f44c8f",
        "a17b1225f799e78b",
    ]
    assert state_path("/game/build/shaders", "/game/shaderlink.yaml") == "/game/build/shaders/.shaderlink/2b439782"


def test_every_field_of_a_call_is_in_its_key():
    call = Call("dxc", "a.hlsl", "ps_6_0", "main", (), (), ())
    keys = {scheme.manifest_key((), 3, structs.replace(call, **{name: "other"})) for name in Call.__struct_fields__}
    assert len(keys | {scheme.manifest_key((), 3, call)}) == len(Call.__struct_fields__) + 1


def test_stored_fields_keep_their_names_and_places():
    stored = {
        Candidate: "lookups shapes result slice_key revision limit baseline",
        Result: "artifact seconds messages anchors",
        SliceRecord: "result unreached noisy outline only_for",
        Artifact: "binary pdb reflection exports extras",
        Record: "unit tools lookups members binary outputs messages seconds is_signed is_volatile limit variant has_failed shared",
        Output: "path digest signature",
        Limit: "level why remedy",
        Lookup: "path found digest same_as problem",
    }
    assert {kind: " ".join(kind.__struct_encode_fields__) for kind in stored} == stored
    assert [kind for kind in stored if kind.__struct_config__.array_like] == [Record, Output, Lookup]
    assert (Anchor._fields, Location._fields) == (
        ("location", "file_digest", "landmark"),
        ("file", "line", "start", "end"),
    )


def test_the_digest_of_our_own_code_covers_every_file():
    package = Path(shaderlink.__file__).parent
    assert set(map(Path, own_code().evidence)) == set(package.rglob("*.py"))
    assert package / "passes/internalize.py" in map(Path, own_code().evidence)


def test_the_slices_of_the_second_release_are_still_found(tmp_path):
    tree = copy_of("engine", tmp_path, "2")
    assert tree.build(cache_dir=tree.root / "cache").compiles == 0
    tree.edit("h.hlsli", "return 3", "return 4")
    report = tree.build(cache_dir=tree.root / "cache")
    assert [each.reason.partition(" (")[2][:8] for each in report.shaders if each.status == "compiled"] == ["to check"]
    tree.assert_as_dxc()
