"""DXC's arguments: each is honoured as the dxc program would, in any spelling, or refused by name."""

import pytest

from shaderlink import ConfigError
from shaderlink.compilers.arguments import parse, read_arguments
from shaderlink.compilers.options import OPTIONS, WITHOUT_EFFECT, Form
from shaderlink.config.planner import load_plan
from shaderlink.dxil.container import read_parts
from shaderlink.dxil.digest import digest_state

from support.oracle import compile_as_the_program, compile_directly
from support.tree import ONE_SHADER, PIXEL, arguments_of, dxc, inspect, without_digest

# A value that DXC takes, for the options that need more than a number.
VALUES = {
    "HV": "2021", "default-linkage": "internal", "validator-version": "1.7", "select-validator": "internal", "denorm": "ftz",
    "force-rootsig-ver": "rootsig_1_0", "encoding": "utf8", "Wno-": "conversion", "fspv-extension=": "KHR", "D": "A",
    "fspv-target-env=": "vulkan1.1", "fvk-stage-io-order=": "alpha", "Oconfig=": "-O", "fvk-bind-register": "b0 0 0 0",
    "exports": "main", "override-semdef": "A=1", "binding-table-define": "TABLE",
}  # fmt: skip
NEEDS = {
    "Gec": ["-HV", "2016"],
    "Gfa": ["-all-resources-bound"],
    "fvk-invert-y": ["-T", "vs_6_6", "-E", "vertex"],
    **dict.fromkeys(("export-shaders-only", "exports", "default-linkage"), ("-T", "lib_6_6")),
}
# DXC 1.8 does not know these.
NEWER = "fvk-support-nonzero-base-vertex fspv-use-vulkan-memory-model fspv-use-unknown-image-format fspv-use-emulated-heap fspv-use-descriptor-heap fspv-max-id fvk-bind-resource-heap fvk-bind-sampler-heap fvk-bind-counter-heap"


def words_for(option, spelling):
    values = VALUES.get(option.name, "1 " * option.value_count).split()
    return [spelling + values[0]] if option.form is Form.JOINED else [spelling, *values]


def test_every_spelling_and_form_is_read_as_its_option():
    for option in OPTIONS.values():
        for spelling in option.spellings:
            words = words_for(option, spelling)
            for form in [words, ["".join(words)]] if option.form is Form.EITHER else [words]:
                first, second = read_arguments([*form, "-Zpr"])
                assert (first.name, len(first.values), second.name) == (option.name, option.value_count, "Zpr"), form


def test_dxc_takes_each_spelling_and_is_blind_to_comments_and_uncalled_code_under_every_option_of_level_three(tree):
    source = (
        '#define TABLE "ResourceName,Binding,Space;"\ncbuffer C : register(b0) { float4x4 m; };\n%s\n'
        'float4 vertex() : SV_Position { return 1; }\n[shader("pixel")] ' + PIXEL % "m[1]"
    )
    tree.write(
        {"one/a.hlsl": source % "", "two/a.hlsl": source % "// note\nfloat uncalled(float x) { return sin(x); }\n"}
    )
    failed = []
    for option in OPTIONS.values():
        if option.level == 3 and not option.refusal and option.name not in (*WITHOUT_EFFECT, *NEWER.split()):
            target = ["-spirv"] * option.name.startswith(("fvk", "fspv", "Oconfig"))
            results = {
                compile_directly(tree.root / folder, "a.hlsl", "-T", "ps_6_6", *target, *words_for(option, spelling), *NEEDS.get(option.name, []))
                for folder in ("one", "two")
                for spelling in option.spellings
                if spelling != "/spirv"
            }  # fmt: skip
            failed += [(option.name, [each.messages for each in results])] * ([each.ok for each in results] != [True])
    assert failed == []


def test_a_comment_compiles_under_an_argument_that_is_not_known_to_be_safe(tree):
    """-Wdocumentation reads comments."""
    tree.configure(f"args: [-Wdocumentation]\n{ONE_SHADER}", a="/// Shades.\n" + PIXEL % 1).build()
    tree.edit("a.hlsl", "Shades.", "\\param nothing is there")
    report = tree.build()
    expected = compile_directly(tree.root, "a.hlsl", "-T", "ps_6_0", "-Wdocumentation").messages
    assert (report.compiles, report.shaders[0].messages) == (1, expected)
    assert [parse("ps_6_0", words).limit.level for words in (("-fnew-in-2030",), ("-new", "value", "-O3"))] == [1, 1]


def test_a_harmless_argument_keeps_every_level(tree):
    tree.configure(
        f"args: [-fdiagnostics-show-option, /nologo, /enable_unbounded_descriptor_tables]\n{ONE_SHADER}", a=PIXEL % 1
    ).build()
    tree.edit("a.hlsl", "float4", "// note\nfloat4")
    assert tree.build().compiles == 0
    tree.assert_as_dxc()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        *((f"args: ['{each}']", each.split()[0]) for each in ("-MFa.d", "/Fca.asm", "-Fea.log", "-Fia.i", "-Eother", "/Tvs_6_0", "-ast-dump-implicit", "-verify", "-ftime-trace", "/Vnname", "-encoding utf16")),
        ("args: ['@more.txt']", "no response file"),
        ("args: [b.hlsl]", "name of a source"),
        ("args: [-O3, 3]", "name of a source"),
        ("args: [/Wall]", "write '-Wall'"),
        ("args: [/fvk-invert-y]", "write '-fvk-invert-y'"),
        ("dxil_args: [-spirv]", "with 'target'"),
        ("slang_args: [-target, glsl]", "use 'target'"),
        ("slang_args: [-Xdxc, -Fofile]", "-Fofile"),
        ("links: {l: {inputs: [a.hlsl], profile: ps_6_6, args: [-setprivate, a.hlsl]}}", "reads no file"),
    ],
)  # fmt: skip
def test_what_cannot_be_honoured_is_refused_by_name(tree, keys, expected):
    with pytest.raises(ConfigError) as caught:
        tree.configure(f"{keys}\n{ONE_SHADER}", a=PIXEL % 1).try_build()
    assert [expected in each for each in caught.value.problems] == [True]


def test_text_does_not_ship_even_if_the_table_lets_an_argument_through(tree, monkeypatch):
    monkeypatch.setattr("shaderlink.config.arguments._why_refused", lambda *_: "")
    assert "produced no shader" in tree.configure(f"args: [-ast-dump]\n{ONE_SHADER}", a=PIXEL % 1).failure()
    assert tree.outputs() == {}


def test_a_folder_among_one_targets_arguments_is_that_targets_alone(tree):
    tree.configure(f"dxil_args: [-Id3d]\nspirv_args: [/I, vk]\nvariants: {{vk: {{target: spirv}}}}\n{ONE_SHADER}", a="")
    folders = [load_plan(str(tree.root / "shaderlink.yaml"), each).units[0].include_dirs for each in (None, "vk")]
    assert folders == [("d3d",), ("vk",)]


@pytest.mark.parametrize(
    "arguments", [["-Zi"], ["/Od", "/Zi"], ["-Zi", "-Qstrip_debug"], ["-Zs"], ["-Zi", "-Qembed_debug"]]
)
def test_debug_information_goes_where_the_program_puts_it(tree, arguments):
    tree.configure(f"args: {arguments}\n{ONE_SHADER}", a=PIXEL % 1).build()
    ours, theirs = (
        read_parts(tree.output()),
        read_parts(compile_as_the_program(tree.root, "a.hlsl", "ps_6_0", *arguments).output),
    )
    assert (list(ours), ours["DXIL"]) == (list(theirs), theirs["DXIL"])


@pytest.mark.parametrize(
    ("profile", "extra"),
    [("ps_5_1", []), ("ps_5_0", ["-flegacy-resource-reservation"]), ("ps_4_0", ["-flegacy-resource-reservation"])],
)
def test_an_old_profile_is_promoted_with_the_programs_warning(tree, profile, extra):
    source = "Buffer<float> unused : register(t0); Buffer<float> used;\n" + PIXEL % "used[0]"
    report = tree.configure(ONE_SHADER.replace("ps_6_0", profile), a=source).build()
    assert without_digest(tree.output()) == tree.directly("a.hlsl", "-T", "ps_6_0", *extra)
    assert inspect(tree.output())["resources"][0]["register"] == len(extra)
    assert "Promoting older shader model" in report.shaders[0].messages


@pytest.mark.parametrize("profile", ["rootsig_1_0", "rootsig_1_1"])
def test_a_root_signature_compiles_alone_and_can_be_attached(tree, profile):
    tree.configure(f"shaders: {{a: {{source: a.hlsl, profile: {profile}, entry: ROOT}}}}", a='#define ROOT "CBV(b0)"\n')
    for old, new, compiles in (("", "", 1), ("b0", "b1", 1), ("#define", "// note\n#define", 0)):
        tree.edit("a.hlsl", old, new)
        assert tree.build().compiles == compiles
        tree.assert_as_dxc()
    signature = tree.output()
    assert digest_state(signature) == "valid"
    tree.write({"root.bin": signature}).configure(
        f"args: [-setrootsignature, root.bin]\n{ONE_SHADER}", a=PIXEL % 1
    ).build()
    assert read_parts(tree.output())["RTS0"] == read_parts(signature)["RTS0"]
    with pytest.raises(ConfigError, match="root signature, which has no 'reflection'"):
        tree.configure(f"shaders: {{a: {{source: a.hlsl, profile: {profile}, outputs: reflection}}}}").try_build()


def test_a_file_that_an_argument_names_stays_binary_and_is_relative_to_its_config(tree):
    tree.configure(f"include: [base/base.yaml]\n{ONE_SHADER}", a=PIXEL % 1).write(
        {"base/base.yaml": "args: [/setprivateblob.bin]"}
    )
    for data in (bytes(range(256)), b"\xef\xbb\xbftext", b"text", b"text /**/", b"\xff\xfet\0", b"\xfe\xff\0t"):
        tree.write({"base/blob.bin": data}).build()
        assert read_parts(tree.output())["PRIV"] == data


def test_a_file_that_only_the_compile_reads_is_a_dependency_even_if_the_table_has_its_level_wrong(tree, monkeypatch):
    words = ("-setprivate", "blob.bin")
    monkeypatch.setattr(parse("ps_6_0", words), "limit", parse("ps_6_0", ()).limit)
    tree.configure(f"args: {list(words)}\n{ONE_SHADER}", a=PIXEL % 1)
    for data in (b"one!", b"two!"):
        tree.write({"blob.bin": data}).build()
        assert read_parts(tree.output())["PRIV"] == data


@pytest.mark.parametrize("debug", ["-Zi", "-fspv-debug=vulkan-with-source", "-fspv-debug=source"])
def test_spirv_embeds_the_files_that_were_compiled_wherever_the_build_starts(tree, tmp_path, debug):
    config = f"target: spirv\nargs: [{debug}]\ninclude_dirs: [../inc]\n{ONE_SHADER}"
    tree.write({
        "game/shaderlink.yaml": config, "game/a.hlsl": '#include "h.hlsli" // own text\n' + PIXEL % "f()",
        "inc/h.hlsli": "float f() { return 1; } // header text\n", "a.hlsl": "// unrelated\n",
    }).cli("build", "game/shaderlink.yaml")  # fmt: skip
    job = load_plan(str(tree.root / "game/shaderlink.yaml")).units[0]
    assert tree.output("a.spv") == compile_directly(tree.root / "game", "a.hlsl", *arguments_of(job)).output
    assert b"own text" in tree.output("a.spv")


def test_what_an_argument_prints_reaches_the_user(tree):
    report = (
        tree.configure(f"args: [/Vi]\n{ONE_SHADER}", a='#include "h.hlsli"\n' + PIXEL % 1)
        .write({"h.hlsli": ""})
        .build()
    )
    assert "Opening file [./h.hlsli]" in report.shaders[0].messages


def test_an_unknown_argument_cannot_have_unvalidated_code_signed():
    from shaderlink.compilers import arguments
    from shaderlink.compilers.call import Call
    from shaderlink.compilers.dxc.compile import artifact_of
    from shaderlink.diagnostics import BuildError

    source = b'Texture2D t; [RootSignature("")] ' + (PIXEL % "t[uint2(0, 0)]").encode()
    invalid = dxc().compile(source, ["a.hlsl", "-T", "ps_6_0", "-Vd"], lambda _: None)
    assert arguments.parse("ps_6_0", ("-skip-checks",)).is_validated
    with pytest.raises(BuildError, match="Root Signature"):
        artifact_of(dxc(), Call("dxc", "a.hlsl", "ps_6_0", "main", (), (), ("-skip-checks",)), invalid)
