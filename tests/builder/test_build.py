"""The main job through the command line and the API."""

import json
import shutil

import pytest

import shaderlink
from shaderlink.config.planner import load_plan
from shaderlink.dxil import digest
from shaderlink.job import Job

from support.tree import (
    ONE_SHADER,
    PIXEL,
    REPOSITORY,
    Tree,
    compile_directly,
    compiled,
    permuted,
    run,
    statuses,
    tool,
    without_digest,
)


@pytest.mark.parametrize("variant", ["release", "debug"])
def test_example_outputs_without_a_pipeline_are_dxcs_own(tree, variant):
    config = REPOSITORY / "configs/game.yaml"
    assert shaderlink.build(config, out=tree.out, variant=variant).compiles == 11
    plan = load_plan(str(config), variant)
    plain = [job for job in plan.units if isinstance(job, Job) and not job.pipeline]
    assert len(plain) == 8
    for job in plain:
        defines = [word for name, value in job.defines for word in ("-D", f"{name}={value}")]
        pdb = ["-Fd", job.outputs["pdb"]] if "pdb" in job.formats else []
        arguments = ["-T", job.profile, "-E", job.entry, "-I", *job.include_dirs, *defines, *job.args, *pdb]
        assert without_digest(tree.output(job.id)) == without_digest(
            compile_directly(plan.root, job.source, *arguments).output
        )
        assert digest.digest_state(tree.output(job.id)) == "valid"
    again = shaderlink.build(config, out=tree.out, variant=variant)
    assert (again.compiles, set(statuses(again).values())) == (0, {"unchanged"})


STAGES = {
    "gs_6_0": "struct V { float4 p : SV_Position; };\n"
    "[maxvertexcount(1)] void main(point V v[1], inout PointStream<V> s) { s.Append(v[0]); }",
    "ds_6_0": "struct F { float e[3] : SV_TessFactor; float i : SV_InsideTessFactor; };\n"
    '[domain("tri")] float4 main(F f, float3 w : SV_DomainLocation) : SV_Position { return w.xyzz; }',
    "ms_6_5": '[outputtopology("line")] [numthreads(1, 1, 1)] void main() { SetMeshOutputCounts(0, 0); }',
    "as_6_5": "struct P { uint a; }; [numthreads(1, 1, 1)] void main() { P p = { 1 }; DispatchMesh(1, 1, 1, p); }",
    "lib_6_3": "export float f(float x) { return x; }",
}


def test_the_stages_that_the_example_lacks(tree):
    entries = ", ".join(f"{profile}: {{source: {profile}.hlsl, profile: {profile}}}" for profile in STAGES)
    tree.configure(f"shaders: {{{entries}}}", **STAGES).build()
    for profile in STAGES:
        assert without_digest(tree.output(f"{profile}.dxil")) == tree.directly(f"{profile}.hlsl", "-T", profile)


def test_permutations_variants_and_the_report(tree):
    tree.configure(
        """
        defines: {BASE: 1, FOG: 7}
        shaders:
          sky:
            source: a.hlsl
            profile: ps_6_0
            permutations: {FOG: [null, 1], Q: [2, 3]}
            exclude: [{FOG: 1, Q: 2}]
        variants:
          big: {defines: {BASE: 100}, args: [-O1]}
        """,
        a="#ifndef FOG\n#define FOG 50\n#endif\n" + PIXEL % "BASE + FOG * Q",
    )
    tree.cli("build", "--variant", "big", "--report", "report.json")
    report = json.loads((tree.root / "report.json").read_text())
    assert (report["version"], report["compiles"]) == (1, 3)
    assert [(each["name"], each["defines"], each["output"], each["status"]) for each in report["shaders"]] == [
        ("sky", {"Q": "2"}, "sky.Q-2.dxil", "compiled"),
        ("sky", {"Q": "3"}, "sky.Q-3.dxil", "compiled"),
        ("sky", {"FOG": "1", "Q": "3"}, "sky.FOG-1.Q-3.dxil", "compiled"),
    ]
    assert without_digest(tree.output("sky.Q-3.dxil")) == tree.directly(
        "a.hlsl", "-T", "ps_6_0", "-DBASE=100", "-DQ=3", "-O1"
    )


def test_a_second_checkout_compiles_nothing_and_no_entry_holds_its_path(tree, tmp_path, cache):
    import zstandard

    permuted(tree, 3, "args: [-Zi, -Qembed_debug]").build()
    other = tree.copy_to(tmp_path / "else/where")
    report = other.build()
    assert (report.compiles, set(statuses(report).values())) == (0, {"cached"})
    assert other.outputs() == tree.outputs()
    entries = [zstandard.decompress(path.read_bytes()[37:]) for path in cache.glob("v1/*/*")]
    assert entries
    assert not any(str(tmp_path).encode() in entry for entry in entries)


def test_errors_keep_dxcs_form_name_the_permutation_and_leave_no_old_output(tree):
    permuted(tree, 3).build()
    tree.edit("a.hlsl", "float4 main", "#if N == 1\nfloat x = nowhere;\n#endif\nfloat4 main")
    done = tree.cli("build", "-k", "--report", "report.json", status=1)
    assert "a.hlsl:3:11: error: use of undeclared identifier 'nowhere'" in done.stderr
    assert "in a [N=1]" in done.stderr
    assert [each["status"] for each in json.loads((tree.root / "report.json").read_text())["shaders"]] == [
        "unchanged",
        "failed",
        "unchanged",
    ]
    assert sorted(tree.outputs()) == ["a.N-0.dxil", "a.N-2.dxil"]


def test_a_report_is_written_through_a_link(tree):
    (tree.configure(ONE_SHADER, a=PIXEL % 1).root / "link").symlink_to("report.json")
    tree.cli("build", "--report", "link")
    assert json.loads((tree.root / "report.json").read_text())["compiles"] == 1


def test_without_keep_going_the_build_stops(tree):
    permuted(tree, 40).edit("a.hlsl", "used()", "nowhere()")
    report = tree.try_build(keep_going=False, jobs=1)
    assert report.not_attempted >= 35


def test_paths_in_messages_work_from_the_current_folder(tree):
    tree.write({"deep/game.yaml": ONE_SHADER, "deep/a.hlsl": PIXEL % "nowhere"})
    assert tree.cli("build", "deep/game.yaml", status=1).stderr.startswith("deep/a.hlsl:1:36: error:")


def test_warnings_are_replayed_on_every_kind_of_hit(tree):
    tree.configure(ONE_SHADER, a="float4 main(float4 v : V) : SV_Target { float2 t = v; return t.x; }")
    first = tree.cli("build").stderr
    assert "a.hlsl:1:48: warning: implicit truncation" in first
    assert "signed" not in first
    assert [tree.cli("build").stderr for _ in range(2)] == [first, first]
    shutil.rmtree(tree.out)
    done = tree.cli("build")
    assert (done.stderr, "0 compiled, 1 cached" in done.stdout) == (first, True)


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (12, "26a7dd14c6c4b472f3693e1cd7376b41"),
        (55, "842e55534ba93daa93e94bd5af9b0c03"),
        (56, "00f9cc964ff2ec81959d4a3f092ce63f"),
        (200, "4f00219611b1e112f7e7cbd15d64269a"),
    ],
)
def test_digest_vectors_on_both_paths(length, expected, monkeypatch):
    assert digest.digest(bytes(range(length))).hex() == expected
    monkeypatch.setattr(digest, "fastest_rounds", lambda: digest.python_rounds)
    assert digest.digest(bytes(range(length))).hex() == expected


def test_vkd3d_accepts_the_digest_and_rejects_a_wrong_one(tree):
    tree.configure(ONE_SHADER, a=PIXEL % 1).build()
    tree.write({"wrong.dxil": tree.output()[:4] + b"\1" * 16 + tree.output()[20:]})

    def complaint(name):
        return run(
            tool("vkd3d-compiler"), "-x", "dxbc-tpf", "-o", tree.root / "x.spv", tree.root / name, status=None
        ).stderr

    assert "Invalid DXBC checksum" in complaint("wrong.dxil")
    assert "Invalid DXBC checksum" not in complaint("out/a.dxil")


@pytest.mark.parametrize("keys", ["profile: lib_6_x", "profile: lib_6_3, args: [-Vd]", "profile: lib_6_3, args: [/Vd]"])
@pytest.mark.parametrize("pipeline", ["[]", "[internalize: {exports: f}]"])
def test_what_was_not_validated_is_not_signed(tree, keys, pipeline):
    source = "export float f() { return 1; } export float g() { return 2; }"
    report = tree.configure(f"shaders: {{a: {{source: a.hlsl, {keys}, pipeline: {pipeline}}}}}", a=source).build()
    assert (digest.digest_state(tree.output()), report.shaders[0].signed) == ("unsigned", False)


def test_what_fails_validation_fails_the_shader(tree):
    tree.configure(
        ONE_SHADER,
        a='[RootSignature("")] float4 main() : SV_Target;\nTexture2D t; [RootSignature("")] '
        + PIXEL % "t[uint2(0, 0)]",
    )
    assert "Root Signature" in tree.failure()
    assert not tree.outputs()


def test_two_configs_share_an_output_folder(tree, tmp_path):
    tree.configure(ONE_SHADER, a=PIXEL % 1).build()
    other = Tree(tmp_path / "other").configure(ONE_SHADER.replace("{a:", "{b:"), a=PIXEL % 2)
    assert compiled(other.build(out=tree.out)) == ["b"]
    assert sorted(tree.outputs()) == ["a.dxil", "b.dxil"]
