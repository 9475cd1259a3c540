"""Builds compile a few originals, and so find a fault in the slicer. Each test plants one in a copy of the package."""

import compileall
import json
import os
import shutil
import sys

import pytest

from shaderlink.cache.folder import FolderStore
from shaderlink.cache.tiers import Cache
from shaderlink.keys import scheme
from shaderlink.keys.audit import REPEATS, Allowance
from shaderlink.keys.query import Saving

from support.oracle import compile_directly
from support.tree import REPOSITORY, Tree, permuted, run, without_digest

PADDING = "".join(f"struct Spare{n} {{ float4 first_of_its_members, second_of_its_members; }};\n" for n in range(100))
KERNEL = '#include "h.hlsli"\nRWBuffer<float> Out;\n[numthreads(1, 1, 1)] void main() { float x = Out[N]; %s; }\n'
CONFIG = "shaders: {a: {source: a.hlsl, profile: cs_6_5, permutations: {N: [1, 2, 3]}}}"
TEMPLATES = (
    "template <typename T> T wave(T x) { return sin(x); }\ntemplate <typename T> T lift(T x) { return max(x, 2); }\n"
)
FIRST_USER = "float spare(float x) { return lift(x); }\n"
# For each way in which a result can differ: the fault, a header, an edit of it that the fault hides, and the kernel.
FAULTS = {
    "other bytes": (
        ("slicing.py", "first_users(self.scope, reach, roots, rules)", "set()"),
        (f"{TEMPLATES}// here", "// here", FIRST_USER),
        "Out[0] = wave(x) + lift(x)",
    ),
    "other messages": (
        ("slicing.py", "self._ask(find_unchecked)", "set()"),
        ("float spare(float2 v) { return 1; }", "return 1", "return v"),
        "Out[0] = x",
    ),
    "another status": (
        ("slicing.py", "self._ask(find_unchecked)", "set()"),
        ("float spare() { return 1; }", "return 1", "return nowhere"),
        "Out[0] = x",
    ),
}


def copy_of_the_package(folder, file, old, new):
    """The environment of a process that runs shaderlink with one change to its slicer."""
    shutil.copytree(REPOSITORY / "shaderlink", folder / "shaderlink")
    Tree(folder).edit(f"shaderlink/hlsl/slicer/{file}", old, new)
    return {"PYTHONPATH": str(folder)}


def faulty_package(tree, *fault):
    """As `copy_of_the_package`. It repeats a difference in fewer processes, since each takes time to start."""
    environment = copy_of_the_package(folder := tree.root.with_name("package"), *fault)
    Tree(folder).edit("shaderlink/keys/audit.py", f"REPEATS = {REPEATS}", "REPEATS = 1")
    compileall.compile_dir(folder, quiet=1)
    return environment


def cache_in(folder):
    return Cache(FolderStore(str(folder)), None, 2**30, print)


def allow_every_audit(cache):
    (allowance := Allowance(cache_in(cache))).settle(10_000, 0)
    allowance.save()


class Faulty:
    """A tree whose next edit a faulty slicer takes for harmless."""

    def __init__(self, tree, what="other bytes"):
        fault, (header, self.old, self.new), code = FAULTS[what]
        self.tree, self.environment = tree, faulty_package(tree, *fault)
        tree.configure(CONFIG, a=KERNEL % code).write({"h.hlsli": PADDING + header})

    def edit(self):
        self.tree.edit("h.hlsli", self.old, self.new)

    def cli(self, *words, status=0):
        return self.tree.cli(*words, status=status, env=self.environment)

    def build(self, *words):
        self.cli("build", "-k", "--report", "report.json", *words, status=None)
        return json.loads((self.tree.root / "report.json").read_text())

    def wrong_in(self, report):
        """The values of N for which the verdict, the messages or the bytes are not DXC's."""
        wrong = []
        for each in report["shaders"]:
            value, path = each["defines"]["N"], self.tree.out / each["output"]
            expected = compile_directly(self.tree.root, "a.hlsl", "-T", "cs_6_5", "-D", f"N={value}")
            shipped = path.read_bytes() if path.exists() else b""
            if (each["messages"], without_digest(shipped)) != (expected.messages, without_digest(expected.output)):
                wrong.append(int(value))
        return wrong


@pytest.fixture
def faulty(tree):
    """The fault has shipped three wrong outputs, since there was no allowance for an audit yet."""
    (found := Faulty(tree)).build()
    found.edit()
    assert found.wrong_in(found.build("-j1")) != []
    return found


@pytest.mark.parametrize("finder", ["audit", "verify"])
def test_an_equivalent_is_held_to_its_promise(tree, cache, finder):
    fault = ("slicing.py", "resources_to_keep(self.scope, reach, rules)", "[]")
    environment = faulty_package(tree, *fault)
    tree.configure(f"target: spirv\ncache_level: 4\n{CONFIG}", a=KERNEL % "Out[0] = x").write({"h.hlsli": "// here\n"})
    tree.cli("build", env=environment)
    tree.edit("h.hlsli", "// here", "Texture2D takes_the_first_binding;")
    if finder == "audit":
        allow_every_audit(cache)
        assert "an audit found that the compiler gives other bytes" in tree.cli("build", env=environment).stderr
    else:
        tree.cli("build", env=environment)
        assert "is not equivalent to a fresh build" in tree.cli("verify", status=1, env=environment).stderr
        tree.cli("build", env=environment)
    tree.assert_as_dxc()


@pytest.mark.parametrize("what", FAULTS)
def test_an_audit_ships_the_compilers_result_and_holds_the_cache(tree, cache, what):
    (faulty := Faulty(tree, what)).build()
    faulty.edit()
    allow_every_audit(cache)
    report = faulty.build()
    assert (faulty.wrong_in(report), report["audits"] > 0) == ([], True)
    (warning,) = report["warnings"]
    assert f"the compiler gives {what} for the whole source of a [N=" in warning
    assert "please report it" in warning
    tree.edit("h.hlsli", "Spare1 ", "Renamed ")
    report = faulty.build()
    assert (faulty.wrong_in(report), report["compiles"], report["audits"], report["warnings"]) == ([], 3, 0, [])
    if what != "another status":
        assert "held to cache level 2 (an audit found a difference" in faulty.cli("explain").stdout


def test_a_finding_does_again_what_earlier_builds_shipped(faulty, cache):
    faulty.tree.edit("shaderlink.yaml", "3]", "3, 4]")
    allow_every_audit(cache)
    report = faulty.build()
    assert (faulty.wrong_in(report), report["audits"]) == ([], 1)
    assert "an audit found a difference in another result" in [each["reason"] for each in report["shaders"]]


def test_a_finding_elsewhere_ends_the_shortcut_of_an_unchanged_folder(faulty, cache):
    faulty.cli("build")
    assert " unchanged; saved" in faulty.cli("build").stdout, "the stamp should answer by now"
    allow_every_audit(cache)
    faulty.tree.write({"other.yaml": CONFIG.replace("1, 2, 3", "4")})
    assert "an audit found" in faulty.cli("build", "other.yaml", "--out", "other").stderr
    faulty.cli("build")
    faulty.tree.assert_as_dxc()


def test_a_finding_reaches_the_launchers_user_and_its_server(faulty, cache):
    def launch(value):
        words = ["a.hlsl", "-T", "cs_6_5", "-D", f"N={value}", "-Fo", f"{value}.dxil"]
        program = [sys.executable, "-c", "from shaderlink.launcher.dxc import run; run()"]
        said = run(*program, *words, cwd=faulty.tree.root, env=os.environ | faulty.environment).stderr
        expected = faulty.tree.directly(*words[:-2])
        return without_digest((faulty.tree.root / words[-1]).read_bytes()) == expected, "an audit found" in said

    launch(9)
    assert [launch(1), launch(1)] == [(False, False)] * 2
    allow_every_audit(cache)
    assert [launch(4), launch(1)] == [(True, True), (True, False)]


def test_scons_does_again_what_it_had_built(tree, cache):
    faulty = Faulty(tree)
    tree.write({"SConstruct": "import shaderlink\nEnvironment(tools=[shaderlink.scons.generate]).Shaders('out', 'shaderlink.yaml')"})  # fmt: skip

    def scons():
        return run(sys.executable, "-m", "SCons", "-Q", cwd=tree.root, env=os.environ | faulty.environment)

    scons()
    faulty.edit()
    scons()
    with pytest.raises(AssertionError):
        tree.assert_as_dxc()
    allow_every_audit(cache)
    tree.edit("shaderlink.yaml", "3]", "3, 4]")
    assert "an audit found" in scons().stderr
    tree.assert_as_dxc()


def test_a_finding_reaches_the_team_through_the_shared_cache(tree, cache, tmp_path):
    faulty, remote = Faulty(tree), ("--remote", tmp_path / "shared")
    faulty.build(*remote)
    faulty.edit()
    assert faulty.wrong_in(faulty.build("-j1", *remote)) != []
    allow_every_audit(cache)
    tree.write({"other.yaml": CONFIG.replace("1, 2, 3", "4")})
    faulty.cli("build", "other.yaml", "--out", "other", *remote)
    shutil.rmtree(tree.out)
    report = faulty.build("--cache-dir", tmp_path / "colleague", *remote)
    assert (faulty.wrong_in(report), report["audits"], len(report["warnings"])) == ([], 0, 1)


def test_pruning_keeps_a_hold_and_clearing_ends_it(faulty, cache):
    faulty.cli("verify", status=1)
    faulty.cli("cache", "prune", "--cache-size", "1K")
    assert all(each["limit"] for each in faulty.build()["shaders"])
    faulty.cli("cache", "clear")
    shutil.rmtree(faulty.tree.out)
    assert not any(each["limit"] for each in faulty.build()["shaders"])


def test_a_mended_slicer_forgets_what_the_faulty_one_stored(faulty):
    report = faulty.tree.build()
    assert (report.compiles, {each.reason for each in report.shaders}) == (3, {"shaderlink changed"})
    faulty.tree.assert_as_dxc()


def test_line_endings_in_the_deciding_code_do_not_count(tree, tmp_path):
    permuted(tree, 2).build()
    shutil.rmtree(tree.out)
    environment = copy_of_the_package(tmp_path / "package", "slicing.py", "\n", "\r\n")
    assert "0 compiled" in tree.cli("build", env=environment).stdout


@pytest.mark.parametrize("holder", ["local", "shared", "shared and read-only"])
def test_after_verify_the_next_build_is_right(tree, cache, tmp_path, holder):
    faulty, remote = Faulty(tree), () if holder == "local" else ("--remote", tmp_path / "shared")
    faulty.build(*remote)
    faulty.edit()
    faulty.build("-j1", *remote)
    if remote:
        shutil.rmtree(cache)
        shutil.rmtree(tree.out)
        faulty.environment |= {"SHADERLINK_REMOTE_READ_ONLY": "1"} if "read-only" in holder else {}
    assert faulty.wrong_in(faulty.build(*remote)) != []
    assert "differs from a fresh build" in faulty.cli("verify", *remote, status=1).stderr
    if remote:  # As in CI, where only the output folder lasts.
        shutil.rmtree(cache)
    assert faulty.wrong_in(faulty.build(*remote)) == []
    faulty.cli("verify", *remote)


def test_verify_sees_a_lost_warning(tree):
    (faulty := Faulty(tree, "other messages")).build()
    faulty.edit()
    assert faulty.wrong_in(faulty.build("-j1")) != []
    assert "the messages of a [N=1] differ" in faulty.cli("verify", status=1).stderr
    assert faulty.wrong_in(faulty.build()) == []


def test_a_sound_slicer_passes_every_audit_and_they_are_not_compiles(tree, cache):
    allow_every_audit(cache)
    permuted(tree, 4).write({"h.hlsli": f"{PADDING}float used() {{ return 2; }}"}).build(jobs=1)
    tree.edit("h.hlsli", "Spare1 ", "Renamed ")
    report = tree.build()
    assert (report.compiles, report.audits, report.warnings) == (1, 4, [])
    assert not any(each.limit for each in report.shaders)


def test_the_compilers_own_variation_raises_no_alarm(tree, cache):
    """DXC orders these functions by their addresses, which differ between processes."""
    source = "".join(f"export float4 f{n}(Texture2D<float4> t) {{ return t[uint2({n}, 0)]; }}\n" for n in range(8))
    tree.configure("shaders: {a: {source: a.hlsl, profile: lib_6_x}}", a=f"struct S0 {{ int v; }};\n{source}").build()
    allow_every_audit(cache)
    for index in range(3):
        tree.edit("a.hlsl", f"S{index}", f"S{index + 1}")
        report = tree.build()
        assert (report.audits, report.warnings) == (1, [])


def test_audits_take_at_most_a_fiftieth_of_what_was_saved_over_many_builds(cache):
    saved = spent = 0
    for build in range(300):
        allowance = Allowance(cache_in(cache))
        for cost in (0.1, 0.2, 2):
            saved += cost
            if (set_aside := allowance.draw(Saving(cost, cost))) is not None:
                allowance.settle(set_aside, cost)
                spent += cost
            assert spent <= saved / 50, build
        allowance.save()
    assert spent > 0
    assert cache_in(cache).get_local(scheme.allowance_key(), tuple[float, float])[0] == pytest.approx(
        saved / 50 - spent
    )
