"""Random edits to generated shader trees, each checked against DXC called directly.

A long run: PYTHONPATH=tests python -m support.differential EDITS [FIRST_SEED [LEVEL]]
"""

import collections
import re
import shutil
import struct
import sys
import tempfile
from pathlib import Path

from shaderlink.builder.driver import Driver
from shaderlink.builder.selection import shard_of
from shaderlink.config.planner import load_plan
from shaderlink.job import Job, Link, Settings
from shaderlink.keys.essence import essence
from shaderlink.service.service import Service

from support.edits import FLAGS, FLAGS_FOR_LEVEL_FOUR, Generator
from support.oracle import compile_directly, link_directly
from support.tree import Tree, arguments_of, dxc, run, without_digest

EDITS_PER_TREE = 100
CRASH = "the compiler crashed"
# For a wrong word in `#pragma pack_matrix`, DXC prints an argument that it never set.
UNSET = re.compile(r"(?<=invalid argument; expected ).*(?= or 'disable')")
# Dies just before it replaces its Nth output.
KILLED = """
import os, signal, sys, shaderlink
left = [int(sys.argv[1])]
def die(event, arguments):
    if event == "os.rename" and "withdrawn" not in f"{arguments}" and "/out/" in f"{arguments}":
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
shaderlink.build(out="out", jobs=1, keep_going=True, cache_dir=sys.argv[2], cache_level=sys.argv[3])
"""


def unpacked(pack):
    """By name and define values, each shader's bytes."""
    (count,) = struct.unpack_from("<Q", pack, 8)
    records = struct.iter_unpack("<4Q", pack[16 : 16 + 32 * count])
    return {tuple(pack[a : a + b - 1].decode().split("\0")): pack[c : c + d] for a, b, c, d in records}


def code_of(container):
    """The instructions alone. Our libraries reach the linker with their reflection, and theirs without."""
    bodies = re.findall(r"(?ms)^define .*?^}", re.sub(r".*call void @llvm\.dbg\..*", "", dxc().disassemble(container)))
    return re.sub(r"%[-\w.]+|%\"[^\"]*\"|, ![\w.]+ !\d+| *;.*|(?m:^[\w.\"]\S*:.*)", "", "\n".join(bodies)).split()


class Checker:
    """Holds one state of a tree against DXC."""

    def __init__(self, tree, copy_for_dxc, service, tally):
        self.tree, self.copy_for_dxc, self.service, self.tally = tree, copy_for_dxc, service, tally
        self.config = str(tree.root / "shaderlink.yaml")
        self.plan = load_plan(self.config)
        self.shaders = [each for each in self.plan.units if isinstance(each, Job | Link)]
        self.expected = {}

    def build(self, keep_going=True, shard=None, units=None):
        driver = Driver(self.service, self.plan, self.config, str(self.tree.out))
        report = driver.build(units or shard_of(self.plan.units, shard), keep_going=keep_going)
        self.tally.update(compiles=report.compiles, preprocesses=report.preprocesses, audits=report.audits)
        assert not report.warnings, report.warnings
        return report

    def directly(self, shader):
        if shader.id not in self.expected:
            if isinstance(shader, Job):
                result = compile_directly(self.copy_for_dxc.root, shader.source, *arguments_of(shader))
            else:
                inputs = {each.name: self.directly(each) for each in self.shaders if each.id in shader.members}
                result = next((each for each in inputs.values() if not each.ok), None) or link_directly(
                    {name: each.output for name, each in inputs.items()}, shader.entry, shader.profile, *shader.args
                )
            self.expected[shader.id] = result
        return self.expected[shader.id]

    def is_current(self, shader, binary):
        expected = self.directly(shader)
        if not expected.ok or without_digest(binary) == without_digest(expected.output):
            return expected.ok
        if isinstance(shader, Link):
            return code_of(binary) == code_of(expected.output)
        if self.service.settings.cache_level < 4 or not {"-Zs", "-Qstrip_debug"}.isdisjoint(shader.args):
            return False
        self.tally["equivalents in other bytes"] += 1
        disassemble = dxc().disassemble if shader.profile.startswith("lib") else None
        return essence(binary, disassemble) == essence(expected.output, disassemble)

    def is_exact(self, shader):
        return without_digest(self.tree.output(shader.id)) == without_digest(self.directly(shader).output)

    def stale_links_and_packs(self):
        """What must hold after any build, however it ended."""
        outputs = self.tree.outputs()
        held = [(each, outputs[each.id]) for each in self.shaders if isinstance(each, Link) and each.id in outputs]
        if "all.pack" in outputs:
            packed = unpacked(outputs["all.pack"])
            held += [(each, packed.get((each.name, *sum(each.permutation, ())), b"")) for each in self.shaders]
            self.tally["packs"] += 1
        return [("stale bytes", "held", each.label) for each, binary in held if not self.is_current(each, binary)]

    def broken_build(self, random, cache):
        how = random.choice(["stopped", "sharded", "killed"])
        if how == "killed":
            level = self.service.settings.cache_level
            done = run(sys.executable, "-c", KILLED, random.randrange(6), cache, level, cwd=self.tree.root, status=None)
            assert done.returncode in (0, -9), done.stderr
            self.tally["builds killed"] += bool(done.returncode)
        else:
            report = self.build(keep_going=False, shard=(random.randint(1, 2), 2) if how == "sharded" else None)
            self.tally[f"builds {how}"] += how == "sharded" or not report.ok
        return self.stale_links_and_packs()

    def faults_of(self, shader, outcome):
        kind = "jobs" if isinstance(shader, Job) else "links"
        expected, has_failed = self.directly(shader), outcome.status == "failed"
        self.tally.update([kind, *[f"{kind} that DXC rejects"] * (not expected.ok)])
        if kind == "links" and has_failed and "in 'e': " in outcome.messages:
            self.tally["links with two layouts of one name"] += 1  # DXC's linker takes one of them without a word.
        elif expected.ok == has_failed:
            yield "false errors" if has_failed else "missed errors", shader.label, outcome.messages
        elif (
            (self.tree.out / shader.id).exists()
            if has_failed
            else not self.is_current(shader, self.tree.output(shader.id))
        ):
            yield "stale bytes", shader.label
        elif kind == "jobs" and not (has_failed or outcome.equivalent or self.is_exact(shader)):
            yield "unmarked equivalents", shader.label
        elif kind == "jobs" and UNSET.sub("", expected.messages) != UNSET.sub("", outcome.messages):
            yield "wrong messages", shader.label, expected.messages, outcome.messages

    def build_some_first(self, random):
        """The order of jobs decides which one fills the cache for the others."""
        for job in random.sample([each for each in self.shaders if isinstance(each, Job)], 3):
            self.build(units=[job])

    def whole_build(self):
        report = self.build()
        if any(CRASH in each.messages for each in report.shaders):  # DXC would take this process with it.
            self.tally["builds in which DXC crashes"] += 1
            return False, []
        faults = [each for pair in zip(self.shaders, report.shaders, strict=True) for each in self.faults_of(*pair)]
        if report.ok != (self.tree.out / "all.pack").exists():
            faults.append(("wrong packs",))
        return report.ok, faults + self.stale_links_and_packs()


def run_tree(folder, seed, edits, tally, level=3):
    """Yields each fault. At level 4, some builds in between are at level 3."""
    all_flags = FLAGS_FOR_LEVEL_FOUR if level == 4 else FLAGS
    tree, generator, cache = Tree(folder / "tree"), Generator(seed, all_flags), str(folder / "cache")
    history, service, was_ok, done = [], None, True, 0
    try:
        while done < edits:
            kind, random = "first", generator.random
            if not history:
                generator = Generator(random.random(), all_flags)  # Until a tree builds.
            elif random.random() < (0.1 if was_ok else 0.7):
                kind = "revert"
                generator.restore(random.choice(history[-3:]))
            else:
                kind = generator.edit()
            done += kind != "first"
            wanted = 3 if done % 10 == 7 else level
            # A new service is a new process, as far as what is remembered goes.
            if service is None or done % 20 == 19 or service.settings.cache_level != wanted:
                if service:
                    service.close()
                service = Service(Settings(cache_dir=cache, jobs=2, cache_level=wanted))
            if random.random() < 0.05:
                shutil.rmtree(tree.out, ignore_errors=True)
            generator.write(tree)
            generator.write(copy_for_dxc := Tree(folder / "for-dxc"), for_dxc=True)
            checker, is_broken = Checker(tree, copy_for_dxc, service, tally), history and random.random() < 0.15
            if random.random() < 0.5:
                checker.build_some_first(random)
            faults = checker.broken_build(random, cache) if is_broken else []
            if not is_broken or random.random() < 0.5:
                was_ok, found = checker.whole_build()
                faults += found
                history += [generator.state()] * was_ok
            tally.update(["edits"] * (kind != "first") + [fault[0] for fault in faults])
            yield from ((seed, done, kind, generator.flags, *fault) for fault in faults)
    finally:
        service.close()


if __name__ == "__main__":
    total, first = collections.Counter({"stale bytes": 0, "missed errors": 0}), int([*sys.argv, 0][2])
    for tree_seed in range(first, first + int(sys.argv[1]) // EDITS_PER_TREE):
        with tempfile.TemporaryDirectory() as scratch:
            for found in run_tree(Path(scratch), tree_seed, EDITS_PER_TREE, total, int([*sys.argv, 3, 3][3])):
                print(found, flush=True)
    print(dict(total))
