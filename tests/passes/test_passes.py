"""Pipelines on real DXC output."""

import ctypes
import re

import pytest

from shaderlink.compilers.com import guid, take_bytes
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import read_parts, write_parts
from shaderlink.dxil.pdb import read_pdb
from shaderlink.dxil.subobjects import read_subobjects
from shaderlink.ir import Module, written_name
from shaderlink.ir.names import with_name
from shaderlink.job import Artifact
from shaderlink.linker import guard
from shaderlink.linker.program import Program

from support.libraries import HELPER, HULL, RAYS, library
from support.oracle import compile_as_the_program
from support.tree import CHAIN, PIXEL, compile_directly, dxc, inspect, linkages, reflection_text, without_digest

CUT_DEBUG = "[internalize: {entries: [Generate, AnyHit, Closest, Intersect]}, remove-dead, strip-export]"


@pytest.mark.parametrize(("profile", "keys"), [("lib_6_x", ""), ("lib_6_3", "args: [-default-linkage, external]")])
def test_a_plain_helper_is_external_before_and_internal_after(tree, profile, keys):
    library(tree, HELPER, "[]", profile, keys).build()
    before = tree.output()
    report = library(tree, HELPER, "[internalize, strip-export]", profile, keys).build()
    assert linkages(before) == {"helper": "export", "api": "export"}
    assert linkages(tree.output()) == {"helper": "internal", "api": "export"}
    assert list(read_parts(tree.output())) == list(read_parts(before))
    assert (report.compiles, report.shaders[0].reason) == (0, "pipeline changed to [internalize, strip-export]")


@pytest.mark.parametrize("pipeline", [CHAIN, "[internalize]", "[clone: {from: api, to: api}]"])
def test_a_chain_that_changes_nothing_returns_dxcs_own_bytes(tree, pipeline):
    library(tree, HELPER, pipeline).build()
    assert without_digest(tree.output()) == tree.directly("a.hlsl", "-T", "lib_6_6")


def test_exports_are_found_when_a_function_takes_a_resource(tree):
    source = "float helper(Buffer<float> b) { return b[0]; } export float api(Buffer<float> b) { return helper(b); }"
    library(tree, source, CHAIN, "lib_6_x").build()
    assert linkages(tree.output()) == {"api": "export"}
    assert library(tree, source, "[internalize]", "lib_6_x").build().compiles == 0


def test_no_container_holds_the_attribute(tree):
    library(tree, HELPER, "[internalize]", "lib_6_x").build()
    assert "hlsl.export" not in dxc().disassemble(tree.output()) + reflection_text(tree.output())


def test_a_patch_constant_function_is_a_root(tree):
    library(tree, HULL + HELPER, CHAIN, "lib_6_x").build()
    assert linkages(tree.output()) == {"Factors": "patch-constant", "main": "entry", "api": "export"}


@pytest.mark.parametrize(
    "args", ["", "-Od", "-Zi", "-Zi, -Qembed_debug", "-Zs", "-Qstrip_reflect", "-enable-16bit-types"]
)
@pytest.mark.parametrize("profile", ["lib_6_5", "lib_6_6"])
def test_cutting_an_entry_loses_nothing_else(tree, profile, args):
    assert library(tree, RAYS, CUT_DEBUG, profile, f"args: [{args}]").build().compiles == 1
    original = compile_as_the_program(tree.root, "a.hlsl", profile, *args.replace(",", "").split()).output
    before, after, parts = inspect(original), inspect(tree.output()), read_parts(tree.output())
    assert after["digest"] == "valid"
    assert list(parts) == list(read_parts(original))
    assert read_subobjects(parts) == read_subobjects(read_parts(original))
    assert ("group", 11, 1, "Intersect", "AnyHit", "Closest") in read_subobjects(parts)
    assert after["entries"] == [each for each in before["entries"] if each["name"] != "Debug"]
    assert after["resources"] == [each for each in before["resources"] if each["name"] in ("Frame", "image")]
    assert "llvm.global_ctors" in dxc().disassemble(parts["DXIL"])
    assert parts["SFI0"] != read_parts(original)["SFI0"], "the doubles went with the entry"
    if "STAT" in parts and not args:
        assert '!"roughness"' in reflection_text(tree.output())
        assert "secretMember" not in reflection_text(tree.output())


def test_the_pdb_matches_the_final_container(tree):
    library(tree, RAYS, CUT_DEBUG, keys="outputs: [binary, pdb]").build()
    parts, pdb = read_parts(tree.output()), tree.output(inspect(tree.output())["pdb"])
    program = dxc().disassemble(read_pdb(pdb)["ILDB"])
    assert "?Generate@" in program
    assert not re.search(r"define .*\?Debug@", program)
    ids = guid("54621dfb-f2ce-457e-ae8c-ec355faeec7c"), guid("4315d938-f369-4f93-95a2-252017cc3807")
    with dxc()._create(ids) as reader, dxc()._blob(pdb) as blob:  # IDxcPdbUtils2, through which PIX reads
        sources = ctypes.c_uint32()
        assert (reader.call(3, blob), reader.call(4, ctypes.byref(sources)), sources.value) == (0, 0, 1)
        assert take_bytes(reader.get(20)) == parts["HASH"]
    assert parts["HASH"][4:] in pdb[512:]


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("[internalize: {entries: [Generate]}]", "cannot cut 'Intersect': the subobject 'group' still names it"),
        ("[internalize: {entries: [AnyHit, Closest, Intersect]}]", "the subobject 'association' still names it"),
        ("[internalize: {exports: [Scalled]}]", "'Scalled' matches no export; did you mean 'Scaled'?"),
        ("[internalize: {keep: ['Nothing*']}]", "'Nothing*' matches no defined function"),
        ("[rename: {from: Closest, to: AnyHit}]", "'AnyHit' is already defined"),
        ("[clone: {from: Scaled, to: X, entry: true}]", "'Scaled' is not one"),
        (
            "[expect-exports: [Generate, AnyHit, Closest, Intersect, Debug, Gone]]",
            "- Gone (missing)\n+ Scaled (not expected)",
        ),
    ],
)
def test_a_wrong_request_is_an_error(tree, pipeline, expected):
    assert expected in library(tree, RAYS, pipeline).failure()


def test_globs_use_hlsl_names_and_cover_overloads(tree):
    source = """
        namespace a { namespace b {
            export float Shade(float x) { return x; }
            export float3 Shade(float3 x) { return x; }
            export half2x2 Shade(half2x2 x, min16float y, uint8_t4_packed z) { return x; }
        } }
        export float Shade(float x) { return 2; }
        """
    library(tree, source, "[internalize: {exports: ['a::b::Sh*']}, remove-dead]").build()
    assert inspect(tree.output())["exports"] == ["a::b::Shade"] * 3


def test_rename_and_clone_of_entries_and_exports(tree):
    pipeline = """[rename: {from: Closest, to: Nearest}, clone: {from: Debug, to: Debug2, entry: true},
        clone: {from: Scaled, to: Hidden}, clone: {from: Scaled, to: n::Public, export: true}, internalize]"""
    library(tree, RAYS, pipeline, keys="args: [-Zi]").build()
    found = linkages(tree.output())
    assert [found.get(name) for name in ("Closest", "Nearest", "Debug2", "Hidden", "n::Public", "Scaled")] == [
        None,
        "entry",
        "entry",
        "internal",
        "export",
        "export",
    ]
    assert ("group", 11, 1, "Intersect", "AnyHit", "Nearest") in read_subobjects(read_parts(tree.output()))


@pytest.mark.parametrize(
    "signature",
    [
        "float3 NAME(float3 a, float3 b)",
        "S NAME(S a, inout S b, n::T c, out n::T d)",
        "half4x4 NAME(half a, min16int2 b, uint8_t4_packed c, float d[20], E e)",
        "void NAME(Texture2D<float4> t, RWStructuredBuffer<S> b, uint64_t i)",
    ],
)
def test_renamed_symbols_are_those_that_dxc_would_write(tree, signature):
    def symbol(name):
        *scopes, last = name.split("::")
        function = (
            "export "
            + signature.replace("NAME", last)
            + " { "
            + ("" if signature[0] == "v" else f"return ({signature.split()[0]})0;")
            + " }"
        )
        opening = "struct S { float a; }; namespace n { struct T { float a; }; } enum E { A };" + "".join(
            f"namespace {each} {{" for each in scopes
        )
        tree.write({"a.hlsl": opening + function + "}" * len(scopes)})
        result = compile_directly(tree.root, "a.hlsl", "-T", "lib_6_x", "-enable-16bit-types")
        return next(each.name for each in Module(dxc().disassemble(result.output)).functions if each.is_visible)

    symbols = {name: symbol(name) for name in ("f", "n::g", "x::y::h")}
    for name, expected in symbols.items():
        assert written_name(expected) == name
        assert {with_name(other, name) for other in symbols.values()} == {expected}


@pytest.mark.parametrize(
    "keys",
    ["outputs: [binary, pdb]", "args: [-Zi]", "args: [-Zi, -Zss]", "args: [-Qstrip_reflect], outputs: [binary, pdb]"],
)
@pytest.mark.parametrize("profile", ["cs_6_6", "lib_6_6"])
def test_nothing_that_dxc_keeps_for_the_debugger_ships_after_a_pass(tree, profile, keys):
    source = """
        cbuffer PrivateSettings { uint privateCount; };
        RWBuffer<float> b;
        [shader("compute")] [numthreads(1, 1, 1)] void main() {
            float privateTotal = 0;
            [loop] for (uint i = 0; i < privateCount; i++) privateTotal = sin(privateTotal) + b[i];
            b[0] = privateTotal;
        }
        """
    library(tree, source, "[]", profile, keys).build()
    before = read_parts(tree.output())
    library(tree, source, "[rename: {from: main, to: other}]", profile, keys).build()
    after = read_parts(tree.output())
    names = [
        set(re.findall(r"\w*[Pp]rivate[A-Z]\w*", dxc().disassemble(each["DXIL"]).partition("target ")[2]))
        for each in (before, after)
    ]
    assert (list(after), names[1], after["HASH"][:4]) == (list(before), names[0], before["HASH"][:4])
    debug = dxc().disassemble(after.get("ILDB") or read_pdb(tree.output("a.pdb"))["ILDB"])
    assert "privateTotal" in debug
    assert "@other(" in debug


def test_the_guard_sees_stripped_names_and_parts_appear(tree):
    tree.write({"a.hlsl": "cbuffer Secret { float gain; };\n" + PIXEL % "gain"})
    container = compile_directly(tree.root, "a.hlsl", "-T", "ps_6_0", "-Zi", "-Qembed_debug", "-Qstrip_reflect").output
    before = Program(dxc(), Artifact(container))
    leaking = read_parts(dxc().assemble(before.debug_text).output)
    for parts, expected in ((leaking, "part STAT"), ({**before.parts, "DXIL": leaking["DXIL"]}, '!"Secret"')):
        with pytest.raises(BuildError, match=f"added, though no pass asked for it: .*{expected}"):
            guard.check_nothing_leaked(before, Program(dxc(), Artifact(write_parts(parts))), before.text)


@pytest.mark.parametrize("kind", ["float4", "float", "float2x2", "S"])
def test_a_cut_takes_groupshared_memory_with_its_last_user(tree, kind):
    source = f"""
        struct S {{ float a; int b; }};
        groupshared {kind} gone[8];
        groupshared {kind} stays[8];
        export void cut(uint i) {{ gone[i] = stays[i + 1]; }}
        export void kept(uint i) {{ stays[i] = ({kind})1; }}
        """
    library(tree, source, "[internalize: {exports: kept}, remove-dead]").build()
    theirs = compile_directly(tree.root, "a.hlsl", "-T", "lib_6_6", "-exports", "kept").output
    assert sorted(Module(dxc().disassemble(tree.output())).symbols) == sorted(Module(dxc().disassemble(theirs)).symbols)


def test_the_guard_sees_the_root_signature_of_an_entry_point_in_a_library(tree):
    facts = []
    for register in (0, 1):
        tree.write({"a.hlsl": f'[shader("pixel")] [RootSignature("CBV(b{register})")] ' + PIXEL % 1})
        container = compile_directly(tree.root, "a.hlsl", "-T", "lib_6_6").output
        facts.append(guard.container_facts(Program(dxc(), Artifact(container))))
    with pytest.raises(BuildError, match="changed, though no pass asked for it: the entry point 'main'"):
        guard.check(*facts, accepted=set())
